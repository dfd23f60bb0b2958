//! **one-vm** and **initialized-first**.

use std::collections::BTreeSet;

use rootstock_api::{Machine, Node};

use super::{Verdict, ensure, is_restored, vm_under, vms_of};
use crate::Change;
use crate::prelude::*;

#[derive(Default)]
pub(super) struct Judge {
    /// Machine names.
    initialized: BTreeSet<String>,
}

impl Judge {
    pub(super) fn request(&mut self, world: &World, request: &Request) -> Verdict {
        let name = request.name();
        match (request.verb, &request.outcome) {
            (Verb::CreateVm, _) => {
                let live = vms_of(world, name).filter(|vm| vm.is_live()).count();
                ensure(live <= 1, "one-vm", name, || format!("{name} has {live} live VMs"))?;
            }
            (Verb::InitializeVm, Outcome::Driver(answer)) => {
                let is_done = match answer {
                    Ok(answer) => matches!(
                        answer,
                        driver::Answer::Initialized { progress: driver::Progress::Done, .. }
                    ),
                    Err(error) => error.code == Code::Unimplemented,
                };
                if is_done {
                    self.initialized.insert(name.to_owned());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn change(&self, world: &World, change: &Change) -> Verdict {
        let Some(before) = change.before.as_ref().filter(|_| change.by_host) else { return Ok(()) };
        if let (Some(before), Some(after)) = (before.machine(), change.after.machine()) {
            self.machine_changed(before, after)?;
        }
        if let (Some(before), Some(after)) = (before.node(), change.after.node()) {
            self.node_changed(world, before, after)?;
        }
        Ok(())
    }

    fn machine_changed(&self, before: &Machine, after: &Machine) -> Verdict {
        let (name, phase) = (after.name(), after.phase());
        let keeps_id = before.provider_id().is_none_or(|id| after.provider_id() == Some(id));
        ensure(keeps_id, "one-vm", name, || format!("the provider ID of {name} was replaced"))?;
        let is_early =
            matches!(phase, Phase::Pending | Phase::Running) && !self.initialized.contains(name);
        ensure(!is_early, "initialized-first", name, || {
            format!("{name} is {phase} and was never initialized")
        })
    }

    fn node_changed(&self, world: &World, before: &Node, after: &Node) -> Verdict {
        let Some(name) = vm_under(world, after.name()).map(|vm| &vm.machine_name) else {
            return Ok(());
        };
        match [before, after].map(|node| node.has_taint(keys::STARTUP_TAINT)) {
            [true, false] => {
                ensure(self.initialized.contains(name), "initialized-first", name, || {
                    format!("the Node of {name} lost its taint before initialization")
                })
            }
            [false, true] => {
                let was_adopted =
                    world.api.machine(name).is_some_and(|machine| is_restored(machine, after));
                ensure(!was_adopted, "initialized-first", name, || {
                    format!("the Node of the restored {name} was tainted")
                })
            }
            _ => Ok(()),
        }
    }
}
