//! From a deleted Machine to no VM and no Node: **always-deletable** and **no-leak**.

use rootstock_api::{Node, OperationState, OperationType, Phase, keys, whole_seconds};

use super::drain::{self, Fence, Progress, Terms};
use super::identity;
use super::node_edit::{self, Condition};
use super::pass::Pass;
use super::progress::{CREATE, DELETE, Hold};
use super::{class, token, witness};
use crate::action::Action;
use crate::driver::Request;
use crate::object::Kind;
use crate::plan::Stage;

/// Upstream finds its place in a deletion by these words in the description, so each description
/// ends with those of the step still to do, and holds no others.
const MARKERS: [&str; 6] = [
    "Set machine status to termination. Now, getting VM Status",
    "Initiate node drain",
    "Delete Volume Attachments",
    "Initiate VM deletion",
    "Initiate node object deletion",
    "Initiate machine object finalizer removal",
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Step {
    Lookup,
    Drain,
    Attachments,
    Vm,
    Node,
}

pub(super) fn advance(pass: &mut Pass) {
    let meta = &pass.machine.metadata;
    if !meta.has_finalizer(keys::FINALIZER) {
        return;
    }
    // An ID that could not be stored still leads to a VM, so it must lead to its Node too.
    if let (None, Some(id)) = (pass.node, &pass.record.provider_id) {
        pass.node = pass.facts.cache.nodes_of_vm(id).next().map(AsRef::as_ref);
    }
    pass.record.was_failed |= *pass.machine.phase() == Phase::Failed;
    if !std::mem::replace(&mut pass.record.deletion_began, true) {
        pass.record.retry.succeed();
        pass.record.token.forget_failures();
    }
    if pass.record.deleted.is_none() && identity::store(pass) && !pass.after_failure {
        return;
    }
    if *pass.machine.phase() != Phase::Terminating {
        pass.set_phase(Phase::Terminating);
        pass.status.current_status.preserve_expiry_time = None;
        let next = if pass.machine.node_name().is_some() { Step::Drain } else { Step::Lookup };
        show(pass, OperationState::Processing, "", next);
    }
    let needs_no_token = meta.annotations.contains_key(keys::JOIN_DURATION) || token::remove(pass);
    let Some(deleted) = pass.record.deleted.clone() else {
        if is_drained(pass) {
            delete_vm(pass);
        }
        return;
    };
    if are_nodes_removed(pass, &deleted)
        && needs_no_token
        && let Some(action) = Action::finalizer(Kind::Machine, meta, keys::FINALIZER, false)
    {
        pass.plan.act(action, "its VM and Node are gone");
        pass.report_stage(Stage::Delete, meta.deletion_timestamp.unwrap_or(pass.facts.now));
    }
}

fn show(pass: &mut Pass, state: OperationState, text: &str, next: Step) {
    let text = MARKERS
        .iter()
        .fold(text.to_owned(), |text, marker| text.replace(marker, &marker.to_lowercase()));
    let description = format!("{text} {}", MARKERS[next as usize]);
    pass.set_operation(OperationType::Delete, state, description.trim_start().to_owned());
}

/// The step at which a predecessor left off.
fn stored_step(pass: &Pass) -> Step {
    let description = &pass.machine.status.last_operation.description;
    match MARKERS.iter().position(|marker| description.contains(marker)) {
        _ if *pass.machine.phase() != Phase::Terminating => Step::Lookup,
        None | Some(0) => Step::Lookup,
        Some(1) => Step::Drain,
        Some(2) => Step::Attachments,
        Some(_) => Step::Vm,
    }
}

fn is_drained(pass: &mut Pass) -> bool {
    let Some(node) = pass.node else { return !may_have_unseen_node(pass, Step::Drain) };
    let began = pass.machine.metadata.deletion_timestamp.unwrap_or(pass.facts.now);
    if !node.spec.unschedulable && stored_step(pass) > Step::Drain && pass.record.drained.is_none()
    {
        // The Node has surfaced late. Once cordoned it would pass for drained, so the step is
        // stored first, unless the drain is forced anyway.
        show(pass, OperationState::Processing, "", Step::Drain);
        let is_forced = is_forced_by_label(pass) || pass.reached(began + pass.limits.drain);
        if !(pass.after_failure && is_forced) {
            return false;
        }
    }
    let resumed = if node.spec.unschedulable { stored_step(pass) } else { Step::Drain };
    if resumed >= Step::Vm || pass.record.drained.as_ref() == Some(&node.metadata.uid) {
        return true;
    }
    let terms = Terms {
        began,
        forced: is_forced_by_label(pass) || resumed == Step::Attachments,
        fence: Fence::Cordon,
        for_deletion: true,
    };
    let progress = drain::for_machine(pass, node, terms);
    mark_terminating(pass, node);
    match progress {
        Progress::Done => {
            pass.record.drained = Some(node.metadata.uid.clone());
            pass.report_stage(Stage::Drain, began);
            return true;
        }
        Progress::Busy => {}
        Progress::Waiting(cause) => {
            show(pass, OperationState::Processing, &format!("{cause}."), Step::Drain)
        }
        Progress::Failing(cause) => {
            show(pass, OperationState::Failed, &drain::failure_text(&cause), Step::Drain)
        }
    }
    false
}

fn is_forced_by_label(pass: &Pass) -> bool {
    matches!(
        pass.machine.metadata.label(keys::FORCE_DELETION),
        Some("1" | "t" | "T" | "true" | "True" | "TRUE")
    )
}

/// A Node may have joined since the watch broke, and would go undrained and be left behind.
/// That is waited for as long as a drain would be.
fn may_have_unseen_node(pass: &mut Pass, next: Step) -> bool {
    let began = pass.machine.metadata.deletion_timestamp.unwrap_or(pass.facts.now);
    let waits = pass.facts.cache.stale.contains(&Kind::Node)
        && pass.record.drained.is_none()
        && !is_forced_by_label(pass)
        && !pass.reached(began + pass.limits.drain);
    if waits {
        let text = "Waiting for the watch on Nodes to recover, since it may have one by now.";
        show(pass, OperationState::Processing, text, next);
    }
    waits
}

fn mark_terminating(pass: &mut Pass, node: &Node) {
    const TRIES: u8 = 3;
    let is_marked =
        node.condition("Terminating").is_some_and(|condition| condition.status == "True");
    if is_marked || pass.writes_to(Kind::Node) || pass.record.terminating_condition_tries >= TRIES {
        return;
    }
    pass.record.terminating_condition_tries += 1;
    let (reason, message) = if pass.record.was_failed {
        ("Unhealthy", "Machine Controller is terminating failed machine")
    } else {
        ("ScaleDown", "Machine Controller is scaling down machine")
    };
    let condition = Condition { kind: "Terminating", holds: true, reason, message };
    pass.write_node(
        node_edit::set_condition(node, &condition, pass.facts.now),
        "its Node is about to go",
    );
}

fn delete_vm(pass: &mut Pass) {
    if pass.class().is_none() {
        let text = format!(
            "The VM cannot be deleted until its class is restored: {}.",
            class::not_found(pass)
        );
        return show(pass, OperationState::Failed, &text, Step::Vm);
    }
    show_hold(pass);
    if pass.calls_driver() || !pass.reached(pass.record.retry.at) {
        return;
    }
    let mut machine = pass.for_driver(&[CREATE, DELETE]);
    machine.provider_id = machine.provider_id.or(pass.record.provider_id.clone());
    if machine.provider_id.is_none() && pass.just_looked.is_none() {
        pass.call(Request::Status(machine), "it may have a VM with pods on it");
    } else {
        pass.record.delete_sent_at = pass.facts.now;
        pass.call(Request::Delete(machine), "the Machine is being deleted");
    }
}

fn show_hold(pass: &mut Pass) {
    let (state, text) = match pass.record.retry.hold.clone() {
        None => return,
        Some(Hold::Waiting(NOT_FOUND_YET)) => {
            let until = whole_seconds(witness::launched_by(pass) + class::deletion_window(pass));
            (OperationState::Processing, format!("{NOT_FOUND_YET}, until {until}."))
        }
        Some(Hold::Waiting(cause)) => {
            (OperationState::Processing, format!("Deleting machine from cloud provider: {cause}."))
        }
        Some(Hold::Error { error, is_blip, .. }) => {
            let cause =
                pass.class().map(|class| class.explain(&error.to_string())).unwrap_or_default();
            let state = if is_blip { OperationState::Processing } else { OperationState::Failed };
            (
                state,
                format!(
                    "VM deletion failed due to - {cause}. However, will re-try in the next resync."
                ),
            )
        }
    };
    show(pass, state, &text, Step::Vm);
}

const NOT_FOUND_YET: &str =
    "VM not found, but a recent launch may not be visible yet: looking again";

pub(super) fn found_nothing(pass: &mut Pass) {
    let never_launched = pass.record.begun_here
        && pass.record.last_launch.is_none()
        && pass.machine.provider_id().is_none();
    // The answer speaks of the moment at which it was asked for.
    let asked_at = pass.record.delete_sent_at;
    let window_end = witness::launched_by(pass) + class::deletion_window(pass);
    if never_launched || asked_at >= window_end {
        pass.record.deleted = Some(Vec::new());
    } else {
        let left = window_end.duration_since(pass.facts.now).try_into().unwrap_or_default();
        pass.record.retry.wait(
            pass.facts.now,
            pass.facts.settings.witness_period.min(left),
            NOT_FOUND_YET,
        );
    }
}

fn are_nodes_removed(pass: &mut Pass, deleted: &[String]) -> bool {
    let cache = pass.facts.cache;
    let ids = deleted.iter().map(String::as_str).chain(pass.machine.provider_id());
    let mut nodes =
        pass.node.into_iter().chain(ids.flat_map(|id| cache.nodes_of_vm(id)).map(AsRef::as_ref));
    let Some(action) = nodes.find_map(node_edit::remove) else {
        pass.memory.sweep.vms_ended(deleted, pass.facts.now);
        return !may_have_unseen_node(pass, Step::Node);
    };
    if pass.after_failure {
        show(
            pass,
            OperationState::Failed,
            "The VM is deleted, but its Node cannot be removed; see the Events.",
            Step::Node,
        );
    }
    pass.write_node(Some(action), "its VM is deleted");
    false
}
