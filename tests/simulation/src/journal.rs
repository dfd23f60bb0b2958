//! All that the host has done.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_lifecycle::Report;

use crate::request::Request;

#[derive(Default)]
pub(crate) struct Journal {
    /// In the order in which they arrived.
    pub requests: Vec<Request>,
    pub reports: Vec<(Timestamp, Report)>,
    /// With the number of requests that came before each.
    pub notes: Vec<(usize, Timestamp, String)>,
    pub requests_forgotten: usize,
    pub reports_forgotten: usize,
    pub worst: Worst,
    /// The last time at which the host was away, slowed down, or kept from reading or writing.
    pub hindered_until: Timestamp,
}

/// How far the faults have gone so far. The checker allows for that much and no more.
#[derive(Default)]
pub(crate) struct Worst {
    pub clock_skew: Duration,
    /// Each from a request until it has both landed and been answered.
    pub api_delay: Duration,
    pub cloud_delay: Duration,
}

impl Journal {
    pub(crate) fn hinder_until(&mut self, time: Timestamp) {
        self.hindered_until = self.hindered_until.max(time);
    }
}
