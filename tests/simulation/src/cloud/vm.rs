//! One VM, as it is and as the driver reports it.

use jiff::Timestamp;
use rootstock_api::Address;
use rootstock_lifecycle::driver::{self, Code, VmState};

use super::{Cloud, Flavour};
use crate::secs;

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
    pub address: String,
    pub machine_name: String,
    /// Empty, as are the next three, if the host did not launch it.
    pub machine_uid: String,
    pub key: String,
    pub class: String,
    pub user_data: String,
    pub cluster: String,
    pub launched: Timestamp,
    pub boots: Timestamp,
    pub hidden_until: Timestamp,
    pub life: Life,
    pub lacked_capacity: bool,
    pub initialized: bool,
    /// Against deletion.
    pub protected: bool,
    /// Its kubelet cannot reach the API server.
    pub cut_off: bool,
    /// Its kubelet has made its Node, which it does once.
    pub registered: bool,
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
            provider_id: self.provider_id.clone(),
            node_name: Some(self.node_name.clone()),
            addresses: self.addresses(),
            state: self.state(now),
            reason: (!self.is_live()).then(|| reason.to_owned()),
            reason_code: self.lacked_capacity.then_some(Code::ResourceExhausted),
            initialized: self.initialized,
        }
    }
}

impl Cloud {
    pub(super) fn new_vm(&mut self, flavour: Flavour, machine: &str, cluster: &str) -> Vm {
        let number = self.vms.len() + 1;
        let address = format!("10.0.{}.{}", number / 256, number % 256);
        let (provider_id, node_provider_id, node_name) = match flavour {
            Flavour::Aws => (
                format!("aws:///eu-west-1/i-{number:04}"),
                format!("aws:///eu-west-1a/i-{number:04}"),
                self.next_node_name
                    .take()
                    .unwrap_or_else(|| format!("ip-{}", address.replace('.', "-"))),
            ),
            Flavour::Azure => (
                super::azure::provider_id(machine),
                format!(
                    "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/{machine}"
                ),
                machine.to_owned(),
            ),
        };
        Vm {
            flavour,
            provider_id,
            node_provider_id,
            node_name,
            address,
            machine_name: machine.to_owned(),
            machine_uid: String::new(),
            key: String::new(),
            class: String::new(),
            user_data: String::new(),
            cluster: cluster.to_owned(),
            launched: self.now,
            boots: self.now + self.boot_time,
            hidden_until: self.now + self.visibility_lag,
            life: Life::Running,
            lacked_capacity: false,
            initialized: flavour == Flavour::Azure,
            protected: false,
            cut_off: false,
            registered: false,
            deleted: None,
        }
    }
}
