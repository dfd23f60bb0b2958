//! What all Machines share, and every stage may use.

use super::drain::Drains;
use super::failure::Failures;
use super::listings::Listings;

#[derive(Default)]
pub struct Shared {
    pub drains: Drains,
    pub failures: Failures,
    pub listings: Listings,
}
