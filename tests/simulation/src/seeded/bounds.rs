//! How far the faults go. No host that acts on a cache and a clock can keep its promises against
//! faults without limit.

use std::time::Duration;

use crate::{mins, secs};

/// The most that a watch lags; and besides, the longest it is silent before the host notices.
pub(super) const WATCH_LAG: Duration = secs(30);
/// How late an API request lands or is answered.
pub(super) const API_DELAY: Duration = secs(10);
/// How late a driver call lands or is answered.
pub(super) const CLOUD_DELAY: Duration = secs(60);
/// How far a leader's clock is from the API server's, either way.
pub(super) const CLOCK_SKEW: Duration = secs(15);
/// How long after its launch a VM may be hidden. With a late launch and a skewed clock, this stays
/// within the driver's deletion window.
pub(super) const HIDDEN_AFTER_LAUNCH: Duration = mins(3);
