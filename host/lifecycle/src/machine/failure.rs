//! When a Machine is given up: its deadlines, and the limit of one repair at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, OperationState, OperationType, Phase, duration, keys};

use super::creation_status::provider_message;
use super::pass::Pass;
use super::witness::{self, Verdict};
use crate::pairing::is_restored;
use crate::plan::{Report, Stage};

/// After a take-over or an outage, a Machine gets this long to show that it is well after all.
const SECOND_CHANCE: Duration = Duration::from_secs(30);
const REPAIR_RECHECK: Duration = Duration::from_secs(5);
const REPLACEMENT_TRACKED_FOR: Duration = Duration::from_hours(2);

#[derive(Default)]
pub(super) struct Repairs {
    /// The pool of each Machine whose write of `Failed` is in flight.
    claims: BTreeMap<String, String>,
    /// By pool, when the Machines that still lack a successor fell ill.
    deaths: BTreeMap<String, VecDeque<Timestamp>>,
}

impl Repairs {
    pub fn release(&mut self, machine: &str) {
        self.claims.remove(machine);
    }
}

fn pool<'a>(pass: &Pass<'a>) -> Option<&'a str> {
    pass.machine.metadata.label(keys::POOL_LABEL)
}

/// Whether a deadline may be acted on: never on a stale view, nor straight after a gap in it.
pub(super) fn is_past(pass: &mut Pass, deadline: Timestamp) -> bool {
    let resumed = pass.facts.took_over.max(pass.memory.outage.thawed_at);
    let deadline = if deadline < resumed { resumed + SECOND_CHANCE } else { deadline };
    if !pass.reached(deadline) {
        return false;
    }
    let Some(kind) = pass.facts.cache.stale.first() else { return true };
    let message = format!(
        "Its timeout has passed, but nothing fails while the watch on {} is broken",
        kind.plural()
    );
    pass.warn_once("WatchStale", message);
    false
}

/// Meltdown protection: a pool replaces one Machine at a time, in case the fault is not theirs.
pub(super) fn may_repair(pass: &mut Pass) -> bool {
    let Some(pool) = pool(pass) else { return true };
    let claims = &mut pass.memory.repairs.claims;
    let cache = pass.facts.cache;
    // A restored Machine replaces nothing, and has no timeout that would ever settle it.
    let is_exempt = |other: &Machine| {
        let is_restored = cache.node_of(other).is_some_and(|node| is_restored(other, node));
        let is_unadopted = matches!(other.phase(), Phase::Unset | Phase::CrashLoopBackOff);
        other.metadata.uid == pass.machine.metadata.uid
            || (is_restored && is_unadopted && !other.metadata.is_deleting())
    };
    let others_are_settled = cache.unsettled_machines(pool).all(|other| is_exempt(other));
    if others_are_settled && !claims.values().any(|claimed| claimed == pool) {
        claims.insert(pass.machine.metadata.name.clone(), pool.to_owned());
        return true;
    }
    pass.plan.wake_at(pass.facts.now + REPAIR_RECHECK);
    false
}

pub(super) fn fail_if_vm_is_gone(pass: &mut Pass) -> bool {
    let (cause, code) = match witness::verdict(pass) {
        Some(Verdict::Terminal { reason, code }) => (format!("its VM has ended ({reason})"), code),
        Some(Verdict::Absent) if may_repair(pass) => {
            ("the cloud no longer shows its VM".to_owned(), None)
        }
        _ => return false,
    };
    let description = format!("Machine {} failed: its kubelet is silent and {cause}", pass.name());
    if pass.is_being_created() || *pass.machine.phase() == Phase::Pending {
        pass.set_phase(Phase::Failed);
        pass.set_operation_with_code(
            OperationType::Create,
            OperationState::Failed,
            description,
            code,
        );
        pass.plan.reports.push(Report::FailedToJoin(pass.place()));
    } else {
        fail(pass, description);
    }
    true
}

/// Fails a Machine that had joined.
pub(super) fn fail(pass: &mut Pass, description: String) {
    let kind = match pass.machine.phase() {
        Phase::InPlaceUpdating | Phase::InPlaceUpdateFailed => OperationType::InPlaceUpdate,
        _ => OperationType::HealthCheck,
    };
    pass.set_phase(Phase::Failed);
    pass.set_operation(kind, OperationState::Failed, description);
    if let Some(pool) = pool(pass) {
        let (since, oldest) = (pass.phase_since(), pass.facts.now - REPLACEMENT_TRACKED_FOR);
        let deaths = &mut pass.memory.repairs.deaths;
        deaths.retain(|_, times| times.back().is_some_and(|last| *last > oldest));
        deaths.entry(pool.to_owned()).or_default().push_back(since);
    }
}

pub(super) fn creation_deadline(pass: &Pass) -> Timestamp {
    let created = pass.machine.metadata.created();
    let stored =
        pass.machine.metadata.annotation(keys::THROTTLED_AT).and_then(|time| time.parse().ok());
    let throttled = pass.record.last_throttled.or(stored.filter(|time| *time <= pass.facts.now));
    throttled.map_or(created, |throttled| throttled.max(created)) + pass.limits.creation
}

pub(super) fn fail_if_never_joined(pass: &mut Pass) -> bool {
    let is_due = if pass.is_restored() {
        // No creation timeout; but one that can neither be initialized nor is well must still go.
        let is_ill = pass.node.is_some_and(|node| !pass.ailments(node).is_empty());
        let ill_since = pass.node.and_then(|node| node.condition("Ready")?.last_transition_time);
        let since = ill_since.unwrap_or_default().max(pass.machine.metadata.created());
        is_ill
            && pass.limits.health.is_some_and(|timeout| is_past(pass, since + timeout))
            && may_repair(pass)
    } else {
        is_past(pass, creation_deadline(pass))
    };
    if !is_due {
        return false;
    }
    pass.set_phase(Phase::Failed);
    let timeout = duration::format(pass.limits.creation);
    let timed_out =
        format!("Machine {} failed to join the cluster in {timeout} minutes.", pass.name());
    let stored = &pass.machine.status.last_operation;
    match pass.record.retry.last_error() {
        // The autoscaler and Gardener read the provider's code and message from it.
        _ if stored.state == OperationState::Failed => {
            pass.status.last_operation.description = format!("{timed_out} {}", stored.description);
        }
        Some(error) => {
            let (description, code) =
                (format!("{timed_out} {}", provider_message(error)), error.code);
            pass.set_operation_with_code(
                OperationType::Create,
                OperationState::Failed,
                description,
                Some(code),
            );
        }
        None => pass.set_operation(OperationType::Create, OperationState::Failed, timed_out),
    }
    pass.plan.reports.push(Report::FailedToJoin(pass.place()));
    true
}

/// Takes a Machine that has just joined for the successor of its pool's oldest loss.
pub(super) fn report_replacement(pass: &mut Pass) {
    let created = pass.machine.metadata.created();
    let deaths = pool(pass).and_then(|pool| pass.memory.repairs.deaths.get_mut(pool));
    let death = deaths.and_then(|deaths| deaths.pop_front_if(|death| *death <= created));
    if let Some(death) = death.filter(|death| pass.since(*death) < REPLACEMENT_TRACKED_FOR) {
        pass.report_stage(Stage::Replace, death);
    }
}
