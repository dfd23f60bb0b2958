//! What a simulator offers to tests that run on every cloud.

use std::ops::Deref;
use std::time::Duration;

use rootstock_devcluster::simulator::{Change, Simulator, Vm};
use serde_json::Value;

pub trait Cloud: Deref<Target = Simulator> {
    /// The name of its driver.
    fn provider(&self) -> &'static str;

    /// The `driver.yaml` that leads its driver here.
    fn driver_settings(&self) -> Value;

    /// What a class's Secret must hold.
    fn credentials(&self) -> Vec<(&str, &str)>;

    /// A `providerSpec` that launches here. Each variant makes other VMs.
    fn class_spec(&self, variant: usize) -> Value;

    /// Ends a VM behind the driver's back. False if the VM is in no state for that.
    fn reclaim(&self, vm: &Vm) -> bool;

    /// Disks, NICs and the like that no VM holds.
    fn loose_parts(&self) -> Vec<String>;

    /// How long a launch of unknown outcome holds its Machine up: the driver's absence window,
    /// unless its launches are repeatable.
    fn wait_after_unknown_launch(&self) -> Duration {
        Duration::ZERO
    }

    /// Every VM that the driver has launched, in order.
    fn launched(&self) -> Vec<Vm> {
        let changes = self.audit.changes().into_iter();
        changes.filter(|it| it.1 == Change::Launched).map(|it| it.2).collect()
    }
}
