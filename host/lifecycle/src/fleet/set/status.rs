//! A set's status.

use jiff::Timestamp;
use rootstock_api::{
    LastOperation, MachineSetStatus, OperationState, OperationType, SetCondition, keys,
    whole_seconds,
};

use crate::Plan;
use crate::fleet::memory::SetMemory;
use crate::fleet::preservation;
use crate::fleet::replicas::{self, ReplicaCounts};
use crate::fleet::set_view::SetView;

/// What a pass has found that the Machines do not show.
#[derive(Default)]
pub struct Notes {
    pub frozen: Option<String>,
    pub waiting: Option<String>,
}

pub fn publish(known: &mut SetMemory, view: &SetView, notes: Notes, plan: &mut Plan) {
    let facts = view.facts;
    let (meta, old) = (&view.set.metadata, &view.set.status);
    let now = whole_seconds(facts.now);
    let mut new = counted(view);
    let refusal = known.refusal.clone().map(|refusal| (refusal.reason, refusal.message));
    let frozen = notes.frozen.map(|message| ("OverShootingReplicaCount".to_owned(), message));
    set_condition(&mut new.conditions, keys::REPLICA_FAILURE, refusal, now);
    set_condition(&mut new.conditions, keys::FROZEN, frozen, now);
    if let Some(description) = notes.waiting {
        new.last_operation.kind = OperationType::Create;
        new.last_operation.state = OperationState::Processing;
        new.last_operation.description = description;
    }

    let wanted = view.set.spec.replicas;
    let settled =
        new.replicas == wanted && new.available_replicas + new.preserved_failed_replicas == wanted;
    let urgent = new.conditions != old.conditions || (settled && plan.steps().is_empty());
    if !known.parent.status_is_due(new != *old, urgent, facts.now, plan) {
        return;
    }
    let waiting = &new.last_operation.description;
    if !waiting.is_empty() && *waiting != old.last_operation.description {
        plan.warn(known.parent.target.clone(), "ReplacementBackOff", waiting);
    }
    new.last_operation.last_update_time = Some(now);
    known.parent.write_status(meta, old, &new, plan);
}

fn counted(view: &SetView) -> MachineSetStatus {
    let set = view.set;
    let counts = ReplicaCounts::of([view]);
    let auto_preserved =
        view.count_irregular(|member| preservation::is_auto_preserved(&member.machine));
    MachineSetStatus {
        replicas: counts.replicas,
        fully_labeled_replicas: replicas::narrow(view.census.counts().fully_labeled),
        ready_replicas: counts.ready,
        available_replicas: counts.available,
        preserved_failed_replicas: counts.preserved_failed,
        auto_preserve_failed_machine_count: replicas::narrow(auto_preserved),
        observed_generation: set.metadata.generation,
        conditions: set.status.conditions.clone(),
        last_operation: LastOperation {
            last_update_time: set.status.last_operation.last_update_time,
            ..LastOperation::default()
        },
        failed_machines: replicas::failed_machines([view]),
    }
}

/// A set's conditions are true or absent.
fn set_condition(
    conditions: &mut Vec<SetCondition>,
    kind: &str,
    reason_and_message: Option<(String, String)>,
    now: Timestamp,
) {
    let Some((reason, message)) = reason_and_message else {
        return conditions.retain(|condition| condition.kind != kind);
    };
    let old = conditions
        .iter()
        .find(|condition| condition.kind == kind && condition.status == keys::TRUE);
    if old.is_some_and(|old| old.reason == reason) {
        return;
    }
    let last_transition_time = old.map_or(Some(now), |old| old.last_transition_time);
    conditions.retain(|condition| condition.kind != kind);
    let (kind, status) = (kind.to_owned(), keys::TRUE.to_owned());
    conditions.push(SetCondition { kind, status, reason, message, last_transition_time });
}
