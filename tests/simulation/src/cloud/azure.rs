//! The flavour with several steps and leftovers.

use rootstock_lifecycle::driver::{Answer, Deletion, Error, Machine, Progress, VmState};

use super::state::Launch;
use super::vm::azure_id;
use super::{Cloud, Flavour, Life};
use crate::secs;

impl Cloud {
    pub(super) fn create_on_azure(&mut self, launch: &Launch<'_>) -> Result<Answer, Error> {
        let again = |vm, state: &str| {
            Ok(Answer::Created {
                progress: Progress::Again(secs(3)),
                vm,
                state: Some(state.to_owned()),
            })
        };
        let name = &launch.machine.name;
        let index = match self.look_up(Flavour::Azure, launch.machine)? {
            Some(index) => index,
            None if launch.machine.provider_id.is_some() => return again(None, "vm"),
            None if !self.nics.contains_key(name) => {
                self.nics.insert(name.clone(), (launch.cluster.to_owned(), self.now));
                return again(None, "nic");
            }
            None => match self.holder_of(name) {
                Some(hidden) => hidden,
                None => self.launch(Flavour::Azure, launch)?,
            },
        };
        let vm = self.vms[index].report(self.now);
        if vm.state == VmState::Starting {
            return again(Some(vm), "vm");
        }
        Ok(Answer::Created { progress: Progress::Done, vm: Some(vm), state: None })
    }

    pub(super) fn delete_on_azure(&mut self, machine: &Machine) -> Result<Answer, Error> {
        let from_id = machine.provider_id.as_deref().and_then(|id| id.rsplit('/').next());
        let (name, now) = (from_id.unwrap_or(&machine.name), self.now);
        let was_deleting = machine.state.as_ref().is_some_and(|state| state.operation == "delete");
        // A VM holds on to its NIC, which gives it away even while it is hidden.
        if let Some(index) = self.holder_of(name) {
            self.check_unprotected(index)?;
            self.touch(index).delete(Life::Gone, now);
            let (progress, state) = (Deletion::Again(secs(5)), Some("vm-deleted".to_owned()));
            return Ok(Answer::Deleted { progress, state });
        }
        let progress = if self.nics.remove(name).is_some() || was_deleting {
            Deletion::Deleted(vec![azure_id(name)])
        } else {
            Deletion::NothingFound
        };
        Ok(Answer::Deleted { progress, state: None })
    }

    fn holder_of(&self, name: &str) -> Option<usize> {
        (self.vms.iter()).position(|vm| {
            vm.flavour == Flavour::Azure && vm.machine_name == name && vm.life != Life::Gone
        })
    }
}
