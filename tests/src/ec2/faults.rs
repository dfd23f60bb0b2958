//! How the simulated EC2 misbehaves. Maps are by action, such as `RunInstances`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::query::Refusal;

#[derive(Default)]
pub struct Faults {
    /// How long a new instance is unknown to every action.
    pub lag: Duration,
    /// How long it is missed by lookups that name no ID.
    pub tag_lag: Duration,
    /// Between a request's effect and its reply.
    pub latency: Duration,
    /// Launches are refused for lack of capacity.
    pub no_capacity: bool,
    /// At most this many instances on a page, whatever was asked for.
    pub page_size: Option<usize>,
    /// This page of every listing fails. The first is 1.
    pub failing_page: Option<usize>,
    /// So many of the next requests take effect, and then have their reply cut off.
    pub lost_replies: HashMap<&'static str, u32>,
    outages: HashMap<&'static str, Refusal>,
    buckets: HashMap<&'static str, Bucket>,
}

struct Bucket {
    per_second: f64,
    size: f64,
    tokens: f64,
    as_of: Instant,
}

impl Faults {
    /// Refuses every request for `action`, until [`Self::mend`].
    pub fn fail(&mut self, action: &'static str, status: u16, code: &str) {
        self.outages.insert(action, Refusal::new(status, code, "simulated fault"));
    }

    /// Gives `action` a full token bucket.
    pub fn throttle(&mut self, action: &'static str, per_second: f64, size: f64) {
        self.buckets
            .insert(action, Bucket { per_second, size, tokens: size, as_of: Instant::now() });
    }

    pub fn mend(&mut self) {
        *self = Self::default();
    }

    pub(super) fn refusal(&mut self, action: &str) -> Option<Refusal> {
        if let Some(bucket) = self.buckets.get_mut(action) {
            let elapsed = std::mem::replace(&mut bucket.as_of, Instant::now()).elapsed();
            bucket.tokens =
                bucket.size.min(bucket.tokens + elapsed.as_secs_f64() * bucket.per_second);
            if bucket.tokens < 1.0 {
                return Some(Refusal::new(503, "RequestLimitExceeded", "too many requests"));
            }
            bucket.tokens -= 1.0;
        }
        self.outages.get(action).cloned()
    }

    pub(super) fn takes_reply(&mut self, action: &str) -> bool {
        let left = self.lost_replies.get_mut(action).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    }
}
