//! Writes to a Node, each locked to the version that it was decided on.

use jiff::Timestamp;
use rootstock_api::{Node, NodeCondition, Taint, keys, whole_seconds};

use crate::{Action, Edit, Kind};

/// Changes metadata or spec, and shows `change` no status. `None` if it changes nothing.
pub fn edit(node: &Node, change: impl FnOnce(&mut Node)) -> Option<Action> {
    let Node { metadata, spec, .. } = node;
    let mut after = Node { metadata: metadata.clone(), spec: spec.clone(), ..Node::default() };
    change(&mut after);
    let mut edit = Edit::new(Kind::Node, metadata);
    edit.change(&["metadata"], metadata, &after.metadata).change(&["spec"], spec, &after.spec);
    edit.lock().action()
}

/// Adds a change of the taints to `edit`, without a copy of the whole Node.
pub fn edit_taints(edit: &mut Edit, node: &Node, change: impl FnOnce(&mut Vec<Taint>)) {
    let mut taints = node.spec.taints.clone();
    change(&mut taints);
    if taints != node.spec.taints {
        edit.set(&["spec", "taints"], taints).lock();
    }
}

pub fn add_taint(taints: &mut Vec<Taint>, key: &str, value: &str, effect: &str) {
    if !taints.iter().any(|taint| taint.key == key && taint.effect == effect) {
        let (key, value, effect) = (key.to_owned(), value.to_owned(), effect.to_owned());
        taints.push(Taint { key, value, effect, time_added: None });
    }
}

pub fn set_taint(node: &mut Node, key: &str, wanted: bool, now: Timestamp) {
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

pub fn shield_from_autoscaler(node: &mut Node) {
    for key in [keys::SCALE_DOWN_DISABLED, keys::SCALE_DOWN_DISABLED_BY_US] {
        node.metadata.annotations.insert(key.to_owned(), "true".to_owned());
    }
}

/// For a Node whose deletion has been called off.
pub fn rejoin_load_balancers(node: &mut Node) {
    let label = node.metadata.label(keys::EXCLUDE_FROM_LOAD_BALANCERS);
    if label == Some(keys::EXCLUDED_BY_US) && !node.spec.unschedulable {
        node.metadata.labels.remove(keys::EXCLUDE_FROM_LOAD_BALANCERS);
    }
}

pub struct Condition<'a> {
    pub kind: &'a str,
    pub holds: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

pub fn set_condition(node: &Node, wanted: &Condition, now: Timestamp) -> Option<Action> {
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
    let mut conditions = Vec::from_iter(&node.status.conditions);
    match conditions.iter_mut().find(|old| old.kind == wanted.kind) {
        Some(old) => *old = &condition,
        None => conditions.push(&condition),
    }
    Edit::status(Kind::Node, &node.metadata).set(&["status", "conditions"], conditions).action()
}
