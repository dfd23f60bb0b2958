//! The time of day, for an engine whose time must never go backwards.

use std::time::Instant;

use jiff::Timestamp;

pub(super) struct Clock {
    last: Timestamp,
    read: Instant,
}

impl Clock {
    pub fn new() -> Self {
        Self { last: Timestamp::now(), read: Instant::now() }
    }

    /// After the system's clock is set back, this runs at half speed until the two agree.
    pub fn now(&mut self) -> Timestamp {
        let elapsed = std::mem::replace(&mut self.read, Instant::now()).elapsed();
        self.last = Timestamp::now().max(self.last + elapsed / 2);
        self.last
    }
}
