//! One VM, as it is and as the driver reports it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::Address;
use rootstock_lifecycle::driver::{self, Code, VmState};

use crate::{hours, mins, secs};

/// Chosen by a class's `provider`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// Launches in one step under an idempotency key, makes up IDs and Node names, and needs
    /// initialization.
    Aws,
    /// Makes a NIC and then a VM, both named for the Machine, and deletes them in steps.
    Azure,
}

impl Flavour {
    pub fn absence_window(self) -> Duration {
        if self == Self::Aws { mins(5) } else { hours(2) }
    }

    pub fn deletion_window(self) -> Duration {
        mins(5)
    }
}

pub(super) fn azure_id(machine: &str) -> String {
    format!("azure:///westeurope/{machine}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Running,
    Stopped,
    /// Reported as terminal.
    Dead,
    /// Reported as absent.
    Gone,
}

#[derive(Clone, Debug)]
pub struct Vm {
    pub flavour: Flavour,
    pub provider_id: String,
    /// The same VM in its Node's words.
    pub node_provider_id: String,
    pub node_name: String,
    /// The node name that the driver reports, if the kubelet has been given another.
    pub reported_name: Option<String>,
    pub address: String,
    pub machine_name: String,
    /// Empty, as are the next three, if the host did not launch it.
    pub machine_uid: String,
    pub key: String,
    pub class: String,
    pub user_data: String,
    pub cluster: String,
    pub size: String,
    pub tags: BTreeMap<String, String>,
    /// The cloud's reason, and when it will end the VM.
    pub notice: Option<(String, Option<Timestamp>)>,
    /// For which cluster rootstock launched it.
    pub origin: driver::Origin,
    pub launched: Timestamp,
    pub boots: Timestamp,
    pub hidden_until: Timestamp,
    pub life: Life,
    pub lacked_capacity: bool,
    pub initialized: bool,
    /// A deletion looked for it in another account, and found nothing.
    pub was_missed: bool,
    /// Against deletion.
    pub protected: bool,
    /// Its kubelet cannot reach the API server.
    pub cut_off: bool,
    /// Its kubelet has made its Node, which it does once.
    pub registered: bool,
    /// Of that Node.
    pub node_uid: String,
    /// When the host deleted it, if it was live until then.
    pub deleted: Option<Timestamp>,
}

impl Vm {
    pub fn is_live(&self) -> bool {
        matches!(self.life, Life::Running | Life::Stopped)
    }

    pub fn costs_money(&self) -> bool {
        self.is_live() || (self.flavour == Flavour::Azure && self.life == Life::Dead)
    }

    pub(crate) fn has_kubelet(&self) -> bool {
        self.life == Life::Running && !self.cut_off
    }

    pub(super) fn delete(&mut self, afterlife: Life, now: Timestamp) {
        if self.is_live() {
            self.deleted = Some(now);
        }
        self.life = afterlife;
    }

    pub(super) fn is_visible(&self, now: Timestamp) -> bool {
        self.life != Life::Gone && now >= self.hidden_until
    }

    pub(super) fn state(&self, now: Timestamp) -> VmState {
        match self.life {
            Life::Running if now < self.launched + secs(4) => VmState::Starting,
            Life::Running => VmState::Running,
            Life::Stopped => VmState::Stopped,
            Life::Dead | Life::Gone => VmState::Terminal,
        }
    }

    pub(super) fn addresses(&self) -> Vec<Address> {
        vec![Address { kind: "InternalIP".to_owned(), address: self.address.clone() }]
    }

    pub fn report(&self, now: Timestamp) -> driver::Vm {
        let reason =
            if self.lacked_capacity { "the zone had no capacity" } else { "the host failed" };
        driver::Vm {
            launched_by: None,
            provider_id: self.provider_id.clone(),
            node_name: self.reported_name.clone().or_else(|| Some(self.node_name.clone())),
            addresses: self.addresses(),
            state: self.state(now),
            reason: (!self.is_live()).then(|| reason.to_owned()),
            reason_code: self.lacked_capacity.then_some(Code::ResourceExhausted),
            initialized: self.initialized,
            drift: Vec::new(),
            notice: None,
        }
    }
}
