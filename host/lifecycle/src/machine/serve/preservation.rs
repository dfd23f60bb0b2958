//! Keeping a Machine, failed or not, for inspection.

use jiff::Timestamp;
use rootstock_api::{Node, Phase, keys, whole_seconds};

use crate::Action;
use crate::gate::DrainLimit;
use crate::machine::{Draft, Drains, Goal, KnownVm, StageResult, Terms, View};
use crate::node_edit::{self, Condition};

const CONDITION: &str = "Preserved";
const NOW: &str = keys::PRESERVE_NOW;
const WHEN_FAILED: &str = keys::PRESERVE_WHEN_FAILED;
const AUTO: &str = keys::AUTO_PRESERVED;
/// In the condition's message, the record that no further drain is needed.
const DRAINED: &str = "Preserved node drained successfully. ";
const NOT_DRAINED: &str = "Preserved node could not be drained. ";

pub fn preserve(view: &View, vm: &mut KnownVm, drains: &mut Drains, draft: &mut Draft) {
    let Some(wish) = governing_wish(view, draft) else { return };
    let (now, is_failed) = (view.facts.now, *view.phase() == Phase::Failed);
    let is_wanted = wish == NOW || (is_failed && matches!(wish, WHEN_FAILED | AUTO));
    match view.machine.status.current_status.preserve_expiry_time {
        None if is_wanted => draft.preserve_until(Some(whole_seconds(now + view.limits.preserve))),
        None if wish == AUTO && *view.phase() == Phase::Running => stop(view, true, draft),
        // A restore has lost the expiry time, and left the Node as it was.
        None if view.is_healthy() && view.node.is_some_and(is_marked) => stop(view, false, draft),
        None => {}
        Some(_) if !is_wanted => stop(view, wish == AUTO, draft),
        Some(expiry) if now >= expiry => stop(view, true, draft),
        Some(expiry) => {
            draft.plan.wake_at(expiry);
            let Some(node) = view.node else { return };
            if draft.plan.write(shield(view, node), "it is preserved").is_wanted() {
                return;
            }
            let prefix = out_of_service_since(view)
                .map_or("", |since| drain(view, node, since, vm, drains, draft));
            let condition = Condition {
                kind: CONDITION,
                holds: prefix != NOT_DRAINED,
                reason: if wish == AUTO { "Preserved by MCM." } else { "Preserved by user." },
                message: &format!("{prefix}Machine preserved until {expiry}."),
            };
            draft.plan.write(node_edit::set_condition(node, &condition, now), "it is preserved");
        }
    }
}

fn is_marked(node: &Node) -> bool {
    node.has_taint(keys::PRESERVED_TAINT)
        || node.condition(CONDITION).is_some_and(|it| it.status == keys::TRUE)
}

/// Since it failed, or a rollout set it aside.
fn out_of_service_since(view: &View) -> Option<Timestamp> {
    if *view.phase() == Phase::Failed {
        return Some(view.phase_since());
    }
    Some(view.meta().annotation(keys::SET_ASIDE)?.parse().unwrap_or(view.facts.now))
}

/// Upkeep would undo any change to such an annotation.
fn is_in_template(view: &View, key: &str) -> bool {
    view.machine.spec.node_template.metadata.annotations.contains_key(key)
}

fn valid(value: Option<&str>) -> &str {
    value.filter(|value| matches!(*value, NOW | WHEN_FAILED | AUTO | "false")).unwrap_or_default()
}

/// The Node's value if it has or had one, else the Machine's. `None` while that is being recorded.
fn governing_wish<'a>(view: &View<'a>, draft: &mut Draft) -> Option<&'a str> {
    let meta = &view.machine.metadata;
    let Some(node) = view.node else { return Some(valid(meta.annotation(keys::PRESERVE))) };
    let on_node = valid(node.metadata.annotation(keys::PRESERVE));
    let recorded = meta.annotation(keys::LAST_APPLIED_PRESERVE).unwrap_or_default();
    if on_node.is_empty() && recorded.is_empty() {
        return Some(valid(meta.annotation(keys::PRESERVE)));
    }
    if on_node == recorded && !meta.annotations.contains_key(keys::PRESERVE) {
        return Some(on_node);
    }
    let reason = "its Node's preserve annotation governs";
    annotate(view, Some(on_node).filter(|value| !value.is_empty()), reason, draft);
    None
}

fn annotate(view: &View, last_applied: Option<&str>, reason: &str, draft: &mut Draft) {
    let mut edit = view.edit();
    edit.annotate(keys::PRESERVE, None).annotate(keys::LAST_APPLIED_PRESERVE, last_applied).lock();
    draft.plan.write(edit.action(), reason);
}

fn shield(view: &View, node: &Node) -> Option<Action> {
    node_edit::edit(node, |node| {
        if node.metadata.annotation(keys::SCALE_DOWN_DISABLED) != Some("true")
            && !is_in_template(view, keys::SCALE_DOWN_DISABLED)
        {
            node_edit::shield_from_autoscaler(node);
        }
        node_edit::set_taint(
            node,
            keys::PRESERVED_TAINT,
            out_of_service_since(view).is_some(),
            view.facts.now,
        );
    })
}

/// Gives the words with which the condition's message begins.
fn drain(
    view: &View,
    node: &Node,
    began: Timestamp,
    vm: &mut KnownVm,
    drains: &mut Drains,
    draft: &mut Draft,
) -> &'static str {
    let message = node.condition(CONDITION).map_or("", |condition| &condition.message);
    if message.starts_with(DRAINED) {
        return DRAINED;
    }
    let forced =
        (view.meta().label(keys::FORCE_DRAIN) == Some("True")).then_some(DrainLimit::Ordered);
    let terms = Terms { began, forced, goal: Goal::Preservation };
    match drains.advance_for_machine(view, node, terms, vm, draft) {
        StageResult::Done => DRAINED,
        StageResult::Failing(fault) => {
            draft.warn_once("FailedDrain", &fault.text);
            NOT_DRAINED
        }
        _ if message.starts_with(NOT_DRAINED) => NOT_DRAINED,
        _ => "",
    }
}

/// The expiry time goes last, so that a restart finds the rest still to do.
fn stop(view: &View, forget_wish: bool, draft: &mut Draft) {
    // A wish that cannot be withdrawn keeps its past expiry time, or it would be granted again.
    let is_standing = forget_wish && is_in_template(view, keys::PRESERVE);
    let forget_wish = forget_wish && !is_standing;
    if let Some(node) = view.node {
        let condition = Condition {
            kind: CONDITION,
            holds: false,
            reason: "Preservation stopped.",
            message: "",
        };
        let ended = node
            .condition(CONDITION)
            .and_then(|_| node_edit::set_condition(node, &condition, view.facts.now));
        let released = node_edit::edit(node, |node| {
            let annotations = &mut node.metadata.annotations;
            if annotations.get(keys::SCALE_DOWN_DISABLED_BY_US).is_some_and(|value| value == "true")
            {
                annotations.remove(keys::SCALE_DOWN_DISABLED);
                annotations.remove(keys::SCALE_DOWN_DISABLED_BY_US);
            }
            if forget_wish {
                annotations.remove(keys::PRESERVE);
            }
            node_edit::set_taint(node, keys::PRESERVED_TAINT, false, view.facts.now);
        });
        if draft.plan.write(ended.or(released), "its preservation has ended").is_wanted() {
            return;
        }
    }
    let annotations = &view.machine.metadata.annotations;
    if forget_wish
        && [keys::PRESERVE, keys::LAST_APPLIED_PRESERVE]
            .iter()
            .any(|key| annotations.contains_key(*key))
    {
        return annotate(view, None, "its preservation has ended", draft);
    }
    if !is_standing {
        draft.preserve_until(None);
    }
}
