//! All that the machine half knows beyond the API objects.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rootstock_api::Address;

use super::class::Classes;
use super::drain::Drain;
use super::entropy::Entropy;
use super::failure::Repairs;
use super::orphans::Sweep;
use super::outage::Outage;
use super::progress::Retry;
use super::token::Token;
use super::witness::Evidence;
use crate::driver::StepState;

pub(crate) struct Memory {
    pub(crate) entropy: Entropy,
    pub(crate) outage: Outage,
    pub(super) machines: BTreeMap<String, Box<Record>>,
    pub(super) classes: Classes,
    /// By Node.
    pub(super) drains: BTreeMap<String, Drain>,
    pub(super) repairs: Repairs,
    pub(super) sweep: Sweep,
}

impl Memory {
    pub(crate) fn new(seed: [u8; 32]) -> Self {
        Self {
            entropy: Entropy::new(seed),
            outage: Outage::default(),
            machines: BTreeMap::new(),
            classes: Classes::default(),
            drains: BTreeMap::new(),
            repairs: Repairs::default(),
            sweep: Sweep::default(),
        }
    }
}

/// About one Machine.
#[derive(Default)]
pub(super) struct Record {
    pub uid: String,
    /// This process set the finalizer, so it knows of every launch.
    pub begun_here: bool,
    /// When the last request ended that may have launched a VM.
    pub last_launch: Option<Timestamp>,
    /// It may launch although its class is out of capacity.
    pub is_probe: bool,
    pub token: Token,

    /// What the driver has said of the VM, which may not be stored yet.
    pub provider_id: Option<String>,
    pub node_name: Option<String>,
    pub addresses: Vec<Address>,
    pub created_at: Option<Timestamp>,
    pub initialized: bool,
    /// The provider IDs that `delete-machine` has ended.
    pub deleted: Option<Vec<String>>,

    /// Set once a step has answered; until then the status holds the state.
    pub step_state: Option<Option<StepState>>,
    /// The step is not over, so its state is worth a write of its own.
    pub step_state_matters: bool,
    pub retry: Retry,
    /// When the cloud last held its creation back. The creation timeout starts over from there.
    pub last_throttled: Option<Timestamp>,
    pub evidence: Evidence,

    pub node_vanished: bool,
    /// The Machine's generation and the class's version for which the Node refused an edit.
    pub refused_template: Option<(i64, u64)>,
    /// The Node whose entry in [`Memory::drains`] is this Machine's.
    pub draining: Option<String>,
    /// The UID of the Node that its deletion has drained.
    pub drained: Option<String>,
    pub deletion_began: bool,
    pub delete_sent_at: Timestamp,
    pub was_failed: bool,
    pub terminating_condition_tries: u8,

    pub waiting_since: Option<Timestamp>,
    pub announced_wait: Option<String>,
    pub warnings: BTreeSet<String>,
}
