//! The time of day, for an engine whose time must neither go backwards nor leap.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// The system's clock is followed while it is no further off than this.
const LARGEST_STEP: Duration = Duration::from_secs(30);
/// How long it must stay further off to be believed. A leap ahead would end every timeout at once.
const AHEAD_FOR: Duration = Duration::from_mins(2);
const BEHIND_FOR: Duration = Duration::from_secs(15);

pub(super) struct Clock {
    last: Timestamp,
    read: Instant,
    believed_from: Option<Instant>,
}

impl Clock {
    pub fn new() -> Self {
        Self { last: Timestamp::now(), read: Instant::now(), believed_from: None }
    }

    pub fn now(&mut self) -> Timestamp {
        self.follow(Timestamp::now(), Instant::now())
    }

    /// The system's clock has been set for good. Only a new engine can take its time.
    pub fn is_outdated(&self) -> bool {
        self.believed_from.is_some_and(|time| self.read >= time)
    }

    /// After a small step back, this runs at half speed until the two agree.
    fn follow(&mut self, system: Timestamp, instant: Instant) -> Timestamp {
        let elapsed = instant - std::mem::replace(&mut self.read, instant);
        let expected = self.last + elapsed;
        if system.duration_since(expected).unsigned_abs() <= LARGEST_STEP {
            (self.last, self.believed_from) = (system.max(self.last + elapsed / 2), None);
        } else {
            let doubt = if system > expected { AHEAD_FOR } else { BEHIND_FOR };
            self.believed_from.get_or_insert(instant + doubt);
            self.last = expected;
        }
        self.last
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_leap_is_ignored_until_it_has_lasted() {
        for (hours, lasts, is_believed) in
            [(1, 10, false), (-1, 10, false), (1, 130, true), (-1, 20, true)]
        {
            let mut clock = Clock::new();
            let (time, instant) = (clock.last, clock.read);
            for passed in (1..=lasts).map(Duration::from_secs) {
                let system = time + passed + SignedDuration::from_hours(hours);
                assert_eq!(clock.follow(system, instant + passed), time + passed);
            }
            assert_eq!(clock.is_outdated(), is_believed, "{hours} h for {lasts} s");
        }
    }
}
