//! How far the faults go. No host that acts on a cache and a clock can keep its promises against
//! faults without limit, so the checker grants it this much ignorance and no more.

use std::time::Duration;

use crate::{mins, secs};

/// The most that a watch lags; and besides, the longest it is silent before the host notices.
pub const WATCH_LAG: Duration = secs(30);
/// How late an API request lands or is answered.
pub const API_DELAY: Duration = secs(10);
/// How late a driver call lands or is answered.
pub const CLOUD_DELAY: Duration = secs(60);
/// How far a leader's clock is from the API server's, either way.
pub const CLOCK_SKEW: Duration = secs(15);
/// How long after its launch a VM may be hidden. With a late launch and a skewed clock, this stays
/// within the driver's deletion window.
pub const HIDDEN_AFTER_LAUNCH: Duration = mins(3);

/// The host may act on a state that ended this long before its request lands.
pub const BLINDNESS: Duration = secs(2 * WATCH_LAG.as_secs() + API_DELAY.as_secs() + 1);
/// By how much a timeout may seem cut short: two leaders' clocks, a late write, and rounding.
pub const TIMING: Duration = secs(2 * CLOCK_SKEW.as_secs() + API_DELAY.as_secs() + 2);
