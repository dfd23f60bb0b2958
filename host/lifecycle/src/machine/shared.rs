//! What all Machines share, and every stage may use.

use std::collections::{BTreeMap, BTreeSet};

use super::certificates::Certificates;
use super::class::Capacity;
use super::drain::Drains;
use super::failure::Failures;
use super::listings::Listings;
use super::survey::Surveys;
use super::view::View;

#[derive(Default)]
pub struct Shared {
    pub certificates: Certificates,
    pub drains: Drains,
    pub failures: Failures,
    pub listings: Listings,
    pub surveys: Surveys,
    /// The epochs of the classes that have been warned that tags cannot be changed.
    pub untaggable: BTreeSet<u64>,
    /// By the class's epoch, since an edit may mend a shortage.
    pub capacities: BTreeMap<u64, Capacity>,
}

impl Shared {
    pub fn capacity(&mut self, view: &View) -> &mut Capacity {
        self.capacities.entry(view.class_epoch()).or_default()
    }
}
