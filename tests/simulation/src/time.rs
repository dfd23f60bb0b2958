//! Durations, and the time at which every world begins.

use std::time::Duration;

use jiff::Timestamp;

/// 2030-01-01T00:00:00Z.
pub(crate) const START: Timestamp = Timestamp::constant(1_893_456_000, 0);

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn mins(count: u64) -> Duration {
    Duration::from_mins(count)
}

pub const fn hours(count: u64) -> Duration {
    Duration::from_hours(count)
}

pub(crate) fn clock(time: Timestamp) -> String {
    let millis = time.duration_since(START).as_millis();
    format!(
        "{}:{:02}:{:02}.{:03}",
        millis / 3_600_000,
        millis / 60_000 % 60,
        millis / 1000 % 60,
        millis % 1000
    )
}
