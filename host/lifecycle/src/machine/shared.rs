//! What all Machines share, and every stage may use.

use super::drain::Drains;
use super::entropy::Entropy;
use super::failure::Failures;
use super::listings::Listings;

pub struct Shared {
    pub entropy: Entropy,
    pub drains: Drains,
    pub failures: Failures,
    pub listings: Listings,
}

impl Shared {
    pub fn new(seed: [u8; 32]) -> Self {
        let (drains, failures, listings) = Default::default();
        Self { entropy: Entropy::new(seed), drains, failures, listings }
    }
}
