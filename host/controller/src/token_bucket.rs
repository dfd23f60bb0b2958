//! A token bucket.

use std::time::Duration;

use tokio::time::Instant;

pub(crate) struct TokenBucket {
    per_second: f64,
    burst: f64,
    /// Negative while callers wait for tokens that they have reserved.
    tokens: f64,
    counted: Instant,
}

impl TokenBucket {
    pub fn new(per_second: f64, burst: u32) -> Self {
        let burst = f64::from(burst.max(1));
        Self { per_second, burst, tokens: burst, counted: Instant::now() }
    }

    /// Takes a token, and says how long to wait before using it.
    pub fn reserve(&mut self) -> Duration {
        self.refill();
        self.tokens -= 1.0;
        let wait = (-self.tokens).max(0.0) / self.per_second;
        Duration::try_from_secs_f64(wait).unwrap_or(Duration::MAX)
    }

    /// How many more callers would have their token within `time`.
    pub fn room_within(&mut self, time: Duration) -> usize {
        self.refill();
        (self.tokens + self.per_second * time.as_secs_f64()).ceil() as usize
    }

    /// Takes a token if one is there.
    pub fn try_take(&mut self) -> bool {
        self.refill();
        self.tokens >= 1.0 && self.reserve().is_zero()
    }

    fn refill(&mut self) {
        let now = Instant::now();
        let earned = (now - self.counted).as_secs_f64() * self.per_second;
        (self.tokens, self.counted) = ((self.tokens + earned).min(self.burst), now);
    }
}
