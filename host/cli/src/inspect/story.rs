//! A Machine's or a pool's history and the evidence for where it is. This is also the output of
//! `-o json`, so fields are only ever added.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Event;
use rootstock_api::{
    Machine, MachineClass, MachineDeployment, MachineSet, NodeCondition, Phase, Resource, keys,
};
use rootstock_lifecycle::outlook::{Scene, plain};
use serde::Serialize;

use super::history::{Entry, history};
use super::report::{DeploymentReport, MachineReport};

/// A busy pool has an Event for each step of each Machine.
const LATEST_OF_A_POOL: usize = 30;

/// What the control cluster holds about a Machine.
pub struct Dossier {
    pub machine: Machine,
    pub set: Option<MachineSet>,
    pub class: Option<MachineClass>,
    /// About the Machine, and those about its set that name it.
    pub events: Vec<Event>,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
}

#[derive(Serialize)]
pub struct Story {
    #[serde(flatten)]
    pub machine: MachineReport,
    pub set: Option<String>,
    pub deployment: Option<String>,
    /// Oldest first.
    pub history: Vec<Entry>,
    pub evidence: Vec<String>,
    pub next: String,
}

#[derive(Serialize)]
pub struct PoolStory {
    #[serde(flatten)]
    pub pool: DeploymentReport,
    /// Oldest first.
    pub history: Vec<Entry>,
    pub evidence: Vec<String>,
    pub next: String,
}

impl Story {
    pub fn new(scene: Scene, dossier: &Dossier) -> Self {
        let Dossier { machine, set, .. } = dossier;
        let deployment = set.as_ref().and_then(|set| set.metadata.controller());
        let report = MachineReport::new(scene, machine);
        Self {
            set: set.as_ref().map(|set| set.name().to_owned()),
            deployment: deployment.map(|owner| owner.name.clone()),
            history: life(dossier),
            evidence: [evidence(dossier), report.marks.lines()].concat(),
            next: scene.next_for_machine(machine, set.as_ref()),
            machine: report,
        }
    }
}

impl PoolStory {
    pub fn new(
        scene: Scene,
        deployment: &Arc<MachineDeployment>,
        events: &[Event],
        gaps: Vec<String>,
    ) -> Self {
        let pool = DeploymentReport::new(scene, deployment);
        let conditions = deployment.status.conditions.iter();
        let conditions =
            conditions.map(|it| format!("{}={}: {}", it.kind, it.status, plain(&it.message)));
        let mut history = history(events, []);
        history.drain(..history.len().saturating_sub(LATEST_OF_A_POOL));
        let evidence = pool.marks.lines().into_iter().chain(conditions).chain(gaps).collect();
        Self { pool, history, evidence, next: scene.next_for_pool(deployment) }
    }
}

fn life(Dossier { machine, events, .. }: &Dossier) -> Vec<Entry> {
    let (meta, current) = (&machine.metadata, &machine.status.current_status);
    let operation = &machine.status.last_operation;
    let is_told = events.iter().any(|event| event.message.as_ref() == Some(&operation.description));
    let marked = meta.annotation(keys::MARKED_FOR_DELETION).and_then(|time| time.parse().ok());
    let milestones = [
        (marked, "The autoscaler asked for its removal".to_owned()),
        (meta.deletion_timestamp, "Its deletion was requested".to_owned()),
        (
            current.last_update_time.filter(|_| current.phase != Phase::Unset),
            format!("Became {}", current.phase),
        ),
        (operation.last_update_time.filter(|_| !is_told), plain(&operation.description)),
    ];
    let milestones = milestones
        .into_iter()
        .filter_map(|(time, text)| Some(Entry { time: time?, warning: false, text }));
    let mut history = history(events, milestones);
    history.insert(0, Entry { time: meta.created(), warning: false, text: "Created".to_owned() });
    history
}

fn evidence(Dossier { machine, class, gaps, .. }: &Dossier) -> Vec<String> {
    let (meta, status) = (&machine.metadata, &machine.status);
    let operation = &status.last_operation;
    let class_name = &machine.spec.class.name;
    let facts = [
        meta.defect.as_ref().map(|defect| format!("A field is malformed: {defect}")),
        match class {
            Some(class) => {
                Some(format!("Class {class_name} uses the driver for {:?}", class.provider))
            }
            None => gaps.is_empty().then(|| format!("Class {class_name:?} does not exist")),
        },
        Some(match machine.provider_id() {
            Some(id) => format!("The cloud has accepted the launch of {id}"),
            None => "No VM is recorded".to_owned(),
        }),
        (!operation.kind.as_str().is_empty()).then(|| {
            let code = Some(&operation.error_code).filter(|code| !code.is_empty());
            let code = code.map(|code| format!(" with {code}")).unwrap_or_default();
            format!("The last operation is {}: {}{code}", operation.kind, operation.state)
        }),
        status.conditions.is_empty().then(|| "No Node has reported for it".to_owned()),
        meta.annotation(keys::PRIORITY).filter(|priority| *priority != "3").map(|priority| {
            format!("Its priority is {priority}; in a shrink, the lowest goes first")
        }),
        meta.label(keys::FORCE_DELETION)
            .map(|value| format!("It has the label force-deletion={value}")),
    ];
    let conditions =
        status.conditions.iter().filter(|it| it.kind == "Ready" || it.status != "False");
    facts
        .into_iter()
        .flatten()
        .chain(conditions.map(describe))
        .chain(gaps.iter().cloned())
        .collect()
}

fn describe(condition: &NodeCondition) -> String {
    let NodeCondition { kind, status, reason, message, last_transition_time, .. } = condition;
    let since = last_transition_time.map(|time| format!(" since {time}")).unwrap_or_default();
    let why: String =
        [reason, message].iter().filter(|it| !it.is_empty()).map(|it| format!(": {it}")).collect();
    format!("Its Node last reported {kind}={status}{since}{why}")
}
