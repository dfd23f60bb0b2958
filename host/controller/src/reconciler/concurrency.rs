//! How many API requests may be in flight.

use std::time::Duration;

/// Enough to keep an API server busy, and for a few requests that hang to hold up no others.
const LEAST: usize = 64;
/// What a reply may take beyond twice the quickest, before it counts as having waited.
const SLACK: Duration = Duration::from_millis(60);

/// Grows while the server answers promptly. More requests would only wait inside the server, where
/// they slow its other clients, urgent work cannot pass them, and each holds a connection.
pub(super) struct Concurrency {
    most: usize,
    limit: usize,
    quickest: Duration,
}

impl Concurrency {
    pub fn up_to(most: usize) -> Self {
        Self { most, limit: most.min(LEAST), quickest: Duration::MAX }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// `was_full` if more requests would have been sent.
    pub fn answered(&mut self, took: Duration, was_full: bool) {
        self.quickest = self.quickest.min(took);
        let limit = match took > 2 * self.quickest + SLACK {
            true => self.limit - 1,
            false => self.limit + usize::from(was_full),
        };
        self.limit = limit.max(LEAST).min(self.most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit that is reached against a server that far away, which spends `each` on a request.
    fn settled(most: usize, distance: Duration, each: Duration) -> usize {
        let mut concurrency = Concurrency::up_to(most);
        concurrency.answered(distance + each, false);
        for _ in 0..1000 {
            concurrency.answered(distance + each * concurrency.limit() as u32, true);
        }
        concurrency.limit()
    }

    #[test]
    fn the_limit_follows_what_the_server_takes_and_not_its_distance() {
        let (us, ms) = (Duration::from_micros, Duration::from_millis);
        assert_eq!(settled(200, ms(1), us(100)), 200);
        assert_eq!(settled(200, ms(300), ms(1)), 200);
        assert!((120..130).contains(&settled(200, ms(1), us(500))));
        assert_eq!(settled(200, ms(1), ms(10)), LEAST);
    }

    #[test]
    fn a_low_flag_holds() {
        for each in [Duration::ZERO, Duration::from_secs(1)] {
            assert_eq!(settled(1, Duration::ZERO, each), 1);
        }
    }
}
