//! Which set and deployment an object belongs to.

use std::sync::Arc;

use rootstock_api::{MachineDeployment, MachineSet, Meta};

use super::Cache;

impl Cache {
    pub fn set_of(&self, machine: &Meta) -> Option<&Arc<MachineSet>> {
        let owner = machine.controller()?;
        self.sets.get(&owner.name).filter(|set| set.metadata.uid == owner.uid)
    }

    /// The set's owner, or else the deployment that is about to adopt it.
    pub fn deployment_of(&self, set: &MachineSet) -> Option<&Arc<MachineDeployment>> {
        match set.metadata.controller() {
            Some(owner) => {
                self.deployments.get(&owner.name).filter(|it| it.metadata.uid == owner.uid)
            }
            None => self.suitor_of(&set.metadata),
        }
    }

    /// The deployment that selects it, whoever owns it.
    pub fn suitor_of(&self, child: &Meta) -> Option<&Arc<MachineDeployment>> {
        self.deployments.iter().find(|deployment| {
            deployment.spec.selector.as_ref().is_some_and(|it| it.matches(&child.labels))
        })
    }

    /// Its deployment's sets, or else its own.
    pub fn sets_of_pool(&self, machine: &Meta) -> Vec<&Arc<MachineSet>> {
        let set = self.set_of(machine);
        match set.and_then(|set| set.metadata.controller()) {
            Some(deployment) => self.sets_owned_by(&deployment.uid).collect(),
            None => Vec::from_iter(set),
        }
    }
}
