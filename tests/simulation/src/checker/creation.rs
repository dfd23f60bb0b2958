//! **one-vm** and **initialized-first**.

use std::collections::BTreeSet;

use rootstock_api::{Machine, Node, Phase, Resource, keys};
use rootstock_lifecycle::Outcome;
use rootstock_lifecycle::driver::{Answer, Code, Progress};

use super::breach::Promise::{InitializedFirst, OneVm};
use super::breach::{Verdict, ensure};
use super::truth::{Truth, is_restored};
use crate::api::Change;
use crate::request::{Request, Verb};

#[derive(Default)]
pub(super) struct Rules {
    /// The provider IDs for which the driver said that initialization is done, or needless.
    initialized: BTreeSet<String>,
}

impl Rules {
    pub(super) fn request(&mut self, truth: Truth, request: &Request) -> Verdict {
        let name = request.name();
        match (request.verb, &request.outcome) {
            (Verb::CreateVm, _) => {
                let live = truth.vms_of(name).filter(|vm| vm.is_live()).count();
                ensure(live <= 1, OneVm, name, || format!("{name} has {live} live VMs"))?;
            }
            (Verb::InitializeVm, Outcome::Driver(answer)) => {
                let is_done = match answer {
                    Ok(answer) => {
                        matches!(answer, Answer::Initialized { progress: Progress::Done, .. })
                    }
                    Err(error) => error.code == Code::Unimplemented,
                };
                let id = request.machine().and_then(|machine| machine.provider_id.clone());
                self.initialized.extend(id.filter(|_| is_done));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn change(&self, truth: Truth, change: &Change) -> Verdict {
        let Some(before) = change.before.as_ref().filter(|_| change.by_host) else { return Ok(()) };
        if let (Some(before), Some(after)) = (before.machine(), change.after.machine()) {
            self.machine_changed(truth, before, after)?;
        }
        if let (Some(before), Some(after)) = (before.node(), change.after.node()) {
            self.node_changed(truth, before, after)?;
        }
        Ok(())
    }

    /// By the host, or by whoever launched it before.
    fn is_initialized(&self, truth: Truth, provider_id: &str) -> bool {
        let mut inherited = truth.cloud.vms.iter().filter(|vm| vm.machine_uid.is_empty());
        self.initialized.contains(provider_id)
            || inherited.any(|vm| vm.provider_id == provider_id && vm.initialized)
    }

    fn machine_changed(&self, truth: Truth, before: &Machine, after: &Machine) -> Verdict {
        let (name, phase) = (after.name(), after.phase());
        let keeps_id = before.provider_id().is_none_or(|id| after.provider_id() == Some(id));
        ensure(keeps_id, OneVm, name, || format!("the provider ID of {name} was replaced"))?;
        let is_early = before.phase() != phase
            && matches!(phase, Phase::Pending | Phase::Running | Phase::Available)
            && !after.provider_id().is_some_and(|id| self.is_initialized(truth, id));
        ensure(!is_early, InitializedFirst, name, || {
            format!("{name} is {phase} and was never initialized")
        })
    }

    fn node_changed(&self, truth: Truth, before: &Node, after: &Node) -> Verdict {
        let Some(vm) = truth.vm_under(after) else { return Ok(()) };
        let name = &vm.machine_name;
        match [before, after].map(|node| node.has_taint(keys::STARTUP_TAINT)) {
            [true, false] => {
                ensure(self.is_initialized(truth, &vm.provider_id), InitializedFirst, name, || {
                    format!("the Node of {name} lost its taint before initialization")
                })
            }
            [false, true] => {
                let was_adopted =
                    truth.api.machine(name).is_some_and(|machine| is_restored(machine, after));
                ensure(!was_adopted, InitializedFirst, name, || {
                    format!("the Node of the restored {name} was tainted")
                })
            }
            _ => Ok(()),
        }
    }
}
