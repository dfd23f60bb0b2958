//! What the fake cloud holds.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::kubelets::Boot;
use crate::simulator;

/// `providerSpec.faults` of a fake class.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Faults {
    pub lag_seconds: u32,
    pub lost_replies: u32,
    pub failed_initializations: u32,
    pub no_capacity: bool,
    pub no_capacity_after_launch: bool,
    pub fail_after_nic: bool,
    pub never_joins: bool,
    pub die_after_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum VmState {
    #[default]
    Running,
    Terminated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Visibility {
    #[default]
    Shown,
    From(Instant),
    Hidden,
    /// Alternates with each `describe` that names the VM.
    Flapping {
        shown: bool,
    },
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Vm {
    pub id: String,
    pub cluster: String,
    pub machine: String,
    /// The launch's idempotency key; empty for a planted VM.
    pub key: String,
    pub size: String,
    pub tags: BTreeMap<String, String>,
    /// What has been announced for it, and when that ends it.
    #[serde(skip)]
    pub notice: Option<(String, Option<Timestamp>)>,
    pub node_name: String,
    pub address: String,
    pub state: VmState,
    pub reason: Option<String>,
    pub reason_code: Option<u32>,
    pub initialized: bool,
    #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
    pub created_at: Timestamp,
    #[serde(skip)]
    pub user_data: String,
    /// The cloud refuses to terminate it.
    #[serde(skip)]
    pub protected: bool,
    #[serde(skip)]
    pub visibility: Visibility,
    #[serde(skip)]
    pub(super) dies_at: Option<Instant>,
    #[serde(skip)]
    pub(super) lost_replies: u32,
    #[serde(skip)]
    pub(super) failed_initializations: u32,
}

impl Vm {
    /// IDs and Node names are random, so that several clouds can share a cluster.
    pub fn new(cluster: &str, machine: &str) -> Self {
        let suffix = random_suffix();
        Self {
            id: format!("vm-{suffix}"),
            cluster: cluster.into(),
            machine: machine.into(),
            node_name: format!("node-{suffix}"),
            address: Ipv4Addr::from_bits(10 << 24 | fastrand::u32(2..1 << 24)).to_string(),
            created_at: Timestamp::now(),
            ..Self::default()
        }
    }

    pub fn provider_id(&self) -> String {
        format!("fake:///local/{}", self.id)
    }

    pub fn is_live(&self) -> bool {
        self.state != VmState::Terminated
    }

    pub fn audited(&self) -> simulator::Vm {
        // A Node's provider ID has the zone in place of the region.
        let boot = Boot::new(&self.node_name, format!("fake:///local-a/{}", self.id));
        let mut kubelet = boot.with_user_data(&self.user_data);
        kubelet.address = Some(self.address.clone());
        simulator::Vm { id: self.id.clone(), machine: self.machine.clone(), kubelet }
    }

    pub(super) fn is_visible(&self, lag: Duration) -> bool {
        match self.visibility {
            Visibility::Shown => true,
            Visibility::From(moment) => moment + lag <= Instant::now(),
            Visibility::Hidden => false,
            Visibility::Flapping { shown } => shown,
        }
    }
}

/// A NIC without a VM.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leftover {
    pub id: String,
    pub cluster: String,
    pub machine: String,
    #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
    pub created_at: Timestamp,
}

impl Leftover {
    pub fn new(cluster: &str, machine: &str) -> Self {
        let id = format!("nic-{}", random_suffix());
        Self { id, cluster: cluster.into(), machine: machine.into(), created_at: Timestamp::now() }
    }
}

fn random_suffix() -> String {
    format!("{:010x}", fastrand::u64(..1 << 40))
}
