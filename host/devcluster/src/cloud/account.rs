//! The fake cloud's behaviour, free of HTTP.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::*;
use crate::{Boot, Kubelets};

/// A Machine as a request names it: by the ID of a VM or NIC if there is one, else by name.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    pub name: String,
    key: String,
    id: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request {
    cluster: String,
    pub machines: Vec<Target>,
    size: String,
    user_data: String,
    node_named_after_machine: bool,
    faults: Faults,
}

pub(super) enum Reply {
    Answer(Value),
    Failed(Failure),
    /// The work was done, but the caller does not hear of it.
    Lost,
}

#[derive(Default)]
pub(super) struct Account {
    pub vms: Vec<Vm>,
    pub leftovers: Vec<Leftover>,
    pub changes: Vec<Change>,
    pub doubled: BTreeSet<String>,
    pub ignores_keys: bool,
    pub kubelets: Option<Kubelets>,
}

impl Account {
    pub fn perform(&mut self, operation: Operation, request: &Request) -> Reply {
        match (operation, request.machines.as_slice()) {
            (Operation::Describe, _) => Reply::Answer(self.describe(request)),
            (Operation::List, _) => Reply::Answer(self.list(&request.cluster)),
            (Operation::Launch, [target]) => self.launch(request, target),
            (Operation::Initialize, [target]) => self.initialize(request, target),
            (Operation::Terminate, [target]) => self.terminate(request, target),
            _ => Reply::Failed(Failure::refusal(Failure::INVALID_ARGUMENT, "name one machine")),
        }
    }

    /// Ends the VMs whose time has come.
    pub fn let_time_pass(&mut self) {
        for index in 0..self.vms.len() {
            if self.vms[index].dies_at.take_if(|moment| *moment <= Instant::now()).is_some() {
                self.end(index, ChangeKind::Died, "its hardware failed");
            }
        }
    }

    pub fn end(&mut self, index: usize, kind: ChangeKind, reason: &str) {
        if self.vms[index].is_live() {
            self.vms[index].reason = Some(reason.into());
            self.power(index, VmState::Terminated);
            self.record(kind, index);
        }
    }

    pub fn power(&mut self, index: usize, state: VmState) {
        let vm = &mut self.vms[index];
        vm.state = state;
        match &self.kubelets {
            Some(kubelets) if state == VmState::Running => kubelets.resume(&vm.node_name),
            Some(kubelets) => kubelets.stop(&vm.node_name),
            None => {}
        }
    }

    pub fn boot(&self, vm: &Vm) {
        let token = vm.user_data.lines().find_map(|line| line.trim().strip_prefix("token="));
        // Without a target cluster the placeholder stays.
        let bootstrap_token = token.filter(|token| !token.starts_with("<<")).map(String::from);
        if let Some(kubelets) = &self.kubelets {
            let boot = Boot::new(&vm.node_name, vm.node_provider_id());
            kubelets.boot(Boot { address: Some(vm.address.clone()), bootstrap_token, ..boot });
        }
    }

    fn record(&mut self, kind: ChangeKind, index: usize) {
        let (vm, machine) = (self.vms[index].id.clone(), self.vms[index].machine.clone());
        self.changes.push(Change { at: Instant::now(), kind, vm, machine });
    }

    /// A name finds a terminated VM only if it has the Machine's key and no live one bears the name.
    fn find(&self, cluster: &str, target: &Target) -> Vec<usize> {
        let select = |wanted: &dyn Fn(&Vm) -> bool| -> Vec<usize> {
            (0..self.vms.len()).filter(|index| wanted(&self.vms[*index])).collect()
        };
        if let Some(id) = &target.id {
            return select(&|vm| vm.id == *id);
        }
        let named = |vm: &Vm| vm.cluster == cluster && vm.machine == target.name;
        let live = select(&|vm| named(vm) && vm.is_live());
        if live.is_empty() && !target.key.is_empty() {
            return select(&|vm| named(vm) && vm.key == target.key);
        }
        live
    }

    fn find_visible(&self, cluster: &str, target: &Target) -> Vec<usize> {
        let mut found = self.find(cluster, target);
        found.retain(|index| self.vms[*index].is_visible());
        found
    }

    fn describe(&mut self, request: &Request) -> Value {
        let mut answers = Vec::new();
        for target in &request.machines {
            for index in self.find(&request.cluster, target) {
                if let Visibility::Flapping { shown } = &mut self.vms[index].visibility {
                    *shown = !*shown;
                }
            }
            let found = self.find_visible(&request.cluster, target);
            answers.push(json!(found.iter().map(|index| &self.vms[*index]).collect::<Vec<_>>()));
        }
        answers.into()
    }

    fn list(&self, cluster: &str) -> Value {
        let shown = |vm: &&Vm| vm.cluster == cluster && vm.is_live() && vm.is_visible();
        let vms: Vec<_> = self.vms.iter().filter(shown).collect();
        let nics: Vec<_> = self.leftovers.iter().filter(|nic| nic.cluster == cluster).collect();
        json!({"vms": vms, "leftovers": nics})
    }

    fn launch(&mut self, request: &Request, target: &Target) -> Reply {
        let known = |vm: &Vm| !self.ignores_keys && !vm.key.is_empty() && vm.key == target.key;
        let index = match self.vms.iter().position(known) {
            Some(index) => index,
            None => match self.make(request, target) {
                Ok(index) => index,
                Err(failure) => return Reply::Failed(failure),
            },
        };
        let vm = &mut self.vms[index];
        if vm.lost_replies < request.faults.lost_replies {
            vm.lost_replies += 1;
            return Reply::Lost;
        }
        Reply::Answer(json!(vm))
    }

    fn make(&mut self, request: &Request, target: &Target) -> Result<usize, Failure> {
        let Request { cluster, faults, .. } = request;
        let shortage = format!("there is no capacity for a VM of size {}", request.size);
        if faults.no_capacity {
            return Err(Failure::refusal(Failure::RESOURCE_EXHAUSTED, shortage));
        }
        let own = |nic: &Leftover| nic.cluster == *cluster && nic.machine == target.name;
        if faults.fail_after_nic {
            if !self.leftovers.iter().any(own) {
                self.leftovers.push(Leftover::new(cluster, &target.name, Duration::ZERO));
            }
            let failure = Failure::refusal(Failure::INTERNAL, "the NIC was made, but not the VM");
            return Err(Failure { nothing_done: false, ..failure });
        }
        self.leftovers.retain(|nic| !own(nic));

        let rival = |vm: &Vm| vm.cluster == *cluster && vm.machine == target.name && vm.is_live();
        if self.vms.iter().any(|vm| !vm.key.is_empty() && rival(vm)) {
            self.doubled.insert(target.name.clone());
        }
        let index = self.vms.len();
        self.vms.push(new_vm(request, target));
        self.record(ChangeKind::Launched, index);
        if faults.no_capacity_after_launch {
            self.vms[index].reason_code = Some(Failure::RESOURCE_EXHAUSTED);
            self.end(index, ChangeKind::Died, &shortage);
        } else if !faults.never_joins {
            self.boot(&self.vms[index]);
        }
        Ok(index)
    }

    /// Answers with the VM, or with null while it is not visible.
    fn initialize(&mut self, request: &Request, target: &Target) -> Reply {
        let Some(&index) = self.find_visible(&request.cluster, target).first() else {
            return Reply::Answer(Value::Null);
        };
        let vm = &mut self.vms[index];
        if !vm.is_live() {
            let message = format!("{} is terminated", vm.id);
            return Reply::Failed(Failure::refusal(Failure::FAILED_PRECONDITION, message));
        }
        if vm.failed_initializations < request.faults.failed_initializations {
            vm.failed_initializations += 1;
            let message = format!("the network of {} could not be set up", vm.id);
            return Reply::Failed(Failure::refusal(Failure::INTERNAL, message));
        }
        vm.initialized = true;
        Reply::Answer(json!(vm))
    }

    /// Answers with the IDs of all that is now gone.
    fn terminate(&mut self, request: &Request, target: &Target) -> Reply {
        let found = self.find_visible(&request.cluster, target);
        let mut vms = found.iter().map(|index| &self.vms[*index]);
        if let Some(vm) = vms.find(|vm| vm.protected && vm.is_live()) {
            let message = format!("{} is protected against termination", vm.id);
            return Reply::Failed(Failure::refusal(Failure::FAILED_PRECONDITION, message));
        }
        let own = |nic: &mut Leftover| match &target.id {
            Some(id) => nic.id == *id,
            None => nic.cluster == request.cluster && nic.machine == target.name,
        };
        let mut gone: Vec<_> = self.leftovers.extract_if(.., own).map(|nic| nic.id).collect();
        for index in found {
            self.end(index, ChangeKind::Terminated, "terminated on request");
            gone.push(self.vms[index].id.clone());
        }
        Reply::Answer(json!(gone))
    }
}

fn new_vm(request: &Request, target: &Target) -> Vm {
    let after = |seconds: u32| Instant::now() + Duration::from_secs(seconds.into());
    let vm = Vm::new(&request.cluster, &target.name);
    Vm {
        key: target.key.clone(),
        size: request.size.clone(),
        user_data: request.user_data.clone(),
        node_name: if request.node_named_after_machine { &target.name } else { &vm.node_name }
            .clone(),
        visibility: Visibility::From(after(request.faults.lag_seconds)),
        dies_at: request.faults.die_after_seconds.map(after),
        ..vm
    }
}
