//! All that the host has done.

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
}
