//! One deployment named `pool`, and what tests do with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rootstock_api::{DeploymentCondition, Machine, MachineSet};
use rootstock_lifecycle::Subject;
pub use rootstock_simulation::prelude::*;

pub const HASH: &str = "machine-template-hash";
pub const REVISION: &str = "deployment.kubernetes.io/revision";
pub const ROLLOUT_TAINT: &str = "deployment.machine.sapcloud.io/prefer-no-schedule";
pub const TRIGGER: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
pub const SCALER_TIME: &str = "machine.sapcloud.io/last-deployment-replica-change-by-scaler-time";

pub fn spec(fields: Value) -> Value {
    json!({"spec": fields})
}

pub fn template_spec(fields: Value) -> Value {
    spec(json!({"template": {"spec": fields}}))
}

pub fn rolling(surge: impl Into<Value>, unavailable: impl Into<Value>) -> Value {
    let bounds = json!({"maxSurge": surge.into(), "maxUnavailable": unavailable.into()});
    spec(json!({"strategy": {"rollingUpdate": bounds}}))
}

pub fn recreate() -> Value {
    spec(json!({"strategy": {"type": "Recreate", "rollingUpdate": null}}))
}

/// A settled pool, with the further classes `large` and `huge`, and `broken`, whose VMs never join.
pub fn pool(replicas: u32, variation: Value) -> World {
    let mut world = World::new();
    for name in ["large", "huge", "broken"] {
        world.apply(class(name));
    }
    world.cloud.launching_by_class.insert("broken".to_owned(), Launching::NeverJoins);
    world.apply(deployment("pool", replicas).with(variation));
    world.converge("small");
    world.forget();
    world
}

pub fn plain_pool(replicas: u32) -> World {
    pool(replicas, json!({}))
}

/// A set named `pool` that no deployment owns.
pub fn lone_set(replicas: u32) -> World {
    let mut world = World::new();
    world.apply(set("pool", replicas));
    world.run(mins(2));
    assert_eq!(world.count(Phase::Running), replicas as usize);
    world.forget();
    world
}

#[derive(Debug, PartialEq)]
pub struct Extremes {
    /// Those being deleted included.
    pub most: usize,
    pub most_present: usize,
    pub least_available: usize,
}

pub trait Pool {
    fn edit(&mut self, patch: Value);
    fn annotate(&mut self, key: &str, value: impl Into<Value>);
    fn request_replacement(&mut self, machine: &str);
    fn until_gone(&mut self, machine: &str, limit: Duration) -> Duration;
    /// How many of the first VMs have ended.
    fn lost(&self, of: usize) -> usize;
    fn warnings(&self) -> Vec<&str>;
    fn scale(&mut self, replicas: u32);
    fn roll(&mut self, class: &str);
    /// Runs until exactly the wanted Machines run, all in the set of this class, and all is quiet.
    fn converge(&mut self, class: &str);
    fn set_of(&self, class: &str) -> Arc<MachineSet>;
    fn size_of(&self, class: &str) -> i32;
    fn machines_of(&self, class: &str) -> Vec<String>;
    fn machine_names(&self) -> Vec<String>;
    fn condition(&self, kind: &str) -> Option<DeploymentCondition>;
    fn progress(&self) -> String;
    fn reasons(&self) -> Vec<&'static str>;
    /// Keeps the Machine from going, as a slow drain would.
    fn keep_back(&mut self, machine: &str);
    fn let_go(&mut self, machine: &str);
    /// Cuts the Machine's kubelet off, and runs until it has failed its health check.
    fn fail(&mut self, machine: &str);
    fn fleet_writes(&self) -> Vec<&Request>;
    fn requests_for(&self, verb: Verb, kind: Kind) -> Vec<&Request>;
    /// Over every state since the history had this length.
    fn extremes_since(&self, start: usize) -> Extremes;
}

impl Pool for World {
    fn edit(&mut self, patch: Value) {
        self.patch(Kind::Deployment, "pool", patch);
    }

    fn annotate(&mut self, key: &str, value: impl Into<Value>) {
        self.edit(annotation(key, value));
    }

    fn request_replacement(&mut self, machine: &str) {
        self.patch(Kind::Machine, machine, annotation(keys::REPLACE, "a noisy fan"));
    }

    #[track_caller]
    fn until_gone(&mut self, machine: &str, limit: Duration) -> Duration {
        self.run_until(limit, |world| !world.exists(Kind::Machine, machine))
    }

    fn lost(&self, of: usize) -> usize {
        self.cloud.vms[..of].iter().filter(|vm| !vm.is_live()).count()
    }

    fn warnings(&self) -> Vec<&str> {
        self.events().into_iter().filter(|it| it.warning).map(|it| &*it.message).collect()
    }

    fn scale(&mut self, replicas: u32) {
        self.edit(spec(json!({"replicas": replicas})));
    }

    fn roll(&mut self, class: &str) {
        self.edit(template_class(class));
    }

    #[track_caller]
    fn converge(&mut self, class: &str) {
        self.run_until(hours(2), |world| {
            let deployment = world.deployment("pool");
            let wanted = deployment.spec.replicas as usize;
            deployment.status.observed_generation == deployment.metadata.generation
                && world.progress() == "NewMachineSetAvailable"
                && world.all(Kind::Machine).count() == wanted
                && world.machines().iter().filter(|it| is_available(it)).count() == wanted
                && world.machines_of(class).len() == wanted
        });
        self.run(secs(30));
    }

    #[track_caller]
    fn set_of(&self, class: &str) -> Arc<MachineSet> {
        let found = self.sets().into_iter().find(|set| set.spec.template.spec.class.name == class);
        found.unwrap_or_else(|| panic!("no set has the class {class}"))
    }

    fn size_of(&self, class: &str) -> i32 {
        self.set_of(class).spec.replicas
    }

    fn machines_of(&self, class: &str) -> Vec<String> {
        let sets = self.sets();
        let is_of_class = |machine: &Arc<Machine>| {
            let owner = machine.metadata.controller().map(|owner| &owner.uid);
            let set = sets.iter().find(|set| Some(&set.metadata.uid) == owner);
            set.is_some_and(|set| set.spec.template.spec.class.name == class)
        };
        self.machines().into_iter().filter(is_of_class).map(|it| it.name().to_owned()).collect()
    }

    fn machine_names(&self) -> Vec<String> {
        self.names(Kind::Machine)
    }

    fn condition(&self, kind: &str) -> Option<DeploymentCondition> {
        self.deployment("pool").status.conditions.iter().find(|it| it.kind == kind).cloned()
    }

    fn progress(&self) -> String {
        self.condition("Progressing").unwrap_or_default().reason
    }

    fn reasons(&self) -> Vec<&'static str> {
        self.events().iter().map(|event| event.reason).collect()
    }

    fn keep_back(&mut self, machine: &str) {
        let finalizers = [keys::FINALIZER, "example.com/hold"];
        self.patch(Kind::Machine, machine, json!({"metadata": {"finalizers": finalizers}}));
    }

    fn let_go(&mut self, machine: &str) {
        let mut finalizers = self.machine(machine).metadata.finalizers.clone();
        finalizers.retain(|finalizer| finalizer == keys::FINALIZER);
        self.patch(Kind::Machine, machine, json!({"metadata": {"finalizers": finalizers}}));
    }

    #[track_caller]
    fn fail(&mut self, machine: &str) {
        self.cloud.vm_mut(machine).cut_off = true;
        self.run_until(mins(30), |world| *world.machine(machine).phase() == Phase::Failed);
    }

    fn fleet_writes(&self) -> Vec<&Request> {
        self.requests().iter().filter(|request| is_fleet_write(request)).collect()
    }

    fn requests_for(&self, verb: Verb, kind: Kind) -> Vec<&Request> {
        self.calls(verb).into_iter().filter(|request| request.kind() == Some(kind)).collect()
    }

    fn extremes_since(&self, start: usize) -> Extremes {
        let mut extremes = Extremes { most: 0, most_present: 0, least_available: usize::MAX };
        let mut machines = BTreeMap::new();
        for (index, change) in self.history().iter().enumerate() {
            let Some(machine) = change.after.machine() else { continue };
            if change.removed {
                machines.remove(machine.name());
            } else {
                machines.insert(machine.name(), machine);
            }
            if index >= start {
                let present = machines.values().filter(|it| !it.metadata.is_deleting()).count();
                let available = machines.values().filter(|it| is_available(it)).count();
                extremes.most = extremes.most.max(machines.len());
                extremes.most_present = extremes.most_present.max(present);
                extremes.least_available = extremes.least_available.min(available);
            }
        }
        extremes
    }
}

pub fn is_available(machine: &Machine) -> bool {
    *machine.phase() == Phase::Running && !machine.metadata.is_deleting()
}

pub fn is_fleet_write(request: &Request) -> bool {
    request.is_api_write() && matches!(request.subject, Subject::Set(_) | Subject::Deployment(_))
}
