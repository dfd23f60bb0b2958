//! Who holds a lease, as far as one look at it shows.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

/// For the difference between the holder's clock and the reader's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(15);
const SUFFIX_DIGITS: usize = 16;

#[derive(Debug, PartialEq)]
pub enum Holder {
    Nobody,
    Rootstock,
    /// With its identity, which upstream ends with a UUID.
    Other(String),
}

impl Holder {
    pub(crate) fn of(lease: &Value, now: Timestamp) -> Self {
        let spec = &lease["spec"];
        let renewed = spec["renewTime"].as_str().and_then(|time| time.parse().ok());
        let lasts = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64().unwrap_or(0));
        let is_live = renewed.is_some_and(|at| now.duration_since(at) - CLOCK_SKEW < lasts);
        match spec["holderIdentity"].as_str().filter(|it| is_live && !it.is_empty()) {
            None => Self::Nobody,
            Some(it) if it.rsplit_once('_').is_some_and(|(_, end)| end.len() == SUFFIX_DIGITS) => {
                Self::Rootstock
            }
            Some(identity) => Self::Other(identity.to_owned()),
        }
    }
}

pub(super) fn new_identity() -> String {
    let host = rustix::system::uname();
    let suffix = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    format!("{}_{suffix:0SUFFIX_DIGITS$x}", host.nodename().to_string_lossy())
}
