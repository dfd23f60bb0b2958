//! Whether a failed Machine is kept. The machine half starts and ends the preservation itself.

use jiff::Timestamp;
use rootstock_api::{Machine, Phase, keys};

use crate::Facts;

pub enum Wish {
    Keep,
    Discard,
    /// Nobody has said, so the set may preserve it unasked.
    None,
}

pub fn wish_for_failed(machine: &Machine, facts: Facts) -> Wish {
    if let Some(expiry) = expiry(machine) {
        return if expiry > facts.now { Wish::Keep } else { Wish::Discard };
    }
    let node = facts.cache.node_of(machine);
    if node.is_none() && machine.node_name().is_some() {
        return Wish::Discard;
    }
    let on_node = node.and_then(|node| wish(node.metadata.annotation(keys::PRESERVE)));
    let applied = machine.metadata.annotation(keys::LAST_APPLIED_PRESERVE);
    match on_node {
        Some(wish) => wish,
        // The Node governs, and its annotation has been taken away.
        None if node.is_some() && applied.is_some_and(|value| !value.is_empty()) => Wish::Discard,
        None => wish(machine.metadata.annotation(keys::PRESERVE)).unwrap_or(Wish::None),
    }
}

fn wish(annotation: Option<&str>) -> Option<Wish> {
    match annotation? {
        keys::PRESERVE_NOW | keys::PRESERVE_WHEN_FAILED | keys::AUTO_PRESERVED => Some(Wish::Keep),
        "false" => Some(Wish::Discard),
        _ => None,
    }
}

pub fn expiry(machine: &Machine) -> Option<Timestamp> {
    machine.status.current_status.preserve_expiry_time
}

pub fn is_auto_preserved(machine: &Machine) -> bool {
    machine.metadata.annotation(keys::PRESERVE) == Some(keys::AUTO_PRESERVED)
}

pub fn is_preserved_failed(machine: &Machine) -> bool {
    *machine.phase() == Phase::Failed
        && expiry(machine).is_some()
        && !machine.metadata.is_deleting()
}
