//! Keeping a Machine, failed or not, for inspection.

use jiff::Timestamp;
use rootstock_api::{Node, Phase, keys, whole_seconds};
use serde_json::json;

use super::drain::{self, Fence, Progress, Terms};
use super::node_edit::{self, Condition};
use super::pass::Pass;

const CONDITION: &str = "Preserved";
const NOW: &str = keys::PRESERVE_NOW;
const WHEN_FAILED: &str = keys::PRESERVE_WHEN_FAILED;
const AUTO: &str = keys::AUTO_PRESERVED;
/// In the condition's message, the record that no further drain is needed.
const DRAINED: &str = "Preserved node drained successfully. ";
const NOT_DRAINED: &str = "Preserved node could not be drained. ";

pub(super) fn advance(pass: &mut Pass) {
    let Some(wish) = governing_wish(pass) else { return };
    let is_failed = *pass.machine.phase() == Phase::Failed;
    let is_wanted = wish == NOW || (is_failed && matches!(wish, WHEN_FAILED | AUTO));
    match pass.machine.status.current_status.preserve_expiry_time {
        None if is_wanted => {
            pass.status.current_status.preserve_expiry_time =
                Some(whole_seconds(pass.facts.now + pass.limits.preserve));
        }
        None if wish == AUTO && *pass.machine.phase() == Phase::Running => stop(pass, true),
        None => {}
        Some(_) if !is_wanted => stop(pass, wish == AUTO),
        Some(expiry) if pass.facts.now >= expiry => stop(pass, true),
        Some(expiry) => {
            pass.plan.wake_at(expiry);
            if let Some(node) = pass.node {
                hold(pass, node, wish, expiry);
            }
        }
    }
}

/// Upkeep would undo any change to such an annotation.
fn is_in_template(pass: &Pass, key: &str) -> bool {
    pass.machine.spec.node_template.metadata.annotations.contains_key(key)
}

fn valid(value: Option<&str>) -> &str {
    value.filter(|value| matches!(*value, NOW | WHEN_FAILED | AUTO | "false")).unwrap_or_default()
}

/// The Node's value if it has or had one, else the Machine's. `None` while that is being recorded.
fn governing_wish<'a>(pass: &mut Pass<'a>) -> Option<&'a str> {
    let meta = &pass.machine.metadata;
    let Some(node) = pass.node else { return Some(valid(meta.annotation(keys::PRESERVE))) };
    let on_node = valid(node.metadata.annotation(keys::PRESERVE));
    let recorded = meta.annotation(keys::LAST_APPLIED_PRESERVE).unwrap_or_default();
    if on_node.is_empty() && recorded.is_empty() {
        return Some(valid(meta.annotation(keys::PRESERVE)));
    }
    if on_node == recorded && !meta.annotations.contains_key(keys::PRESERVE) {
        return Some(on_node);
    }
    annotate(
        pass,
        Some(on_node).filter(|value| !value.is_empty()),
        "its Node's preserve annotation governs",
    );
    None
}

fn annotate(pass: &mut Pass, last_applied: Option<&str>, reason: &str) {
    let annotations = json!({keys::PRESERVE: null, keys::LAST_APPLIED_PRESERVE: last_applied});
    let version = &pass.machine.metadata.resource_version;
    pass.patch_machine(
        json!({"metadata": {"annotations": annotations, "resourceVersion": version}}),
        reason,
    );
}

fn hold(pass: &mut Pass, node: &Node, wish: &str, expiry: Timestamp) {
    let (now, is_failed) = (pass.facts.now, *pass.machine.phase() == Phase::Failed);
    let shield = node_edit::edit(node, |node| {
        if node.metadata.annotation(keys::SCALE_DOWN_DISABLED) != Some("true")
            && !is_in_template(pass, keys::SCALE_DOWN_DISABLED)
        {
            node_edit::shield_from_autoscaler(node);
        }
        node_edit::set_taint(node, keys::PRESERVED_TAINT, is_failed, now);
    });
    if pass.write_node(shield, "it is preserved") {
        return;
    }
    let prefix = if is_failed { drain_prefix(pass, node) } else { "" };
    let condition = Condition {
        kind: CONDITION,
        holds: prefix != NOT_DRAINED,
        reason: if wish == AUTO { "Preserved by MCM." } else { "Preserved by user." },
        message: &format!("{prefix}Machine preserved until {expiry}."),
    };
    pass.write_node(node_edit::set_condition(node, &condition, now), "it is preserved");
}

fn drain_prefix(pass: &mut Pass, node: &Node) -> &'static str {
    let message = node.condition(CONDITION).map_or("", |condition| &condition.message);
    if message.starts_with(DRAINED) {
        return DRAINED;
    }
    let forced = pass.machine.metadata.label(keys::FORCE_DRAIN) == Some("True");
    let terms =
        Terms { began: pass.phase_since(), forced, fence: Fence::Tainted, for_deletion: false };
    match drain::for_machine(pass, node, terms) {
        Progress::Done => DRAINED,
        Progress::Failing(cause) => {
            pass.warn_once("FailedDrain", drain::failure_text(&cause));
            NOT_DRAINED
        }
        _ if message.starts_with(NOT_DRAINED) => NOT_DRAINED,
        _ => "",
    }
}

/// The expiry time goes last, so that a restart finds the rest still to do.
fn stop(pass: &mut Pass, forget_wish: bool) {
    // A wish that cannot be withdrawn keeps its past expiry time, or it would be granted again.
    let is_standing = forget_wish && is_in_template(pass, keys::PRESERVE);
    let forget_wish = forget_wish && !is_standing;
    if let Some(node) = pass.node {
        let condition = Condition {
            kind: CONDITION,
            holds: false,
            reason: "Preservation stopped.",
            message: "",
        };
        let ended = node
            .condition(CONDITION)
            .and_then(|_| node_edit::set_condition(node, &condition, pass.facts.now));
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
            node_edit::set_taint(node, keys::PRESERVED_TAINT, false, pass.facts.now);
        });
        if pass.write_node(ended.or(released), "its preservation has ended") {
            return;
        }
    }
    let annotations = &pass.machine.metadata.annotations;
    if forget_wish
        && [keys::PRESERVE, keys::LAST_APPLIED_PRESERVE]
            .iter()
            .any(|key| annotations.contains_key(*key))
    {
        return annotate(pass, None, "its preservation has ended");
    }
    if !is_standing {
        pass.status.current_status.preserve_expiry_time = None;
    }
}
