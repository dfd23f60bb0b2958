//! The flavour with idempotency keys.

use rootstock_lifecycle::driver::{Answer, Code, Deletion, Error, Machine, Progress};

use super::state::{Launch, refused};
use super::{Cloud, Flavour, Life};
use crate::secs;

impl Cloud {
    pub(super) fn create_on_aws(&mut self, launch: &Launch<'_>) -> Result<Answer, Error> {
        let has_id = launch.machine.provider_id.is_some();
        let seen = if has_id || !launch.known_absent {
            self.look_up(Flavour::Aws, launch.machine)?
        } else {
            None
        };
        let index = match seen {
            None if !has_id => self.run_instance(launch)?,
            seen => seen,
        };
        Ok(match index {
            Some(index) => {
                let vm = Some(self.vms[index].report(self.now));
                Answer::Created { progress: Progress::Done, vm, state: Some("launched".to_owned()) }
            }
            None => Answer::Created { progress: Progress::Again(secs(5)), vm: None, state: None },
        })
    }

    /// `None` if the key was used with other parameters, for a VM that is still hidden.
    fn run_instance(&mut self, launch: &Launch<'_>) -> Result<Option<usize>, Error> {
        let earlier = self.vms.iter().position(|vm| {
            vm.key == launch.machine.idempotency_key
                && (!self.scopes_keys || vm.class == launch.class)
        });
        let Some(index) = earlier.filter(|_| self.honours_keys) else {
            return self.launch(Flavour::Aws, launch).map(Some);
        };
        let vm = &self.vms[index];
        let is_repeat = vm.user_data.as_bytes() == launch.user_data;
        Ok((is_repeat || self.now >= vm.hidden_until).then_some(index))
    }

    pub(super) fn initialize_on_aws(&mut self, machine: &Machine) -> Result<Answer, Error> {
        let Some(index) = self.look_up(Flavour::Aws, machine)? else {
            let progress = Progress::Again(secs(5));
            return Ok(Answer::Initialized { progress, addresses: Vec::new(), state: None });
        };
        let vm = &mut self.vms[index];
        if !vm.is_live() {
            return Err(refused(Code::FailedPrecondition, "the VM is terminated"));
        }
        vm.initialized = true;
        Ok(Answer::Initialized { progress: Progress::Done, addresses: vm.addresses(), state: None })
    }

    pub(super) fn delete_on_aws(&mut self, machine: &Machine) -> Result<Answer, Error> {
        let (now, mut ids) = (self.now, Vec::new());
        for index in self.matches(Flavour::Aws, machine) {
            self.check_unprotected(index)?;
            let vm = self.touch(index);
            vm.delete(Life::Dead, now);
            ids.push(vm.provider_id.clone());
        }
        let progress = if ids.is_empty() { Deletion::NothingFound } else { Deletion::Deleted(ids) };
        Ok(Answer::Deleted { progress, state: None })
    }
}
