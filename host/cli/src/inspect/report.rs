//! The fleet as a tree. This is also the output of `-o json`, so fields are only ever added.

use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, MachineSet, Phase, Resource, keys};
use rootstock_lifecycle::outlook::{self, MachineMarks, PoolMarks, Scene, Waiting};
use serde::Serialize;

#[derive(PartialEq, Serialize)]
pub struct Report {
    pub namespace: String,
    /// About leases and drivers, which matter more than anything below.
    pub warnings: Vec<String>,
    /// What could not be seen.
    pub gaps: Vec<String>,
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
    /// Machines with its template, drifted or not.
    pub updated: i32,
    /// Those of them that differ from their class.
    pub drifted: i32,
    pub waiting: Option<Waiting>,
    #[serde(flatten)]
    pub marks: PoolMarks,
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
    #[serde(flatten)]
    pub marks: MachineMarks,
}

impl Report {
    /// Of one pool, or of everything.
    pub fn new(scene: Scene, namespace: &str, pool: Option<&str>) -> Self {
        let cache = scene.cache;
        let deployments =
            cache.deployments.iter().filter(|it| pool.is_none_or(|name| it.name() == name));
        let deployments: Vec<_> = deployments.map(|it| DeploymentReport::new(scene, it)).collect();
        let sets =
            cache.sets.iter().filter(|it| pool.is_none() && cache.deployment_of(it).is_none());
        let sets: Vec<_> = sets.map(|set| SetReport::new(scene, set)).collect();
        let machines = cache
            .machines
            .iter()
            .filter(|it| pool.is_none() && cache.set_of(&it.metadata).is_none());
        let machines: Vec<_> = machines.map(|it| MachineReport::new(scene, it)).collect();
        let settled = deployments
            .iter()
            .all(|it| it.waiting.is_none() && it.sets.iter().all(SetReport::is_settled))
            && sets.iter().all(SetReport::is_settled)
            && machines.iter().all(|machine| machine.waiting.is_none());
        let (warnings, gaps) = Default::default();
        Self {
            namespace: namespace.to_owned(),
            warnings,
            gaps,
            settled,
            deployments,
            sets,
            machines,
        }
    }
}

impl DeploymentReport {
    pub fn new(scene: Scene, deployment: &Arc<MachineDeployment>) -> Self {
        let revisions = scene.revisions(deployment);
        let sets: Vec<_> = revisions.iter().rev().map(|it| SetReport::new(scene, it.set)).collect();
        let current = revisions.iter().rev().zip(&sets).filter(|(revision, _)| revision.is_current);
        let machines = current.flat_map(|(_, set)| &set.machines);
        let drifted = machines
            .filter(|it| !it.marks.drift.is_empty() && it.phase != Phase::Terminating.as_str());
        let updated = deployment.status.updated_replicas;
        Self {
            name: deployment.name().to_owned(),
            class: deployment.spec.template.spec.class.name.clone(),
            desired: deployment.spec.replicas,
            ready: sets.iter().map(|set| set.ready).sum(),
            updated,
            drifted: updated.min(drifted.count() as i32),
            waiting: scene.deployment_waits(deployment),
            marks: PoolMarks::of(scene, deployment),
            sets,
        }
    }
}

impl SetReport {
    fn new(scene: Scene, set: &MachineSet) -> Self {
        let machines: Vec<&Machine> =
            scene.cache.machines_owned_by(&set.metadata.uid).map(AsRef::as_ref).collect();
        Self {
            name: set.name().to_owned(),
            class: set.spec.template.spec.class.name.clone(),
            revision: set
                .metadata
                .annotation(keys::REVISION)
                .and_then(|number| number.parse().ok()),
            desired: set.spec.replicas,
            ready: machines.iter().filter(|machine| outlook::is_ready(machine)).count(),
            waiting: outlook::of_set(set, &machines),
            machines: machines.iter().map(|it| MachineReport::new(scene, it)).collect(),
        }
    }

    fn is_settled(&self) -> bool {
        self.waiting.is_none() && self.machines.iter().all(|machine| machine.waiting.is_none())
    }
}

impl MachineReport {
    pub fn new(scene: Scene, machine: &Machine) -> Self {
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
            waiting: scene.machine_waits(machine),
            marks: MachineMarks::of(scene, machine),
        }
    }
}
