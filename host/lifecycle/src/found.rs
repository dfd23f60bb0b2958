//! What the sweep tells of a VM without a Machine, in its class's annotation `rootstock.dev/orphans`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundOrphan {
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// The Machine that it was made for.
    pub machine: String,
    /// What the sweep does with it, and why.
    pub outlook: String,
    /// `None` if it is left alone.
    pub removal_from: Option<Timestamp>,
}

impl FoundOrphan {
    /// An object's annotations must fit 256 KiB.
    pub const MOST_SHOWN: usize = 200;
}
