//! A Machine's part in an in-place update. The state is the reason of a Node condition.

use rootstock_api::{Node, OperationType, Phase, duration, keys};

use crate::Cause;
use crate::gate::DrainLimit;
use crate::machine::{Draft, Drains, Goal, KnownVm, StageResult, Terms, View};
use crate::node_edit::{self, Condition};
use crate::wait::text::DeletionStep;

const CONDITION: &str = keys::IN_PLACE_UPDATE;
const CANDIDATE: &str = keys::UPDATE_CANDIDATE;
const SELECTED: &str = keys::UPDATE_SELECTED;
const DRAINED: &str = "DrainSuccessful";
const READY: &str = "ReadyForUpdate";
const SUCCEEDED: &str = keys::UPDATE_SUCCEEDED;
const FAILED: &str = "UpdateFailed";

pub fn advance(view: &View, vm: &mut KnownVm, drains: &mut Drains, draft: &mut Draft) {
    if *view.phase() == Phase::Failed || view.meta().annotations.contains_key(keys::SET_ASIDE) {
        return;
    }
    let state = view
        .node
        .and_then(|node| node.condition(CONDITION))
        .map_or("", |condition| &condition.reason);
    let is_candidate = |node: &&Node| node.metadata.labels.contains_key(keys::CANDIDATE_FOR_UPDATE);
    let candidate = view.node.filter(is_candidate);
    if let Some(node) = candidate {
        follow_labels(view, node, state, vm, drains, draft);
    }
    follow_condition(view, state, candidate.is_some(), draft);
}

/// The Node looks healthy, but is cordoned for an update that has not succeeded.
pub fn is_unfinished(view: &View) -> bool {
    let state = view.node.and_then(|node| node.condition(CONDITION));
    view.machine.status.last_operation.kind == OperationType::InPlaceUpdate
        && state.is_some_and(|state| state.reason != SUCCEEDED)
}

fn failure_reason<'a>(view: &View<'a>) -> &'a str {
    view.node
        .and_then(|node| node.metadata.annotation(keys::UPDATE_FAILED_REASON))
        .unwrap_or_default()
}

fn follow_labels(
    view: &View,
    node: &Node,
    state: &str,
    vm: &mut KnownVm,
    drains: &mut Drains,
    draft: &mut Draft,
) {
    let is_selected = node.metadata.labels.contains_key(keys::SELECTED_FOR_UPDATE);
    let is_updating = *view.phase() == Phase::InPlaceUpdating;
    let (reason, message) = match (node.metadata.label(keys::UPDATE_RESULT), state) {
        (Some("successful"), _) => (SUCCEEDED, "Node in-place update successful".to_owned()),
        (Some("failed"), _) => {
            (FAILED, format!("Node in-place update failed: {}", failure_reason(view)))
        }
        (_, "" | SUCCEEDED) => (CANDIDATE, "Node is a candidate for in-place update".to_owned()),
        (_, CANDIDATE) if is_selected => {
            (SELECTED, "Node is selected for in-place update".to_owned())
        }
        (_, SELECTED) if !is_selected => {
            (CANDIDATE, "Node is a candidate for in-place update".to_owned())
        }
        (_, SELECTED) => match drain(view, node, vm, drains, draft) {
            StageResult::Done => (DRAINED, "Node draining successful".to_owned()),
            _ => return,
        },
        (_, DRAINED) if is_updating => (READY, "Node is ready for in-place update".to_owned()),
        _ => return,
    };
    let condition = Condition { kind: CONDITION, holds: true, reason, message: &message };
    draft.plan.write(node_edit::set_condition(node, &condition, view.facts.now), &message);
}

fn drain(
    view: &View,
    node: &Node,
    vm: &mut KnownVm,
    drains: &mut Drains,
    draft: &mut Draft,
) -> StageResult {
    let selected_at =
        node.condition(CONDITION).and_then(|condition| condition.last_transition_time);
    let forced =
        (view.meta().label(keys::FORCE_DRAIN) == Some("True")).then_some(DrainLimit::Ordered);
    let terms = Terms { began: selected_at.unwrap_or(view.facts.now), forced, goal: Goal::Update };
    let result = drains.advance_for_machine(view, node, terms, vm, draft);
    let description = match &result {
        StageResult::Done | StageResult::Busy => return result,
        StageResult::Waiting(wait) => wait.to_string(),
        StageResult::Failing(fault) => DeletionStep::Drain.after(&fault.text),
    };
    if *view.phase() == Phase::Running {
        draft.show_progress(OperationType::DrainNode, description);
    }
    result
}

fn follow_condition(view: &View, state: &str, is_candidate: bool, draft: &mut Draft) {
    let (name, timeout, kind) = (view.name(), view.limits.in_place, OperationType::InPlaceUpdate);
    let failure = match (view.phase(), state) {
        (Phase::Running | Phase::Unknown, DRAINED) if is_candidate => {
            let wait = Cause::InPlaceUpdate { machine: name.to_owned() };
            draft.set_phase(Phase::InPlaceUpdating);
            return draft.show_progress(kind, wait.until(view.facts.now + timeout).to_string());
        }
        (Phase::InPlaceUpdating | Phase::InPlaceUpdateFailed, SUCCEEDED) => {
            draft.set_phase(Phase::InPlaceUpdateSuccessful);
            let text = format!("Machine {name} successfully updated dependencies");
            return draft.show_success(kind, text);
        }
        (Phase::InPlaceUpdating, FAILED) => {
            format!("update dependencies: {}", failure_reason(view))
        }
        (Phase::InPlaceUpdating, _)
            if !view.is_held()
                && !draft.defer_until(view.less_holds(view.phase_since()) + timeout)
                && !draft.awaits_node()
                && !view.facts.cache.is_stale() =>
        {
            format!("in-place update in {} minutes.", duration::format(timeout))
        }
        _ => return,
    };
    draft.set_phase(Phase::InPlaceUpdateFailed);
    draft.show_fault(kind, format!("Machine {name} failed to {failure}").into());
}
