//! What a cloud holds, and how a VM comes to be.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_lifecycle::driver::{Code, Error, Machine, Origin};

use super::vm::{Flavour, Life, Vm, azure_id};
use crate::secs;

/// What comes of a launch request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launching {
    Works,
    NoCapacity,
    /// Accepted, and terminal at once.
    Dies,
    DiesForLackOfCapacity,
    /// The VM runs, and its kubelet does not.
    NeverJoins,
}

pub struct Cloud {
    /// Every VM that was ever launched, in order.
    pub vms: Vec<Vm>,
    /// Azure's NICs by Machine name, with their class's `cluster` and when they were made.
    pub nics: BTreeMap<String, (String, Timestamp)>,
    /// The Machines whose NIC a deletion looked for in another account.
    pub(crate) missed_nics: BTreeSet<String>,
    pub launching: Launching,
    /// Overrides `launching`.
    pub launching_by_class: BTreeMap<String, Launching>,
    /// How long a new VM is hidden from every request but a repeat of its launch.
    pub visibility_lag: Duration,
    /// From a launch until the kubelet registers.
    pub boot_time: Duration,
    /// A key holds within one class only, as it does within one zone.
    pub scopes_keys: bool,
    /// Without this, each launch request on AWS makes a VM, and the driver says so.
    pub honours_keys: bool,
    /// Nodes get provider IDs of their own scheme, as with k3s.
    pub has_own_node_ids: bool,
    /// Whether a listing tells when each VM was made.
    pub tells_age: bool,
    /// The next VM on AWS gets this Node name, as when it is given a freed address.
    pub next_node_name: Option<String>,
    /// The least time between two requests that change something; sooner ones are throttled.
    pub pace: Option<Duration>,
    pub(super) next_turn: Timestamp,
    /// VMs that the kubelets have yet to hear about.
    pub(crate) changed: Vec<usize>,
    pub(crate) now: Timestamp,
}

impl Default for Cloud {
    fn default() -> Self {
        Self {
            vms: Vec::new(),
            nics: BTreeMap::new(),
            missed_nics: BTreeSet::new(),
            launching: Launching::Works,
            launching_by_class: BTreeMap::new(),
            visibility_lag: Duration::ZERO,
            boot_time: secs(30),
            scopes_keys: false,
            honours_keys: true,
            has_own_node_ids: false,
            tells_age: true,
            next_node_name: None,
            pace: None,
            next_turn: Timestamp::default(),
            changed: Vec::new(),
            now: Timestamp::default(),
        }
    }
}

impl Cloud {
    /// The VMs that run or could be started again.
    pub fn live(&self) -> impl Iterator<Item = &Vm> {
        self.vms.iter().filter(|vm| vm.is_live())
    }

    /// Whether nothing is left that costs money.
    pub fn is_empty(&self) -> bool {
        self.nics.is_empty() && !self.vms.iter().any(Vm::costs_money)
    }

    /// The newest VM that was made for this Machine name.
    #[track_caller]
    pub fn vm(&self, machine: &str) -> &Vm {
        &self.vms[self.index_of(machine)]
    }

    /// To stop, kill, hide, protect or cut off the newest VM of this Machine name.
    #[track_caller]
    pub fn vm_mut(&mut self, machine: &str) -> &mut Vm {
        self.touch(self.index_of(machine))
    }

    /// Launches a VM behind the host's back, as upstream or a user would. Its kubelet needs no token.
    pub fn add_vm(&mut self, flavour: Flavour, machine: &str) -> &mut Vm {
        let mut vm = self.new_vm(flavour, machine, "ours");
        vm.initialized = true;
        if flavour == Flavour::Azure {
            self.nics.insert(machine.to_owned(), (vm.cluster.clone(), self.now));
        }
        self.vms.push(vm);
        self.touch(self.vms.len() - 1)
    }

    pub(crate) fn touch(&mut self, index: usize) -> &mut Vm {
        self.changed.push(index);
        &mut self.vms[index]
    }

    #[track_caller]
    fn index_of(&self, machine: &str) -> usize {
        let index = self.vms.iter().rposition(|vm| vm.machine_name == machine);
        index.unwrap_or_else(|| panic!("no VM was launched for {machine}"))
    }

    pub(super) fn launch(&mut self, flavour: Flavour, launch: &Launch<'_>) -> Result<usize, Error> {
        let launching = *self.launching_by_class.get(launch.class).unwrap_or(&self.launching);
        if launching == Launching::NoCapacity {
            return Err(refused(Code::ResourceExhausted, "the zone has no capacity"));
        }
        let mut vm = self.new_vm(flavour, &launch.machine.name, launch.cluster);
        vm.machine_uid.clone_from(&launch.machine.uid);
        vm.key.clone_from(&launch.machine.idempotency_key);
        vm.origin = Origin::Here;
        vm.class = launch.class.to_owned();
        (vm.size, vm.tags) = (launch.size.to_owned(), launch.tags.clone());
        vm.user_data = String::from_utf8_lossy(launch.user_data).into_owned();
        vm.cut_off = launching == Launching::NeverJoins;
        if matches!(launching, Launching::Dies | Launching::DiesForLackOfCapacity) {
            vm.life = Life::Dead;
            vm.lacked_capacity = launching == Launching::DiesForLackOfCapacity;
        }
        self.vms.push(vm);
        self.changed.push(self.vms.len() - 1);
        Ok(self.vms.len() - 1)
    }

    fn new_vm(&mut self, flavour: Flavour, machine: &str, cluster: &str) -> Vm {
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
                azure_id(machine),
                format!(
                    "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/{machine}"
                ),
                machine.to_owned(),
            ),
        };
        Vm {
            flavour,
            provider_id,
            node_provider_id: if self.has_own_node_ids {
                format!("k3s://{node_name}")
            } else {
                node_provider_id
            },
            node_name,
            reported_name: None,
            address,
            machine_name: machine.to_owned(),
            machine_uid: String::new(),
            key: String::new(),
            class: String::new(),
            user_data: String::new(),
            cluster: cluster.to_owned(),
            size: String::new(),
            tags: BTreeMap::new(),
            notice: None,
            origin: Origin::Unmarked,
            launched: self.now,
            boots: self.now + self.boot_time,
            hidden_until: self.now + self.visibility_lag,
            life: Life::Running,
            lacked_capacity: false,
            initialized: flavour == Flavour::Azure,
            was_missed: false,
            protected: false,
            cut_off: false,
            registered: false,
            node_uid: String::new(),
            deleted: None,
        }
    }
}

/// A request to launch.
pub(super) struct Launch<'a> {
    pub class: &'a str,
    pub cluster: &'a str,
    pub size: &'a str,
    pub tags: &'a BTreeMap<String, String>,
    pub machine: &'a Machine,
    pub user_data: &'a [u8],
    pub known_absent: bool,
}

pub(super) fn refused(code: Code, message: &str) -> Error {
    Error { nothing_done: true, ..Error::new(code, message) }
}
