//! The fleet as a tree. This is also the output of `-o json`, so fields are only ever added.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, MachineSet, Phase, Resource, keys};
use rootstock_lifecycle::outlook::{self, Waiting};
use serde::Serialize;

#[derive(PartialEq, Serialize)]
pub struct Report {
    pub namespace: String,
    /// Nothing in the tree waits for anything.
    pub settled: bool,
    pub deployments: Vec<DeploymentReport>,
    /// Those of no deployment.
    pub sets: Vec<SetReport>,
    /// Those of no set.
    pub machines: Vec<MachineReport>,
}

#[derive(PartialEq, Serialize)]
pub struct DeploymentReport {
    pub name: String,
    pub class: String,
    pub desired: i32,
    pub ready: usize,
    pub updated: i32,
    pub waiting: Option<Waiting>,
    /// The newest revision first.
    pub sets: Vec<SetReport>,
}

#[derive(PartialEq, Serialize)]
pub struct SetReport {
    pub name: String,
    pub class: String,
    pub revision: Option<i64>,
    pub desired: i32,
    pub ready: usize,
    pub waiting: Option<Waiting>,
    pub machines: Vec<MachineReport>,
}

#[derive(PartialEq, Serialize)]
pub struct MachineReport {
    pub name: String,
    pub class: String,
    /// `Creating` while the Machine has none, and `Terminating` from its deletion on.
    pub phase: String,
    pub node: Option<String>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub created: Timestamp,
    pub waiting: Option<Waiting>,
}

/// Objects by the UID of their controller. Parents take theirs out, and the rest have none here.
struct Children<'a, T>(BTreeMap<&'a str, Vec<&'a T>>);

impl<'a, T: Resource> Children<'a, T> {
    fn new(objects: impl Iterator<Item = &'a T>) -> Self {
        let mut by_owner: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in objects {
            by_owner
                .entry(object.meta().controller().map_or("", |owner| &owner.uid))
                .or_default()
                .push(object);
        }
        Self(by_owner)
    }

    fn take(&mut self, parent: &impl Resource) -> Vec<&'a T> {
        self.0.remove(parent.meta().uid.as_str()).unwrap_or_default()
    }

    fn rest(self) -> impl Iterator<Item = &'a T> {
        self.0.into_values().flatten()
    }
}

impl Report {
    pub fn new<'a>(
        namespace: &str,
        deployments: impl Iterator<Item = &'a MachineDeployment>,
        sets: impl Iterator<Item = &'a MachineSet>,
        machines: impl Iterator<Item = &'a Machine>,
    ) -> Self {
        let (mut sets, mut machines) = (Children::new(sets), Children::new(machines));
        let deployments: Vec<_> =
            deployments.map(|it| DeploymentReport::new(it, sets.take(it), &mut machines)).collect();
        let sets: Vec<_> =
            sets.rest().map(|set| SetReport::new(set, &machines.take(set))).collect();
        let machines: Vec<_> = machines.rest().map(MachineReport::new).collect();
        let settled = deployments
            .iter()
            .all(|it| it.waiting.is_none() && it.sets.iter().all(SetReport::is_settled))
            && sets.iter().all(SetReport::is_settled)
            && machines.iter().all(|machine| machine.waiting.is_none());
        Self { namespace: namespace.to_owned(), settled, deployments, sets, machines }
    }
}

impl DeploymentReport {
    fn new(
        deployment: &MachineDeployment,
        sets: Vec<&MachineSet>,
        machines: &mut Children<Machine>,
    ) -> Self {
        let owned: Vec<_> = sets.iter().map(|set| machines.take(*set)).collect();
        let mut sets: Vec<_> =
            sets.iter().zip(&owned).map(|(set, owned)| SetReport::new(set, owned)).collect();
        sets.sort_by_key(|set| std::cmp::Reverse(set.revision));
        Self {
            name: deployment.name().to_owned(),
            class: deployment.spec.template.spec.class.name.clone(),
            desired: deployment.spec.replicas,
            ready: sets.iter().map(|set| set.ready).sum(),
            updated: deployment.status.updated_replicas,
            waiting: outlook::of_deployment(deployment, sets.len(), &owned.concat()),
            sets,
        }
    }
}

impl SetReport {
    fn new(set: &MachineSet, machines: &[&Machine]) -> Self {
        Self {
            name: set.name().to_owned(),
            class: set.spec.template.spec.class.name.clone(),
            revision: set
                .metadata
                .annotation(keys::REVISION)
                .and_then(|number| number.parse().ok()),
            desired: set.spec.replicas,
            ready: machines.iter().filter(|machine| outlook::is_ready(machine)).count(),
            waiting: outlook::of_set(set, machines),
            machines: machines.iter().copied().map(MachineReport::new).collect(),
        }
    }

    fn is_settled(&self) -> bool {
        self.waiting.is_none() && self.machines.iter().all(|machine| machine.waiting.is_none())
    }
}

impl MachineReport {
    pub fn new(machine: &Machine) -> Self {
        let phase = match machine.phase() {
            _ if machine.metadata.is_deleting() => Phase::Terminating.as_str(),
            Phase::Unset => "Creating",
            phase => phase.as_str(),
        };
        Self {
            name: machine.name().to_owned(),
            class: machine.spec.class.name.clone(),
            phase: phase.to_owned(),
            node: machine.node_name().map(str::to_owned),
            provider_id: machine.provider_id().map(str::to_owned),
            created: machine.metadata.created(),
            waiting: outlook::of_machine(machine),
        }
    }
}
