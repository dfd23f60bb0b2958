//! The objects of one namespace at one moment, as far as they could be read.

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment};

use crate::policy::replacement::{Ground, Rules};
use crate::{Cache, Settings};

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub cache: &'a Cache,
    pub now: Timestamp,
}

impl<'a> Scene<'a> {
    pub fn machines_of(self, deployment: &MachineDeployment) -> Vec<&'a Machine> {
        let sets = self.cache.sets_owned_by(&deployment.metadata.uid);
        let machines = sets.flat_map(|set| self.cache.machines_owned_by(&set.metadata.uid));
        machines.map(AsRef::as_ref).collect()
    }

    pub(super) fn rules_for(self, machine: &Machine) -> Rules {
        let set = self.cache.set_of(&machine.metadata);
        let deployment = set.and_then(|set| self.cache.deployment_of(set));
        deployment.map(|it| Rules::of(it, &Settings::default())).unwrap_or_default()
    }

    pub(super) fn ground(self, machine: &Machine) -> Option<Ground> {
        self.rules_for(machine).ground(machine, self.cache.set_of(&machine.metadata)?, self.now)
    }
}
