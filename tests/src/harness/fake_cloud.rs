//! The fake cloud, with what only tests do to it.

use std::ops::Deref;
use std::time::Duration;

use rootstock_devcluster::Kubelets;
use rootstock_devcluster::cloud::{Leftover, Visibility, Vm};
use rootstock_devcluster::simulator::Change;

/// The `providerSpec.cluster` of a class that names none, and of all that is planted.
const CLUSTER: &str = "default";

/// Where a method takes a `vm`, its ID, provider ID, Node's name or Machine's name will do.
#[derive(Clone)]
pub struct FakeCloud(rootstock_devcluster::FakeCloud);

impl Deref for FakeCloud {
    type Target = rootstock_devcluster::FakeCloud;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl FakeCloud {
    pub async fn start(kubelets: Option<Kubelets>) -> anyhow::Result<Self> {
        rootstock_devcluster::FakeCloud::start(kubelets).await.map(Self)
    }

    /// Terminated ones too, oldest first.
    pub fn vms(&self) -> Vec<Vm> {
        self.account().vms.clone()
    }

    pub fn live_vms(&self) -> Vec<Vm> {
        self.vms().into_iter().filter(Vm::is_live).collect()
    }

    pub fn leftovers(&self) -> Vec<Leftover> {
        self.account().leftovers.clone()
    }

    /// No call sees the VM, but it goes on as it was.
    pub fn hide(&self, vm: &str) {
        self.change(vm, |vm| vm.visibility = Visibility::Hidden);
    }

    /// Every other `describe` misses the VM, beginning with the next.
    pub fn flap(&self, vm: &str) {
        self.change(vm, |vm| vm.visibility = Visibility::Flapping { shown: true });
    }

    /// Ends hiding, flapping and lag.
    pub fn show(&self, vm: &str) {
        self.change(vm, |vm| vm.visibility = Visibility::Shown);
    }

    pub fn set_protected(&self, vm: &str, protected: bool) {
        self.change(vm, |vm| vm.protected = protected);
    }

    pub fn set_initialized(&self, vm: &str, initialized: bool) {
        self.change(vm, |vm| vm.initialized = initialized);
    }

    /// An initialized VM that no driver launched. It has no kubelet until [`Self::boot`].
    pub fn plant(&self, machine: &str, age: Duration) -> Vm {
        let mut vm = Vm::new(CLUSTER, machine);
        (vm.created_at, vm.initialized) = (vm.created_at - age, true);
        self.audit.record(Change::Planted, vm.audited());
        self.account().vms.push(vm.clone());
        vm
    }

    pub fn plant_leftover(&self, machine: &str, age: Duration) {
        let mut nic = Leftover::new(CLUSTER, machine);
        nic.created_at -= age;
        self.account().leftovers.push(nic);
    }

    /// Boots the kubelet of a VM that was planted or told never to join.
    pub fn boot(&self, vm: &str) {
        self.change(vm, |vm| self.audit.set_running(&vm.audited(), true));
    }

    /// From now on a repeated idempotency key launches another VM.
    pub fn ignore_keys(&self) {
        self.account().ignores_keys = true;
    }

    fn change(&self, vm: &str, change: impl FnOnce(&mut Vm)) {
        let mut account = self.account();
        let index = account.index_of(vm).unwrap_or_else(|| panic!("there is no VM for {vm}"));
        change(&mut account.vms[index]);
    }
}
