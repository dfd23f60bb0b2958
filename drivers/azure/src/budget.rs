//! The driver's share of the 25 reads a second that ARM allows a principal in a subscription. The
//! cluster's other controllers need the rest.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::{Context, Error, Response, Result};
use serde_json::{Value, json};

/// Eight reads a second, for making and deleting.
const STEPS: Share = Share { cache_key: "reads/steps", millis_per_read: 125 };
/// Four a second, for status.
const LOOKUPS: Share = Share { cache_key: "reads/lookups", millis_per_read: 250 };
/// A hundred lookups may come at once.
const LOOKUP_BURST: Duration = Duration::from_secs(25);
/// Half of ARM's bucket.
const FEW_READS: u32 = 125;

struct Share {
    cache_key: &'static str,
    millis_per_read: u64,
}

impl Share {
    /// Gives the time that the share needs to make up for all reads so far.
    fn spend(&self, context: &Context, reads: u64) -> Duration {
        let now =
            context.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
                as u64;
        let stored: Value = context.cache_get(self.cache_key).unwrap_or_default();
        let [as_of, debt] = [0, 1].map(|at| stored[at].as_u64().unwrap_or(0));
        let debt = debt.saturating_sub(now.saturating_sub(as_of)) + reads * self.millis_per_read;
        context.cache_put(self.cache_key, &json!([now, debt]), Duration::from_millis(debt));
        Duration::from_millis(debt)
    }
}

/// A read counts fourfold while ARM's own bucket runs low, whoever is draining it.
pub fn weight(response: &Response) -> u64 {
    let left = response.header("x-ms-ratelimit-remaining-subscription-reads");
    if left.and_then(|left| left.parse().ok()).is_some_and(|left: u32| left < FEW_READS) {
        4
    } else {
        1
    }
}

/// The least wait before this Machine's next step, which grows with the number under way.
pub fn after_step(context: &Context, reads: u64) -> Duration {
    STEPS.spend(context, reads)
}

/// Status cannot ask to be called later, so beyond its share it is throttled.
pub fn before_lookup(context: &Context) -> Result<()> {
    match LOOKUPS.spend(context, 0).checked_sub(LOOKUP_BURST) {
        None => Ok(()),
        Some(excess) => {
            let error =
                Error::throttled("the driver has used its share of the subscription's reads");
            Err(error.nothing_done().with_retry_after(excess.max(Duration::from_secs(1))))
        }
    }
}

pub fn after_lookup(context: &Context, reads: u64) {
    LOOKUPS.spend(context, reads);
}

/// Tagging takes from the steps' share, and gives way to them.
pub fn before_tagging(context: &Context) -> Option<Duration> {
    Some(STEPS.spend(context, 0)).filter(|wait| *wait > Duration::from_secs(2))
}
