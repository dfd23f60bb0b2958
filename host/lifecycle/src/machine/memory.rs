//! All that the machine half knows beyond the API objects.

use std::collections::BTreeMap;

use super::class::Classes;
use super::create::Creating;
use super::delete::Deleting;
use super::draft::Told;
use super::drain::Drains;
use super::entropy::Entropy;
use super::failure::Failures;
use super::listings::Listings;
use super::orphans::Sweep;
use super::outage::Outage;
use super::serve::Upkeep;
use super::token::Token;
use super::vm::KnownVm;

pub struct Memory {
    pub entropy: Entropy,
    pub outage: Outage,
    pub(super) machines: BTreeMap<String, Box<Record>>,
    pub(super) classes: Classes,
    pub(super) drains: Drains,
    pub(super) failures: Failures,
    pub(super) listings: Listings,
    pub(super) sweep: Sweep,
}

impl Memory {
    pub fn new(seed: [u8; 32]) -> Self {
        Self {
            entropy: Entropy::new(seed),
            outage: Outage::default(),
            machines: BTreeMap::new(),
            classes: Classes::default(),
            drains: Drains::default(),
            failures: Failures::default(),
            listings: Listings::default(),
            sweep: Sweep::default(),
        }
    }
}

/// About one Machine.
#[derive(Default)]
pub(super) struct Record {
    pub uid: String,
    pub life: Life,
    pub vm: KnownVm,
    pub token: Token,
    pub upkeep: Upkeep,
    pub told: Told,
}

/// Each stage's state is private to its module, and ends with the stage.
#[derive(Default)]
pub(super) enum Life {
    Creating(Creating),
    /// Its steps are all stored, in its phase and on its Node.
    #[default]
    Serving,
    Deleting(Deleting),
}
