//! Finds the rate that a cloud allows for one throttle scope and operation. No I/O and no clock.
//!
//! Clouds throttle with token buckets. A bucket is empty at every refusal, so what was accepted
//! between two refusals, over the time between them, is its refill rate. The pace keeps just below
//! that and creeps up again, to notice when there is more room.

use std::time::{Duration, Instant};

// In calls per second.
const FIRST_GUESS: f64 = 4.0;
const SLOWEST: f64 = 0.1;
/// Added per accepted call, which makes the rate grow by this fraction each second.
const SEARCHING_GROWTH: f64 = 0.5;
const CREEPING_GROWTH: f64 = 0.01;
/// Less time than this between two refusals says too little.
const SHORTEST_MEASUREMENT: Duration = Duration::from_secs(1);
const FORGET_AFTER: Duration = Duration::from_secs(120);
/// Waiters come back within this, or a rate that has risen would find nobody to use it.
const HORIZON: Duration = Duration::from_secs(30);
const SEARCHING_HORIZON: Duration = Duration::from_secs(8);

/// Exists from a first refusal until [`Pace::is_stale`].
#[derive(Debug)]
pub struct Pace {
    rate: f64,
    measured: bool,
    /// The next free turn.
    next: Instant,
    /// The last turn promised to a caller that was sent away.
    promised: Instant,
    /// When the rate was last lowered. Calls begun before that say nothing about the present one.
    lowered: Instant,
    /// No call starts before this, as the cloud has asked.
    paused_until: Instant,
    counting_since: Instant,
    accepted: u32,
    random: fastrand::Rng,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    At(Instant),
    /// Come back after this long.
    Later(Duration),
}

impl Pace {
    pub fn new(now: Instant, seed: u64) -> Self {
        Self {
            rate: FIRST_GUESS,
            measured: false,
            next: now + Duration::from_secs_f64(1.0 / FIRST_GUESS),
            promised: now,
            lowered: now,
            paused_until: now,
            counting_since: now,
            accepted: 0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Reserves a turn, unless that would come after `latest`.
    pub fn turn(&mut self, now: Instant, latest: Instant) -> Turn {
        let at = self.next.max(now);
        if at > latest.max(now) {
            return Turn::Later(self.promise(now));
        }
        self.next = at + self.interval();
        Turn::At(at)
    }

    /// Whether a call may still go that was given its turn at `given`, or went unpaced then.
    pub fn honours(&self, given: Instant, now: Instant) -> bool {
        now >= self.paused_until && (self.measured || given >= self.lowered)
    }

    pub fn accepted(&mut self, begun: Instant, now: Instant) {
        if begun < self.counting_since {
            return;
        }
        self.accepted += 1;
        let calm = now.saturating_duration_since(self.lowered).as_secs_f64();
        let creeping = CREEPING_GROWTH * (1.0 + calm / 5.0).powi(2);
        self.rate += if self.measured { creeping.min(SEARCHING_GROWTH) } else { SEARCHING_GROWTH };
    }

    /// Takes note of a refusal, and gives the time after which its caller should come back.
    pub fn throttled(&mut self, begun: Instant, now: Instant, asked: Option<Duration>) -> Duration {
        if begun >= self.lowered {
            self.lower(now);
        }
        self.paused_until = self.paused_until.max(now + asked.unwrap_or_default());
        self.next = self.next.max(self.paused_until);
        self.promise(now)
    }

    pub fn is_stale(&self, now: Instant) -> bool {
        now > self.lowered.max(self.paused_until) + FORGET_AFTER
    }

    fn lower(&mut self, now: Instant) {
        let elapsed = now.saturating_duration_since(self.counting_since);
        let mut rate = self.rate * 0.9;
        if elapsed >= SHORTEST_MEASUREMENT {
            let refill = f64::from(self.accepted) / elapsed.as_secs_f64();
            // Few calls may also mean little demand, so one measurement at most halves the rate.
            rate = (refill * 0.95).clamp(self.rate * 0.5, rate);
            (self.measured, self.counting_since, self.accepted) = (true, now, 0);
        }
        (self.rate, self.lowered) = (rate.max(SLOWEST), now);
        self.next = self.next.max(now + self.interval());
    }

    fn promise(&mut self, now: Instant) -> Duration {
        let first = self.next.max(now);
        let horizon = if self.measured { HORIZON } else { SEARCHING_HORIZON };
        let at = self.promised.max(first) + self.interval();
        if at > first + horizon {
            return first - now + horizon.mul_f64(0.5 + self.random.f64());
        }
        self.promised = at;
        at - now
    }

    fn interval(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.rate)
    }
}
