//! What every decision reads.

use std::time::Duration;

use jiff::Timestamp;

use crate::entropy::Entropy;
use crate::{Cache, Settings};

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub cache: &'a Cache,
    pub settings: &'a Settings,
    pub entropy: &'a Entropy,
    pub now: Timestamp,
    /// Since when the subject has waited behind other work.
    pub queued_at: Timestamp,
    /// When this process, as the leader, had first listed everything.
    pub took_over: Timestamp,
    /// When the last outage of an API server ended.
    pub thawed_at: Timestamp,
}

impl Facts<'_> {
    pub fn since(&self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }
}
