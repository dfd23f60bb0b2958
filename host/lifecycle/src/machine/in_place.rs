//! A Machine's part in an in-place update. The state is the reason of a Node condition.

use rootstock_api::{Node, OperationState, OperationType, Phase, duration, keys, whole_seconds};

use super::drain::{self, Fence, Progress, Terms};
use super::node_edit::{self, Condition};
use super::pass::Pass;
use crate::object::Kind;

pub(super) const CONDITION: &str = keys::IN_PLACE_UPDATE;
const CANDIDATE: &str = "CandidateForUpdate";
const SELECTED: &str = "SelectedForUpdate";
const DRAINED: &str = "DrainSuccessful";
const READY: &str = "ReadyForUpdate";
const SUCCEEDED: &str = keys::UPDATE_SUCCEEDED;
const FAILED: &str = "UpdateFailed";

pub(super) fn advance(pass: &mut Pass) {
    if matches!(pass.machine.phase(), Phase::Pending | Phase::Failed) {
        return;
    }
    let state = pass
        .node
        .and_then(|node| node.condition(CONDITION))
        .map_or("", |condition| &condition.reason);
    let is_candidate = |node: &&Node| node.metadata.labels.contains_key(keys::CANDIDATE_FOR_UPDATE);
    let candidate = pass.node.filter(is_candidate);
    if let Some(node) = candidate {
        follow_labels(pass, node, state);
    }
    follow_condition(pass, state, candidate.is_some());
}

/// The Node looks healthy, but is cordoned for an update that has not succeeded.
pub(super) fn is_unfinished(pass: &Pass) -> bool {
    let state = pass.node.and_then(|node| node.condition(CONDITION));
    pass.machine.status.last_operation.kind == OperationType::InPlaceUpdate
        && state.is_some_and(|state| state.reason != SUCCEEDED)
}

fn failure_reason<'a>(pass: &Pass<'a>) -> &'a str {
    pass.node
        .and_then(|node| node.metadata.annotation(keys::UPDATE_FAILED_REASON))
        .unwrap_or_default()
}

fn follow_labels(pass: &mut Pass, node: &Node, state: &str) {
    let is_selected = node.metadata.labels.contains_key(keys::SELECTED_FOR_UPDATE);
    let is_updating = *pass.machine.phase() == Phase::InPlaceUpdating;
    let (reason, message) = match (node.metadata.label(keys::UPDATE_RESULT), state) {
        (Some("successful"), _) => (SUCCEEDED, "Node in-place update successful".to_owned()),
        (Some("failed"), _) => {
            (FAILED, format!("Node in-place update failed: {}", failure_reason(pass)))
        }
        (_, "" | SUCCEEDED) => (CANDIDATE, "Node is a candidate for in-place update".to_owned()),
        (_, CANDIDATE) if is_selected => {
            (SELECTED, "Node is selected for in-place update".to_owned())
        }
        (_, SELECTED) if !is_selected => {
            (CANDIDATE, "Node is a candidate for in-place update".to_owned())
        }
        (_, SELECTED) if is_drained(pass, node) => (DRAINED, "Node draining successful".to_owned()),
        (_, DRAINED) if is_updating => (READY, "Node is ready for in-place update".to_owned()),
        _ => return,
    };
    let condition = Condition { kind: CONDITION, holds: true, reason, message: &message };
    pass.write_node(node_edit::set_condition(node, &condition, pass.facts.now), &message);
}

fn is_drained(pass: &mut Pass, node: &Node) -> bool {
    // The cordon would spoil the version that the other write is locked to.
    if pass.writes_to(Kind::Node) && !node.spec.unschedulable && !pass.after_failure {
        return false;
    }
    let terms = Terms {
        began: node
            .condition(CONDITION)
            .and_then(|condition| condition.last_transition_time)
            .unwrap_or(pass.facts.now),
        forced: pass.machine.metadata.label(keys::FORCE_DRAIN) == Some("True"),
        fence: Fence::Cordon,
        for_deletion: false,
    };
    let description = match drain::for_machine(pass, node, terms) {
        Progress::Done => return true,
        Progress::Busy => return false,
        Progress::Waiting(cause) => cause,
        Progress::Failing(cause) => format!("{} Initiate node drain", drain::failure_text(&cause)),
    };
    if *pass.machine.phase() == Phase::Running {
        pass.set_operation(OperationType::DrainNode, OperationState::Processing, description);
    }
    false
}

fn follow_condition(pass: &mut Pass, state: &str, is_candidate: bool) {
    let (name, timeout) = (pass.name(), pass.limits.in_place);
    let (phase, outcome, description) = match (pass.machine.phase(), state) {
        (Phase::Running | Phase::Unknown, DRAINED) if is_candidate => {
            let until = whole_seconds(pass.facts.now + timeout);
            let description =
                format!("Machine {name} is undergoing an in-place update, until {until}");
            (Phase::InPlaceUpdating, OperationState::Processing, description)
        }
        (Phase::InPlaceUpdating | Phase::InPlaceUpdateFailed, SUCCEEDED) => {
            let description = format!("Machine {name} successfully updated dependencies");
            (Phase::InPlaceUpdateSuccessful, OperationState::Successful, description)
        }
        (Phase::InPlaceUpdating, FAILED) => {
            let description =
                format!("Machine {name} failed to update dependencies: {}", failure_reason(pass));
            (Phase::InPlaceUpdateFailed, OperationState::Failed, description)
        }
        (Phase::InPlaceUpdating, _)
            if pass.reached(pass.phase_since() + timeout)
                && !pass.writes_to(Kind::Node)
                && !pass.facts.cache.is_stale() =>
        {
            let description = format!(
                "Machine {name} failed to in-place update in {} minutes.",
                duration::format(timeout)
            );
            (Phase::InPlaceUpdateFailed, OperationState::Failed, description)
        }
        _ => return,
    };
    pass.set_phase(phase);
    pass.set_operation(OperationType::InPlaceUpdate, outcome, description);
}
