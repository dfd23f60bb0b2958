//! What all Machines share, and every stage may use.

use std::collections::BTreeMap;

use super::class::Capacity;
use super::drain::Drains;
use super::failure::Failures;
use super::listings::Listings;
use super::view::View;

#[derive(Default)]
pub struct Shared {
    pub drains: Drains,
    pub failures: Failures,
    pub listings: Listings,
    /// By the class's epoch, since an edit may mend a shortage.
    pub capacities: BTreeMap<u64, Capacity>,
}

impl Shared {
    pub fn capacity(&mut self, view: &View) -> &mut Capacity {
        self.capacities.entry(view.class_epoch()).or_default()
    }
}
