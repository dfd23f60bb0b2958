//! The record of a cloud's VMs, which also starts and stops their kubelets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::kubelets::{Boot, Kubelets};

/// A VM of any cloud.
#[derive(Clone, Debug)]
pub struct Vm {
    /// The last segment of its provider ID.
    pub id: String,
    pub machine: String,
    pub kubelet: Boot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Launched,
    /// Added behind the driver's back.
    Planted,
    /// At a driver's request.
    Terminated,
    /// Behind the driver's back, and the cloud still tells of it.
    Died,
    /// Behind the driver's back and without a trace.
    Vanished,
}

#[derive(Default)]
struct Record {
    changes: Vec<(Instant, Change, Vm)>,
    /// By Machine and ID.
    live: BTreeMap<(String, String), Vm>,
    doubled: BTreeSet<String>,
    kubelets: Option<Kubelets>,
    /// By the IDs of the live VMs that have booted.
    running: BTreeMap<String, bool>,
}

#[derive(Clone)]
pub struct Audit(Arc<Mutex<Record>>);

impl Audit {
    pub(super) fn new(kubelets: Option<Kubelets>) -> Self {
        Self(Arc::new(Mutex::new(Record { kubelets, ..Record::default() })))
    }

    /// A VM's end stops its kubelet.
    pub fn record(&self, change: Change, vm: Vm) {
        self.set_running(&vm, false);
        let record = &mut *self.0.lock();
        let key = (vm.machine.clone(), vm.id.clone());
        let next = record.live.range((vm.machine.clone(), String::new())..).next();
        if change == Change::Launched && next.is_some_and(|(_, it)| it.machine == vm.machine) {
            record.doubled.insert(vm.machine.clone());
        }
        record.running.remove(&vm.id);
        match change {
            Change::Launched | Change::Planted => record.live.insert(key, vm.clone()),
            _ => record.live.remove(&key),
        };
        record.changes.push((Instant::now(), change, vm));
    }

    /// Boots, stops or resumes the VM's kubelet.
    pub fn set_running(&self, vm: &Vm, running: bool) {
        let record = &mut *self.0.lock();
        let Some(kubelets) = &record.kubelets else { return };
        match (record.running.get(&vm.id), running) {
            (None, true) => kubelets.boot(vm.kubelet.clone()),
            (Some(false), true) => kubelets.resume(&vm.kubelet.node_name),
            (Some(true), false) => kubelets.stop(&vm.kubelet.node_name),
            _ => return,
        }
        record.running.insert(vm.id.clone(), running);
    }

    pub fn changes(&self) -> Vec<(Instant, Change, Vm)> {
        self.0.lock().changes.clone()
    }

    pub fn live(&self) -> Vec<Vm> {
        self.0.lock().live.values().cloned().collect()
    }

    pub fn live_count(&self) -> usize {
        self.0.lock().live.len()
    }

    /// The Machines for which a VM was ever launched while an earlier one lived.
    pub fn machines_with_two_vms(&self) -> Vec<String> {
        self.0.lock().doubled.iter().cloned().collect()
    }
}
