//! What the sweep's listings have shown, and when the next is due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::driver::ListedVm;
use crate::{FoundOrphan, vm_key};

/// A listing may go on showing a VM for a while after its deletion.
const LISTING_LAG: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Listings {
    pub next_look: Timestamp,
    /// The claims of Machines that have gone, which the sweep has yet to date.
    pub vanished: Vec<String>,
    /// When a Machine that had gone too early was last being deleted.
    pub unsure_until: Timestamp,
    /// By list scope.
    pub last: BTreeMap<String, Listing>,
    /// When Machines went, by their VM's key or else their name.
    pub lost_claims: BTreeMap<String, Timestamp>,
    /// When Machines were last listed afresh. Before that, one may have come and gone unseen.
    pub relisted_at: Timestamp,
    /// VMs that this process deleted, by their key.
    ended: BTreeMap<String, Timestamp>,
}

pub struct Listing {
    pub asked_at: Timestamp,
    /// When each ownerless VM was first seen so, by provider ID.
    pub ownerless: BTreeMap<String, Timestamp>,
    /// Those without a Machine that may be somebody else's.
    pub left: BTreeSet<String>,
    /// The class that listed them.
    pub class: String,
    pub found: Vec<FoundOrphan>,
}

impl Listings {
    pub fn look_by(&mut self, time: Timestamp) {
        self.next_look = self.next_look.min(time);
    }

    pub fn vms_ended(&mut self, provider_ids: &[String], now: Timestamp) {
        self.ended.extend(provider_ids.iter().map(|id| (vm_key(id).into(), now)));
    }

    /// Whether a Machine has claimed it at some time since `time`, or may have.
    pub fn was_claimed_since(&self, vm: &ListedVm, time: Timestamp) -> bool {
        let claims = [vm_key(&vm.provider_id).into(), vm.machine_name.to_lowercase()];
        let mut lost = claims.iter().filter_map(|claim| self.lost_claims.get(claim));
        self.relisted_at > time || lost.any(|lost| *lost >= time)
    }

    pub fn has_ended(&self, provider_id: &str) -> bool {
        self.ended.contains_key(&*vm_key(provider_id))
    }

    pub fn forget_old_ends(&mut self, now: Timestamp) {
        self.ended.retain(|_, ended| now < *ended + LISTING_LAG);
        let sightings = self.last.values().flat_map(|listing| listing.ownerless.values());
        let oldest = sightings.min().map_or(now, |oldest| *oldest);
        self.lost_claims.retain(|_, lost| *lost >= oldest);
    }

    /// How many ownerless VMs remain, if the scope has been listed since `time`.
    pub fn ownerless_after(&self, scope: &str, time: Timestamp) -> Option<usize> {
        let listing = self.last.get(scope).filter(|listing| listing.asked_at >= time)?;
        Some(listing.ownerless.keys().filter(|id| !self.has_ended(id)).count())
    }
}
