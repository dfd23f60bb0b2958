//! Whether a Machine runs, is in doubt or has failed.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{
    Node, NodeCondition, OperationState, OperationType, Phase, duration, keys, whole_seconds,
};
use serde_json::json;

use super::pass::Pass;
use super::witness::{self, Verdict};
use super::{creation, in_place, token};
use crate::object::Kind;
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

pub(super) fn judge(pass: &mut Pass) {
    // A joining Node is about to change, and one status write can then cover both steps.
    if *pass.machine.phase() == Phase::Pending && pass.writes_to(Kind::Node) && !pass.after_failure
    {
        return;
    }
    copy_conditions(pass);
    if pass.status.current_status.phase != *pass.machine.phase() {
        return;
    }
    let is_healthy = pass.node.is_some_and(|node| ailments(pass, node).is_empty());
    match pass.machine.phase() {
        Phase::Pending => await_join(pass, is_healthy),
        Phase::Running if !is_healthy => doubt(pass),
        Phase::Failed if is_healthy => recover(pass),
        Phase::Unknown | Phase::Available | Phase::InPlaceUpdateSuccessful if is_healthy => {
            run(pass)
        }
        Phase::InPlaceUpdateSuccessful => doubt(pass),
        Phase::Unknown | Phase::InPlaceUpdateFailed => await_recovery(pass),
        Phase::InPlaceUpdating => _ = fail_if_vm_is_gone(pass),
        _ => {}
    }
    if pass.status.current_status.phase != Phase::Failed {
        witness::ask_if_silent(pass);
    }
}

/// Heartbeats and messages alone cause no write.
fn copy_conditions(pass: &mut Pass) {
    let Some(node) = pass.node else { return };
    let same = |new: &NodeCondition, old: &NodeCondition| {
        new.kind == old.kind
            && new.status == old.status
            && (new.kind != in_place::CONDITION || new.reason == old.reason)
    };
    let (new, old) = (&node.status.conditions, &mut pass.status.conditions);
    if new.len() != old.len() || !new.iter().all(|new| old.iter().any(|old| same(new, old))) {
        old.clone_from(new);
    }
}

fn ailments(pass: &Pass, node: &Node) -> Vec<String> {
    if node.status.conditions.is_empty() {
        return vec!["none reported".to_owned()];
    }
    let is_ill = |condition: &&NodeCondition| match condition.kind.as_str() {
        "Ready" => condition.status != "True",
        kind => {
            condition.status != "False"
                && pass.limits.node_conditions.split(',').any(|each| each == kind)
        }
    };
    let ill = node.status.conditions.iter().filter(is_ill);
    ill.map(|condition| format!("{}={}", condition.kind, condition.status)).collect()
}

fn describe_conditions(pass: &Pass) -> String {
    pass.node.map_or("no Node".to_owned(), |node| ailments(pass, node).join(", "))
}

fn holding_taint(node: &Node) -> Option<&str> {
    let holds = |key: &str, effect: &str| {
        key == keys::STARTUP_TAINT
            || (key == keys::CRITICAL_COMPONENTS_TAINT && effect == "NoSchedule")
    };
    node.spec.taints.iter().find(|taint| holds(&taint.key, &taint.effect)).map(|taint| &*taint.key)
}

fn await_join(pass: &mut Pass, is_healthy: bool) {
    // Upstream can reach Pending with initialization skipped.
    let is_initialized = pass.is_marked() || creation::is_initialized(pass);
    if is_initialized && is_healthy && pass.node.and_then(holding_taint).is_none() {
        return run(pass);
    }
    if fail_if_vm_is_gone(pass) || fail_if_never_joined(pass) || !is_initialized {
        return;
    }
    if pass.is_restored()
        && !is_healthy
        && !pass.node.is_some_and(|node| node.has_taint(keys::STARTUP_TAINT))
    {
        doubt(pass);
    } else {
        show_wait_to_join(pass);
    }
}

pub(super) fn show_wait_to_join(pass: &mut Pass) {
    let cause = match pass.node.map(|node| (ailments(pass, node), holding_taint(node))) {
        None => "waiting for its Node to join".to_owned(),
        Some((ailments, _)) if !ailments.is_empty() => {
            format!("waiting for its Node to be healthy ({})", ailments.join(", "))
        }
        Some((_, Some(taint))) => format!("waiting for its Node to lose the taint {taint}"),
        Some(_) => "its Node has joined".to_owned(),
    };
    let until = if pass.is_restored() {
        String::new()
    } else {
        format!(", until {}", whole_seconds(creation_deadline(pass)))
    };
    pass.set_operation(
        OperationType::Create,
        OperationState::Processing,
        format!("{}: {cause}{until}", creation::CREATING),
    );
}

/// A Machine that failed during creation may never have been initialized.
fn recover(pass: &mut Pass) {
    let failed_in_creation = pass.machine.status.last_operation.kind == OperationType::Create;
    let is_fit = !failed_in_creation
        || (pass.machine.provider_id().is_some()
            && creation::is_initialized(pass)
            && pass.node.and_then(holding_taint).is_none());
    if is_fit {
        run(pass);
    }
}

fn run(pass: &mut Pass) {
    let (name, operation) = (pass.name(), &pass.machine.status.last_operation);
    let is_first = *pass.machine.phase() == Phase::Pending
        || (operation.kind == OperationType::Create
            && operation.state != OperationState::Successful);
    if !is_first {
        pass.set_phase(Phase::Running);
        let description = format!("Machine {name} successfully re-joined the cluster");
        return pass.set_operation(
            OperationType::HealthCheck,
            OperationState::Successful,
            description,
        );
    }
    let created = pass.machine.metadata.created();
    let stored = pass.machine.metadata.annotation(keys::JOIN_DURATION);
    let took = stored.map_or_else(
        || duration::format(Duration::from_secs(pass.since(created).as_secs())),
        str::to_owned,
    );
    let is_token_gone = pass.is_restored() || token::remove(pass);
    if stored.is_none() && !pass.is_restored() && !pass.after_failure {
        return pass.patch_machine(
            json!({"metadata": {"annotations": {keys::JOIN_DURATION: took}}}),
            "its Node has joined",
        );
    }
    if !is_token_gone {
        return;
    }
    pass.set_phase(Phase::Running);
    let description = format!("Machine {name} successfully joined the cluster in {took}");
    pass.set_operation(OperationType::Create, OperationState::Successful, description);
    if !pass.is_restored() {
        pass.report_stage(Stage::Join, created);
        let deaths = pool(pass).and_then(|pool| pass.memory.repairs.deaths.get_mut(pool));
        let death = deaths.and_then(|deaths| deaths.pop_front_if(|death| *death <= created));
        if let Some(death) = death.filter(|death| pass.since(*death) < REPLACEMENT_TRACKED_FOR) {
            pass.report_stage(Stage::Replace, death);
        }
    }
}

fn pool<'a>(pass: &Pass<'a>) -> Option<&'a str> {
    pass.machine.metadata.label(keys::POOL_LABEL)
}

fn doubt(pass: &mut Pass) {
    pass.set_phase(Phase::Unknown);
    let until = pass.limits.health.map(|timeout| pass.facts.now + timeout);
    show_doubt(pass, until.map(waiting_until).unwrap_or_default());
}

fn waiting_until(deadline: Timestamp) -> String {
    format!(". Waiting for it to recover, until {}", whole_seconds(deadline))
}

fn show_doubt(pass: &mut Pass, outlook: String) {
    let unhealthy =
        format!("Machine {} is unhealthy - changing MachinePhase to Unknown", pass.name());
    let description = match pass.node {
        Some(_) => format!("{unhealthy}. Node conditions: {}{outlook}", describe_conditions(pass)),
        None => format!("Node object went missing. {unhealthy}{outlook}"),
    };
    pass.set_operation(OperationType::HealthCheck, OperationState::Processing, description);
}

fn await_recovery(pass: &mut Pass) {
    if fail_if_vm_is_gone(pass) {
        return;
    }
    // The kubelet could not have reported while the API server was down.
    let since = pass.phase_since().max(whole_seconds(pass.memory.outage.thawed_at));
    pass.status.current_status.last_update_time = Some(since);
    let deadline = pass.limits.health.map(|timeout| since + timeout);
    let is_overdue = deadline.is_some_and(|deadline| is_past(pass, deadline));
    if is_overdue && may_repair(pass) {
        let timeout = duration::format(pass.limits.health.unwrap_or_default());
        let description = format!(
            "Machine {} health checks failing since last {timeout} minutes. Updating machine phase to Failed. Node Conditions: {}",
            pass.name(),
            describe_conditions(pass)
        );
        return fail(pass, description);
    }
    if *pass.machine.phase() == Phase::Unknown {
        let outlook = if is_overdue || witness::verdict(pass).is_some() {
            ". Waiting for its turn: a pool replaces one Machine at a time".to_owned()
        } else {
            deadline.map(waiting_until).unwrap_or_default()
        };
        show_doubt(pass, outlook);
    }
}

/// Whether a deadline may be acted on: never on a stale view, nor straight after a gap in it.
fn is_past(pass: &mut Pass, deadline: Timestamp) -> bool {
    let resumed = pass.facts.took_over.max(pass.memory.outage.thawed_at);
    let deadline = if deadline < resumed { resumed + SECOND_CHANCE } else { deadline };
    pass.reached(deadline) && !pass.facts.cache.is_stale()
}

/// Meltdown protection: a pool replaces one Machine at a time, in case the fault is not theirs.
fn may_repair(pass: &mut Pass) -> bool {
    let Some(pool) = pool(pass) else { return true };
    let claims = &mut pass.memory.repairs.claims;
    let others_are_settled = pass
        .facts
        .cache
        .unsettled_machines(pool)
        .all(|other| other.metadata.uid == pass.machine.metadata.uid);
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
fn fail(pass: &mut Pass, description: String) {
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

fn creation_deadline(pass: &Pass) -> Timestamp {
    let created = pass.machine.metadata.created();
    pass.record.last_throttled.map_or(created, |throttled| throttled.max(created))
        + pass.limits.creation
}

pub(super) fn fail_if_never_joined(pass: &mut Pass) -> bool {
    let is_due = if pass.is_restored() {
        // No creation timeout; but one that can neither be initialized nor is well must still go.
        let is_ill = pass.node.is_some_and(|node| !ailments(pass, node).is_empty());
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
                (format!("{timed_out} Cloud provider message - {error}"), error.code);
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
