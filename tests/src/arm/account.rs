//! The simulated subscription.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rootstock_devcluster::simulator::{Audit, Change, Refusal};
use serde_json::json;

use super::call::{Call, Kind, Request};
use super::resource::{Resource, part_id, parts};

pub const SUBSCRIPTION: &str = "5ab5c819-0000-4000-8000-000000000001";
pub const TENANT: &str = "7e9a9700-0000-4000-8000-000000000002";
pub const CLIENT: &str = "c11e9700-0000-4000-8000-000000000003";
pub const CLIENT_SECRET: &str = "simulated+secret&scope=none~%";
/// Every federated token that begins like this is accepted.
pub const ASSERTION: &str = "federated-token";
pub const GROUP: &str = "shoot";
/// This publisher's images have a plan, whose terms must be accepted.
pub const PLAN_PUBLISHER: &str = "sap";

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long each long operation takes.
    pub operation_time: Duration,
    /// The seconds that a caller is told to wait between polls.
    pub poll_interval: u64,
    /// Operations are announced by `Location` alone, as Azure may do for all but VM and NIC PUTs.
    pub location_polling: bool,
    /// How long a NIC cannot be deleted after a VM that named it was refused. Azure takes 180 s.
    pub nic_reservation: Duration,
    /// A resource whose making fails is removed, and not left `Failed`.
    pub failures_vanish: bool,
    pub page_size: usize,
    pub token_lifetime: Duration,
    /// With this many VMs, more are refused for quota.
    pub vm_quota: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            operation_time: Duration::from_millis(100),
            poll_interval: 1,
            location_polling: false,
            nic_reservation: Duration::from_secs(1),
            failures_vanish: false,
            page_size: 1000,
            token_lifetime: Duration::from_secs(3599),
            vm_quota: usize::MAX,
        }
    }
}

pub(super) struct Operation {
    pub target: String,
    pub deletes: bool,
    pub due: Instant,
    pub failure: Option<Refusal>,
    /// `InProgress`, `Succeeded`, `Failed` or `Canceled`.
    pub status: &'static str,
}

pub(super) struct Account {
    pub url: String,
    pub settings: Settings,
    /// By ID in lower case.
    pub resources: BTreeMap<String, Resource>,
    pub operations: Vec<Operation>,
    pub tokens: BTreeMap<String, Instant>,
    pub agreements: BTreeSet<String>,
    /// Each strikes the nth request of its kind.
    pub late_failures: Vec<(Call, usize, Refusal)>,
    pub requests: Vec<Request>,
    pub audit: Audit,
}

impl Account {
    pub fn new(audit: Audit) -> Self {
        let (url, settings, resources, operations) = Default::default();
        let (tokens, agreements, late_failures, requests) = Default::default();
        Self {
            url,
            settings,
            resources,
            operations,
            tokens,
            agreements,
            late_failures,
            requests,
            audit,
        }
    }

    pub fn find(&self, id: &str) -> Option<&Resource> {
        self.resources.get(&id.to_lowercase())
    }

    pub fn find_mut(&mut self, id: &str) -> Option<&mut Resource> {
        self.resources.get_mut(&id.to_lowercase())
    }

    pub fn insert(&mut self, resource: Resource) {
        self.resources.insert(resource.id.to_lowercase(), resource);
    }

    /// A VM's kubelet follows its power state.
    pub fn edit(&mut self, id: &str, change: impl FnOnce(&mut Resource)) -> Option<()> {
        let resource = self.resources.get_mut(&id.to_lowercase())?;
        change(resource);
        if resource.kind == Kind::Vm {
            self.audit.set_running(&resource.audited(), resource.is_running());
        }
        Some(())
    }

    /// Takes along the parts whose `deleteOption` says so, and detaches the others.
    pub fn remove(&mut self, id: &str, change: Change) {
        let Some(gone) = self.resources.remove(&id.to_lowercase()) else { return };
        if gone.kind == Kind::Vm {
            self.audit.record(change, gone.audited());
        }
        for part in parts(&gone.body) {
            let Some(id) = part_id(part) else { continue };
            if [&part["deleteOption"], &part["properties"]["deleteOption"]]
                .contains(&&json!("Delete"))
            {
                self.remove(id, change);
            } else if let Some(left) = self.find_mut(id) {
                left.holder = None;
            }
        }
    }
}
