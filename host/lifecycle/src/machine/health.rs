//! Whether a Machine runs, is in doubt or has failed.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{
    Node, NodeCondition, OperationState, OperationType, Phase, duration, keys, whole_seconds,
};
use serde_json::json;

use super::creation_status::CREATING;
use super::failure::{
    self, creation_deadline, fail, fail_if_never_joined, fail_if_vm_is_gone, is_past, may_repair,
};
use super::pass::Pass;
use super::witness::{self};
use super::{creation, in_place, token};
use crate::object::Kind;
use crate::plan::Stage;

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
    let is_healthy = pass.node.is_some_and(|node| pass.ailments(node).is_empty());
    match pass.machine.phase() {
        Phase::Pending => await_join(pass, is_healthy),
        Phase::Running if !is_healthy => doubt(pass),
        Phase::Failed if is_healthy && !in_place::is_unfinished(pass) => recover(pass),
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

fn describe_conditions(pass: &Pass) -> String {
    pass.node.map_or("no Node".to_owned(), |node| pass.ailments(node).join(", "))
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
    let cause = match pass.node.map(|node| (pass.ailments(node), holding_taint(node))) {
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
        format!("{}: {cause}{until}", CREATING),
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
        failure::report_replacement(pass);
    }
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
