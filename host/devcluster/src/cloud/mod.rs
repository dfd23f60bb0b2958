//! The cloud that the fake driver talks to.
//!
//! A class sets its faults in `providerSpec.faults`, which the driver documents. [`FakeCloud`] sets
//! more, and shows what happened.

mod account;
mod model;
mod server;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use model::{Call, Change, ChangeKind, Leftover, Operation, Vm, VmState};
use model::{Failure, Visibility};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{Kubelets, lock};

/// The `providerSpec.cluster` of a class that names none, and of all that is planted.
pub const DEFAULT_CLUSTER: &str = "default";

/// A handle that any thread may use. The cloud stops listening when the last clone is dropped.
///
/// Where a method takes a `vm`, its ID, provider ID, Node's name or Machine's name will do. These
/// methods panic if there is no such VM.
#[derive(Clone)]
pub struct FakeCloud {
    address: SocketAddr,
    state: server::Shared,
    _task: Arc<AbortOnDropHandle<()>>,
}

impl FakeCloud {
    /// Listens on loopback. Each VM that it launches boots one of `kubelets`; if a line of its user
    /// data reads `token=TOKEN`, with that bootstrap token.
    pub async fn start(kubelets: Option<Kubelets>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen on 127.0.0.1")?;
        let address = listener.local_addr()?;
        let state = server::Shared::default();
        lock(&state).account.kubelets = kubelets;
        let task = AbortOnDropHandle::new(tokio::spawn(serve(listener, state.clone())));
        Ok(Self { address, state, _task: Arc::new(task) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The value for the driver's `FAKE_CLOUD_URL`, and the origin to grant it.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The `driver.yaml` that leads the fake driver here.
    pub fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": {"FAKE_CLOUD_URL": self.url()}})
    }

    /// Terminated ones too, oldest first.
    pub fn vms(&self) -> Vec<Vm> {
        lock(&self.state).account.vms.clone()
    }

    pub fn live_vms(&self) -> Vec<Vm> {
        self.vms().into_iter().filter(Vm::is_live).collect()
    }

    /// The newest that fits.
    pub fn vm(&self, vm: &str) -> Option<Vm> {
        self.vms().into_iter().rfind(|candidate| is_meant(candidate, vm))
    }

    pub fn leftovers(&self) -> Vec<Leftover> {
        lock(&self.state).account.leftovers.clone()
    }

    pub fn calls(&self) -> Vec<Call> {
        lock(&self.state).calls.clone()
    }

    pub fn count(&self, operation: Operation) -> usize {
        lock(&self.state).calls.iter().filter(|call| call.operation == operation).count()
    }

    pub fn changes(&self) -> Vec<Change> {
        lock(&self.state).account.changes.clone()
    }

    /// The Machines for which a VM was ever launched while an earlier one lived.
    pub fn machines_with_two_vms(&self) -> Vec<String> {
        lock(&self.state).account.doubled.iter().cloned().collect()
    }

    /// Ends a VM behind the controller's back.
    pub fn terminate(&self, vm: &str) {
        let index = self.index_of(vm);
        lock(&self.state).account.end(index, ChangeKind::Died, "terminated by its owner");
    }

    /// Stops a live VM and its kubelet, or starts them again.
    pub fn set_stopped(&self, vm: &str, stopped: bool) {
        let index = self.index_of(vm);
        let account = &mut lock(&self.state).account;
        if account.vms[index].is_live() {
            account.power(index, if stopped { VmState::Stopped } else { VmState::Running });
        }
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
        self.change(vm, |vm| vm.visibility = Visibility::From(Instant::now()));
    }

    pub fn set_protected(&self, vm: &str, protected: bool) {
        self.change(vm, |vm| vm.protected = protected);
    }

    pub fn set_initialized(&self, vm: &str, initialized: bool) {
        self.change(vm, |vm| vm.initialized = initialized);
    }

    /// An initialized VM that no driver launched. It has no kubelet until [`Self::boot`].
    pub fn plant(&self, machine: &str, age: Duration) -> Vm {
        let created_at = model::ago(age);
        let vm = Vm { created_at, initialized: true, ..Vm::new(DEFAULT_CLUSTER, machine) };
        lock(&self.state).account.vms.push(vm.clone());
        vm
    }

    pub fn plant_leftover(&self, machine: &str, age: Duration) -> Leftover {
        let nic = Leftover::new(DEFAULT_CLUSTER, machine, age);
        lock(&self.state).account.leftovers.push(nic.clone());
        nic
    }

    /// Boots the kubelet of a VM that was planted or told never to join.
    pub fn boot(&self, vm: &str) {
        let index = self.index_of(vm);
        let account = &lock(&self.state).account;
        account.boot(&account.vms[index]);
    }

    /// From now on a repeated idempotency key launches another VM.
    pub fn ignore_keys(&self) {
        lock(&self.state).account.ignores_keys = true;
    }

    /// Refuses every such call. The driver answers with this code (see `wit/driver.wit`).
    pub fn fail(&self, operation: Operation, code: u32, message: &str) {
        lock(&self.state).trouble(operation).failure = Some(Failure::refusal(code, message));
    }

    /// Calls take effect late, even if their sender has gone by then.
    pub fn delay_requests(&self, operation: Operation, delay: Duration) {
        lock(&self.state).trouble(operation).request_delay = delay;
    }

    /// Calls take effect at once and are answered late.
    pub fn delay_replies(&self, operation: Operation, delay: Duration) {
        lock(&self.state).trouble(operation).reply_delay = delay;
    }

    /// The next calls take effect, and their connections break.
    pub fn lose_replies(&self, operation: Operation, count: u32) {
        lock(&self.state).trouble(operation).replies_to_lose = count;
    }

    pub fn throttle(&self, operation: Operation, calls_per_second: usize) {
        lock(&self.state).trouble(operation).calls_per_second = Some(calls_per_second);
    }

    /// Ends an operation's failures, delays, losses and throttling.
    pub fn mend(&self, operation: Operation) {
        lock(&self.state).troubles.remove(&operation);
    }

    fn change(&self, vm: &str, change: impl FnOnce(&mut Vm)) {
        let index = self.index_of(vm);
        change(&mut lock(&self.state).account.vms[index]);
    }

    fn index_of(&self, vm: &str) -> usize {
        let index = lock(&self.state).account.vms.iter().rposition(|other| is_meant(other, vm));
        index.unwrap_or_else(|| panic!("the fake cloud has no VM for {vm}"))
    }
}

fn is_meant(vm: &Vm, reference: &str) -> bool {
    reference.rsplit('/').next() == Some(&vm.id)
        || reference == vm.node_name
        || reference == vm.machine
}

async fn serve(listener: TcpListener, state: server::Shared) {
    let clock = async {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            lock(&state).account.let_time_pass();
        }
    };
    tokio::select! {
        _ = axum::serve(listener, server::router(state.clone())).into_future() => {}
        () = clock => {}
    }
}
