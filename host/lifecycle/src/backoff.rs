//! Waits that grow with each failure.

use std::time::Duration;

/// `first` after no earlier failure, then twice as long each time, up to `longest`.
pub(crate) fn doubling(first: Duration, earlier_failures: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << earlier_failures.min(31)).min(longest)
}
