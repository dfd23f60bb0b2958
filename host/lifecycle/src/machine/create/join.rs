//! Waiting for a Machine's Node, and letting the Machine run.

use std::time::Duration;

use rootstock_api::{OperationState, OperationType, Phase, Taint, duration, keys};

use super::timeout;
use crate::machine::certificates::Certificates;
use crate::machine::{Draft, Failures, KnownVm, Shared, StageResult, View};
use crate::wait::JoinObstacle;
use crate::{Cause, Stage, Turn, Wait};

/// A Node that takes longer is late, and its Machine looks for the reason.
const USUAL_JOIN: Duration = Duration::from_mins(3);

pub fn advance(
    view: &View,
    vm: &mut KnownVm,
    Shared { failures, certificates, .. }: &mut Shared,
    is_initialized: bool,
    draft: &mut Draft,
) -> StageResult {
    if is_initialized && view.is_healthy() && holding_taint(view).is_none() {
        run(view, vm, failures, draft);
        return StageResult::Done;
    }
    if failures.fail_if_vm_is_gone(view, vm, draft)
        || timeout::fail_if_due(view, vm, failures, draft)
    {
        return StageResult::Done;
    }
    if !is_initialized {
        return StageResult::Busy;
    }
    let has_served =
        view.is_restored() && !view.node.is_some_and(|node| node.has_taint(keys::STARTUP_TAINT));
    if has_served && !view.is_healthy() {
        draft.doubt();
        return StageResult::Done;
    }
    let mut wait = wait(view, vm);
    if let Some(obstacle) = obstacle(view, vm, certificates, draft) {
        wait.cause = Cause::LateNode(obstacle);
    }
    StageResult::Waiting(wait)
}

/// The rounds in which the cloud is asked about a silent Machine bring it here again.
fn obstacle(
    view: &View,
    vm: &KnownVm,
    certificates: &mut Certificates,
    draft: &mut Draft,
) -> Option<JoinObstacle> {
    let late_from = view.phase_since() + USUAL_JOIN;
    if view.node.is_some() || view.facts.now < late_from {
        return None;
    }
    if let Some(node) = view.facts.cache.unpaired_node(view.machine) {
        return Some(JoinObstacle::Unpaired(node.metadata.name.clone()));
    }
    // The token of a Machine that another controller began has another ID.
    if !view.is_marked() {
        return None;
    }
    certificates.list_if_due(view.facts.now, &mut draft.plan);
    certificates.obstacle(&vm.token.id(view), late_from)
}

pub fn holding_taint<'a>(view: &View<'a>) -> Option<&'a str> {
    let holds = |Taint { key, effect, .. }: &&Taint| {
        key == keys::STARTUP_TAINT
            || (key == keys::CRITICAL_COMPONENTS_TAINT && effect == "NoSchedule")
    };
    view.node?.spec.taints.iter().find(holds).map(|taint| &*taint.key)
}

pub fn wait(view: &View, vm: &KnownVm) -> Wait {
    let deadline = timeout::deadline(view, vm);
    let cause = match (view.ailments(), holding_taint(view)) {
        (None, _) => Cause::NoNode,
        (Some(ailments), _) if !ailments.is_empty() => Cause::UnhealthyNode(ailments),
        (_, Some(taint)) => Cause::Taint(taint.to_owned()),
        _ => Cause::Joined,
    };
    Wait { cause, until: (!view.is_restored() && !view.is_held()).then_some(deadline) }
}

/// Lets a Machine whose Node is healthy run. The first time, its token goes before that.
pub fn run(view: &View, vm: &mut KnownVm, failures: &mut Failures, draft: &mut Draft) {
    let (name, operation) = (view.name(), &view.machine.status.last_operation);
    let is_first = *view.phase() == Phase::Pending
        || (operation.kind == OperationType::Create
            && operation.state != OperationState::Successful);
    if !is_first {
        draft.set_phase(Phase::Running);
        let description = format!("Machine {name} successfully re-joined the cluster");
        return draft.show_success(OperationType::HealthCheck, description);
    }
    let (created, is_restored) = (view.meta().created(), view.is_restored());
    let took = duration::format(Duration::from_secs(view.facts.since(created).as_secs()));
    if !is_restored {
        if vm.remove_token(view, draft) == Turn::Awaited {
            return draft.postpone_conditions();
        }
        draft.report_stage(Stage::Join, created);
        failures.report_replacement(view, draft);
    }
    draft.set_phase(Phase::Running);
    let description = format!("Machine {name} successfully joined the cluster in {took}");
    draft.show_success(OperationType::Create, description);
}
