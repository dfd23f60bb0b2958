//! What an object that is not settled waits for, as far as the objects tell.

use jiff::SignedDuration;
use rootstock_api::{
    DeploymentCondition, Machine, MachineDeployment, MachineSet, Meta, OperationState, Phase,
    StrategyType, keys,
};
use serde::Serialize;

use super::scene::Scene;
use crate::Settings;
use crate::fleet::{check_deployment, check_set};
use crate::policy::replacement::{Ground, deadline, request};
use crate::wait::Wait;
use crate::wait::text::{self, count};

const NOT_OBSERVED: &str = "Waiting for the controller to take up the latest change";

#[derive(Clone, PartialEq, Serialize)]
pub struct Waiting {
    #[serde(flatten)]
    pub wait: Wait,
    /// Something has gone wrong, and may need a person.
    pub trouble: bool,
}

fn normal(text: impl Into<String>) -> Waiting {
    Waiting { wait: text::read(text.into()), trouble: false }
}

fn trouble(text: impl Into<String>) -> Waiting {
    Waiting { trouble: true, ..normal(text) }
}

impl Scene<'_> {
    pub fn machine_waits(self, machine: &Machine) -> Option<Waiting> {
        as_stored(machine).or_else(|| {
            let (meta, ground) = (&machine.metadata, self.ground(machine)?);
            let why = match request(meta).filter(|_| ground <= Ground::Request) {
                Some(reason) => reason.to_owned(),
                None => ground.to_string(),
            };
            let by = deadline(meta).map(|time| format!("; its VM has until {time}"));
            Some(normal(format!("To be replaced ({why}){}", by.unwrap_or_default())))
        })
    }

    pub fn deployment_waits(self, deployment: &MachineDeployment) -> Option<Waiting> {
        let MachineDeployment { metadata, spec, status } = deployment;
        let fault = status.conditions.iter().find(|it| is_fault(&it.kind, &it.status));
        let replacing = status.conditions.iter().find(|it| it.kind == keys::REPLACING);
        if metadata.is_deleting() {
            Some(being_deleted(metadata, self.cache.sets_owned_by(&metadata.uid).count(), "set"))
        } else if let Err(problem) = check_deployment(deployment, &Settings::default()) {
            Some(trouble(format!("Invalid, and left alone: {problem}")))
        } else if status.observed_generation < metadata.generation {
            // A fault may be that of the generation before.
            let refusal = fault.filter(|it| it.reason != "ProgressDeadlineExceeded");
            Some(refusal.map_or_else(|| normal(NOT_OBSERVED), shown))
        } else if spec.paused && fault.is_none() {
            Some(normal("Paused: no rollout goes on while spec.paused is set"))
        } else {
            (fault.map(shown).or_else(|| for_rollout(deployment)))
                .or_else(|| replacing.map(|condition| normal(&condition.message)))
                .or_else(|| for_machines(spec.replicas, &self.machines_of(deployment)))
        }
    }
}

fn shown(fault: &DeploymentCondition) -> Waiting {
    trouble(format!("{}: {}", fault.reason, fault.message))
}

fn as_stored(machine: &Machine) -> Option<Waiting> {
    let operation = &machine.status.last_operation;
    let is_deleting = machine.metadata.is_deleting();
    let has_failed = operation.state == OperationState::Failed;
    let description = &operation.description;
    Some(match machine.phase() {
        phase if is_deleting && *phase != Phase::Terminating => {
            normal("Waiting for the controller to begin the deletion")
        }
        _ if is_deleting && !machine.metadata.has_finalizer(keys::FINALIZER) => {
            normal(waiting_for_finalizers(&machine.metadata))
        }
        Phase::Running | Phase::Available
            if !has_failed && operation.state != OperationState::Processing =>
        {
            return None;
        }
        _ if description.is_empty() => normal("Waiting for the controller to launch its VM"),
        Phase::Failed | Phase::Unknown => trouble(description),
        _ => Waiting { trouble: has_failed, ..normal(description) },
    })
}

pub fn of_set(set: &MachineSet, machines: &[&Machine]) -> Option<Waiting> {
    let MachineSet { metadata, spec, status } = set;
    let fault = status.conditions.iter().find(|it| is_fault(&it.kind, &it.status));
    if metadata.is_deleting() {
        Some(being_deleted(metadata, machines.len(), "Machine"))
    } else if let Err(problem) = check_set(set) {
        Some(trouble(format!("Invalid, and left alone: {problem}")))
    } else if let Some(fault) = fault {
        Some(trouble(format!("{}: {}", fault.reason, fault.message)))
    } else if !status.last_operation.description.is_empty() {
        Some(trouble(&status.last_operation.description))
    } else if status.observed_generation < metadata.generation {
        Some(normal(NOT_OBSERVED))
    } else {
        for_machines(spec.replicas, machines)
    }
}

fn is_fault(condition: &str, status: &str) -> bool {
    matches!(
        (condition, status),
        (keys::REPLICA_FAILURE | keys::FROZEN | keys::WIDE_OUTAGE, "True")
            | ("Progressing", "False")
    )
}

fn being_deleted(meta: &Meta, children: usize, noun: &str) -> Waiting {
    match children {
        0 => normal(waiting_for_finalizers(meta)),
        _ => normal(format!("Being deleted: waiting for {} to go", count(children, noun))),
    }
}

fn waiting_for_finalizers(meta: &Meta) -> String {
    format!("Being deleted: waiting for the finalizers {}", meta.finalizers.join(", "))
}

fn for_rollout(deployment: &MachineDeployment) -> Option<Waiting> {
    let MachineDeployment { spec, status, .. } = deployment;
    let old = usize::try_from(status.replicas.saturating_sub(status.updated_replicas))
        .ok()
        .filter(|old| *old > 0)?;
    let step = match (&spec.strategy.kind, &spec.strategy.in_place_update) {
        (StrategyType::InPlaceUpdate, Some(block))
            if block.orchestration_type.as_str() == "Manual" =>
        {
            format!("be updated; label their Nodes {}=true", keys::SELECTED_FOR_UPDATE)
        }
        (StrategyType::InPlaceUpdate, _) => "be updated in place".to_owned(),
        _ => "be replaced".to_owned(),
    };
    let progressing = status.conditions.iter().find(|condition| condition.kind == "Progressing");
    if let Some(standstill) = progressing.filter(|it| it.reason == keys::ROLLOUT_WAITING) {
        return Some(normal(&standstill.message));
    }
    let since = progressing.and_then(|condition| condition.last_update_time);
    let deadline = since.zip(spec.progress_deadline_seconds).and_then(|(since, seconds)| {
        since.checked_add(SignedDuration::from_secs(seconds.into())).ok()
    });
    let until =
        deadline.map(|time| format!("; it has until {time} to make progress")).unwrap_or_default();
    Some(normal(format!("Rolling out: waiting for {} to {step}{until}", count(old, "old Machine"))))
}

fn for_machines(wanted: i32, machines: &[&Machine]) -> Option<Waiting> {
    let wanted = usize::try_from(wanted).unwrap_or(0);
    let present = machines.iter().filter(|machine| !machine.metadata.is_deleting()).count();
    let ready = machines.iter().filter(|machine| is_ready(machine)).count();
    let shortfalls = [
        (wanted.saturating_sub(present), "be created"),
        (present.min(wanted).saturating_sub(ready), "be ready"),
        (machines.len() - present.min(wanted), "go"),
    ];
    let parts = shortfalls.iter().filter(|(machines, _)| *machines > 0);
    let parts: Vec<_> = parts
        .map(|(machines, goal)| format!("{} to {goal}", count(*machines, "Machine")))
        .collect();
    (!parts.is_empty()).then(|| normal(format!("Waiting for {}", parts.join(" and "))))
}

pub fn is_ready(machine: &Machine) -> bool {
    matches!(machine.phase(), Phase::Running | Phase::Available) && !machine.metadata.is_deleting()
}
