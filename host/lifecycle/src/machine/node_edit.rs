//! Writes to a Node, each locked to the version that it was decided on.

use jiff::Timestamp;
use rootstock_api::{Node, NodeCondition, Taint, keys, whole_seconds};

use crate::action::{Action, Part};
use crate::object::Kind;

/// Changes metadata or spec. `None` if `change` changes nothing.
pub(super) fn edit(node: &Node, change: impl FnOnce(&mut Node)) -> Option<Action> {
    edit_part(node, Part::Main, change)
}

pub(super) fn edit_part(node: &Node, part: Part, change: impl FnOnce(&mut Node)) -> Option<Action> {
    let mut after = node.clone();
    change(&mut after);
    if after == *node {
        return None;
    }
    Action::edit(Kind::Node, &node.metadata, part, node, &after)
}

pub(super) fn set_taint(node: &mut Node, key: &str, wanted: bool, now: Timestamp) {
    if !wanted {
        node.spec.taints.retain(|taint| taint.key != key);
    } else if !node.has_taint(key) {
        node.spec.taints.push(Taint {
            key: key.to_owned(),
            effect: "NoSchedule".to_owned(),
            time_added: Some(whole_seconds(now)),
            ..Taint::default()
        });
    }
}

pub(super) fn shield_from_autoscaler(node: &mut Node) {
    for key in [keys::SCALE_DOWN_DISABLED, keys::SCALE_DOWN_DISABLED_BY_US] {
        node.metadata.annotations.insert(key.to_owned(), "true".to_owned());
    }
}

pub(super) struct Condition<'a> {
    pub kind: &'a str,
    pub holds: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

pub(super) fn set_condition(node: &Node, wanted: &Condition, now: Timestamp) -> Option<Action> {
    let status = if wanted.holds { "True" } else { "False" };
    let same_state = node
        .condition(wanted.kind)
        .filter(|old| old.status == status && old.reason == wanted.reason);
    if same_state.is_some_and(|old| old.message == wanted.message) {
        return None;
    }
    let now = Some(whole_seconds(now));
    let condition = NodeCondition {
        kind: wanted.kind.to_owned(),
        status: status.to_owned(),
        reason: wanted.reason.to_owned(),
        message: wanted.message.to_owned(),
        last_heartbeat_time: now,
        last_transition_time: same_state.map_or(now, |old| old.last_transition_time),
    };
    edit_part(node, Part::Status, |node| {
        match node.status.conditions.iter_mut().find(|old| old.kind == wanted.kind) {
            Some(old) => *old = condition,
            None => node.status.conditions.push(condition),
        }
    })
}

/// The next write that removes the Node of a deleted VM. `None` once only others hold it.
pub(super) fn remove(node: &Node) -> Option<Action> {
    let meta = &node.metadata;
    Action::finalizer(Kind::Node, meta, keys::NODE_FINALIZER, false)
        .or_else(|| (!meta.is_deleting()).then(|| Action::delete(Kind::Node, meta)))
}
