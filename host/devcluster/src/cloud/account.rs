//! The fake cloud's behaviour, free of HTTP.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Faults, Leftover, Visibility, Vm, VmState};
use crate::simulator::{Audit, Change, Operation, Refusal};

// The codes of `wit/driver.wit`.
const INVALID_ARGUMENT: u32 = 3;
const RESOURCE_EXHAUSTED: u32 = 8;
const FAILED_PRECONDITION: u32 = 9;
const INTERNAL: u32 = 13;

/// The driver answers with this code of `wit/driver.wit`, and says that nothing was done.
pub fn refusal(code: u32, message: impl Into<String>) -> Refusal {
    Refusal::new(409, code, message)
}

/// A Machine as a request names it: by the ID of a VM or NIC if there is one, else by name.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    name: String,
    key: String,
    id: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request {
    cluster: String,
    pub machines: Vec<Target>,
    size: String,
    tags: BTreeMap<String, String>,
    dropped: Vec<String>,
    /// The most VMs on a page, and the VM after which it begins.
    limit: Option<usize>,
    after: Option<String>,
    user_data: String,
    node_named_after_machine: bool,
    faults: Faults,
    #[serde(skip)]
    pub lag: Duration,
}

pub struct Account {
    /// Terminated ones too, oldest first.
    pub vms: Vec<Vm>,
    pub leftovers: Vec<Leftover>,
    /// A repeated idempotency key launches another VM.
    pub ignores_keys: bool,
    /// The sizes that it has run out of.
    pub exhausted: Vec<String>,
    pub(super) audit: Audit,
}

impl Account {
    /// Gives no answer if the work was done, but the caller is not to hear of it.
    pub(super) fn perform(
        &mut self,
        operation: Operation,
        request: &Request,
    ) -> Result<Option<Value>, Refusal> {
        match (operation, request.machines.as_slice()) {
            (Operation::Describe, _) => Ok(Some(self.describe(request))),
            (Operation::List, _) => Ok(Some(self.list(request))),
            (Operation::Notices, _) => Ok(Some(self.notices(request))),
            (Operation::Tag, [target]) => Ok(Some(self.tag(request, target).into())),
            (Operation::Launch, [target]) => self.launch(request, target),
            (Operation::Initialize, [target]) => self.initialize(request, target).map(Some),
            (Operation::Terminate, [target]) => self.terminate(request, target).map(Some),
            _ => Err(refusal(INVALID_ARGUMENT, "name one machine")),
        }
    }

    /// Ends the VMs whose time has come.
    pub(super) fn let_time_pass(&mut self) {
        for index in 0..self.vms.len() {
            if self.vms[index].dies_at.take_if(|moment| *moment <= Instant::now()).is_some() {
                self.end(index, Change::Died, "its hardware failed");
            }
        }
    }

    pub(super) fn end(&mut self, index: usize, change: Change, reason: &str) {
        let vm = &mut self.vms[index];
        if vm.is_live() {
            (vm.state, vm.reason) = (VmState::Terminated, Some(reason.into()));
            self.audit.record(change, vm.audited());
        }
    }

    /// The newest VM with this ID, provider ID, Node's name or Machine's name.
    pub fn index_of(&self, reference: &str) -> Option<usize> {
        let id = reference.rsplit('/').next().unwrap_or_default();
        self.vms
            .iter()
            .rposition(|vm| vm.id == id || [&*vm.node_name, &vm.machine].contains(&reference))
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

    fn find_visible(&self, request: &Request, target: &Target) -> Vec<usize> {
        let mut found = self.find(&request.cluster, target);
        found.retain(|index| self.vms[*index].is_visible(request.lag));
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
            let found = self.find_visible(request, target);
            answers.push(json!(found.iter().map(|index| &self.vms[*index]).collect::<Vec<_>>()));
        }
        answers.into()
    }

    /// The leftovers are on the last page.
    fn list(&self, Request { cluster, lag, limit, after, .. }: &Request) -> Value {
        let shown = |vm: &&Vm| vm.cluster == *cluster && vm.is_live() && vm.is_visible(*lag);
        let start = after.as_ref().and_then(|id| self.index_of(id)).map_or(0, |index| index + 1);
        let mut rest = self.vms[start..].iter().filter(shown);
        let vms: Vec<_> = rest.by_ref().take(limit.unwrap_or(usize::MAX).max(1)).collect();
        let next = rest.next().and(vms.last()).map(|vm| &vm.id);
        let nics = self.leftovers.iter().filter(|nic| nic.cluster == *cluster && next.is_none());
        json!({"vms": vms, "leftovers": Vec::from_iter(nics), "next": next})
    }

    fn notices(&self, request: &Request) -> Value {
        let live = self.vms.iter().filter(|vm| vm.cluster == request.cluster && vm.is_live());
        let notices = live.filter_map(|vm| {
            let (reason, deadline) = vm.notice.as_ref()?;
            Some(json!({"id": vm.id, "reason": reason, "deadline": deadline.map(|it| it.as_second())}))
        });
        notices.collect()
    }

    /// False while the VM is not visible.
    fn tag(&mut self, request: &Request, target: &Target) -> bool {
        let Some(&index) = self.find_visible(request, target).first() else { return false };
        let tags = &mut self.vms[index].tags;
        tags.retain(|key, _| !request.dropped.contains(key));
        tags.extend(request.tags.clone());
        true
    }

    fn launch(&mut self, request: &Request, target: &Target) -> Result<Option<Value>, Refusal> {
        let known = |vm: &Vm| !self.ignores_keys && !vm.key.is_empty() && vm.key == target.key;
        let index =
            self.vms.iter().position(known).map_or_else(|| self.make(request, target), Ok)?;
        let vm = &mut self.vms[index];
        if vm.lost_replies < request.faults.lost_replies {
            vm.lost_replies += 1;
            return Ok(None);
        }
        Ok(Some(json!(vm)))
    }

    fn make(&mut self, request: &Request, target: &Target) -> Result<usize, Refusal> {
        let Request { cluster, faults, .. } = request;
        let shortage = format!("there is no capacity for a VM of size {}", request.size);
        if faults.no_capacity || self.exhausted.contains(&request.size) {
            return Err(refusal(RESOURCE_EXHAUSTED, shortage));
        }
        let own = |nic: &Leftover| nic.cluster == *cluster && nic.machine == target.name;
        if faults.fail_after_nic {
            if !self.leftovers.iter().any(own) {
                self.leftovers.push(Leftover::new(cluster, &target.name));
            }
            return Err(Refusal::new(500, INTERNAL, "the NIC was made, but not the VM"));
        }
        self.leftovers.retain(|nic| !own(nic));

        let index = self.vms.len();
        self.vms.push(new_vm(request, target));
        self.audit.record(Change::Launched, self.vms[index].audited());
        if faults.no_capacity_after_launch {
            self.vms[index].reason_code = Some(RESOURCE_EXHAUSTED);
            self.end(index, Change::Died, &shortage);
        } else if !faults.never_joins {
            self.audit.set_running(&self.vms[index].audited(), true);
        }
        Ok(index)
    }

    /// Answers with the VM, or with null while it is not visible.
    fn initialize(&mut self, request: &Request, target: &Target) -> Result<Value, Refusal> {
        let Some(&index) = self.find_visible(request, target).first() else {
            return Ok(Value::Null);
        };
        let vm = &mut self.vms[index];
        if !vm.is_live() {
            let message = format!("{} is terminated", vm.id);
            return Err(refusal(FAILED_PRECONDITION, message));
        }
        if vm.failed_initializations < request.faults.failed_initializations {
            vm.failed_initializations += 1;
            let message = format!("the network of {} could not be set up", vm.id);
            return Err(refusal(INTERNAL, message));
        }
        vm.initialized = true;
        Ok(json!(vm))
    }

    /// Answers with the IDs of all that is now gone.
    fn terminate(&mut self, request: &Request, target: &Target) -> Result<Value, Refusal> {
        let found = self.find_visible(request, target);
        let mut vms = found.iter().map(|index| &self.vms[*index]);
        if let Some(vm) = vms.find(|vm| vm.protected && vm.is_live()) {
            let message = format!("{} is protected against termination", vm.id);
            return Err(refusal(FAILED_PRECONDITION, message));
        }
        let own = |nic: &mut Leftover| match &target.id {
            Some(id) => nic.id == *id,
            None => nic.cluster == request.cluster && nic.machine == target.name,
        };
        let mut gone: Vec<_> = self.leftovers.extract_if(.., own).map(|nic| nic.id).collect();
        for index in found {
            self.end(index, Change::Terminated, "terminated on request");
            gone.push(self.vms[index].id.clone());
        }
        Ok(json!(gone))
    }
}

fn new_vm(request: &Request, target: &Target) -> Vm {
    let after = |seconds: u32| Instant::now() + Duration::from_secs(seconds.into());
    let vm = Vm::new(&request.cluster, &target.name);
    let node_name = if request.node_named_after_machine { &target.name } else { &vm.node_name };
    Vm {
        key: target.key.clone(),
        size: request.size.clone(),
        tags: request.tags.clone(),
        user_data: request.user_data.clone(),
        node_name: node_name.clone(),
        visibility: Visibility::From(after(request.faults.lag_seconds)),
        dies_at: request.faults.die_after_seconds.map(after),
        ..vm
    }
}
