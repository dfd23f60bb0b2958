//! Keeps a Machine's Node in step: finalizer, start-up taint, template and virtual capacity.

use std::collections::BTreeMap;

use rootstock_api::{
    IntOrString, Labels, Node, NodeTemplate, OperationType, Phase, Taint, keys, quantity,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::node_edit;
use super::pass::Pass;
use crate::action::{Part, set_finalizer};

type Capacity = BTreeMap<String, IntOrString>;

pub(super) fn sync_node(pass: &mut Pass) {
    let Some(node) = pass.node else { return };
    let may_apply = pass.record.refused_template != Some(template_version(pass))
        && pass.machine.metadata.defect.is_none();
    let capacity = wanted_capacity(pass).filter(|_| may_apply);
    let capacity_change = capacity.as_ref().and_then(|wanted| {
        let applied: Capacity = last_applied(node, keys::LAST_APPLIED_CAPACITY);
        node_edit::edit_part(node, Part::Status, |node| {
            apply_capacity(&mut node.status.capacity, &applied, wanted)
        })
    });
    let change = node_edit::edit(node, |node| {
        claim(pass, node);
        if may_apply {
            apply_template(node, &pass.machine.spec.node_template);
        }
        // The record follows the change, or a resource that is still to be removed would be forgotten.
        if let (Some(wanted), None) = (&capacity, &capacity_change) {
            record_capacity(node, wanted);
        }
    });
    pass.write_node(change, "its Node differs from what the Machine asks for");
    pass.write_node(capacity_change, "its Node's capacity differs from the class's");
}

fn template_version(pass: &Pass) -> (i64, u64) {
    let class = pass.facts.cache.classes.get(&pass.machine.spec.class.name);
    (pass.machine.metadata.generation, class.map_or(0, |class| class.metadata.version()))
}

/// An invalid label or taint must not keep the rest of the upkeep from the Node.
pub(super) fn template_refused(pass: &mut Pass) {
    pass.record.refused_template = Some(template_version(pass));
}

/// Whether the Machine's deployment is sharing its Machines between sets. Never so if this half runs
/// alone, as it then knows no sets.
fn is_in_rollout(pass: &Pass) -> bool {
    let cache = pass.facts.cache;
    let set = pass.machine.metadata.controller().and_then(|owner| cache.sets.get(&owner.name));
    let deployment = set.and_then(|set| cache.deployments.get(&set.metadata.controller()?.name));
    deployment.filter(|deployment| !deployment.spec.paused).is_some_and(|deployment| {
        cache.sets_owned_by(&deployment.metadata.uid).filter(|set| set.spec.replicas > 0).count()
            > 1
    })
}

fn claim(pass: &Pass, node: &mut Node) {
    // The fleet half would add this a moment later, with a write of its own.
    let is_new = *pass.machine.phase() != Phase::Running
        && !node.metadata.has_finalizer(keys::NODE_FINALIZER);
    if is_new
        && pass.facts.settings.shield_nodes_during_rollout
        && is_in_rollout(pass)
        && node.metadata.annotation(keys::SCALE_DOWN_DISABLED).is_none()
    {
        node_edit::shield_from_autoscaler(node);
    }
    let meta = &mut node.metadata;
    set_finalizer(meta, keys::NODE_FINALIZER, !meta.is_deleting());
    meta.annotations.remove(keys::NOT_MANAGED);
    if pass.name().len() <= keys::MAX_LABEL_LENGTH {
        meta.labels.insert(keys::MACHINE_NAME.to_owned(), pass.name().to_owned());
    }
    let is_initialized = match pass.machine.phase() {
        // Only a stored phase survives a restart.
        Phase::Unset | Phase::CrashLoopBackOff => false,
        Phase::Pending => pass.is_marked() || pass.record.initialized,
        Phase::Failed => {
            pass.machine.status.last_operation.kind != OperationType::Create
                || pass.record.initialized
        }
        _ => true,
    };
    let needs_fence = pass.is_being_created() && !pass.record.initialized && !pass.is_restored();
    if is_initialized || needs_fence {
        node_edit::set_taint(node, keys::STARTUP_TAINT, needs_fence, pass.facts.now);
    }
}

/// Unreadable JSON counts as empty.
fn last_applied<T: DeserializeOwned + Default>(node: &Node, key: &str) -> T {
    node.metadata
        .annotation(key)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

fn apply_template(node: &mut Node, wanted: &NodeTemplate) {
    let applied: NodeTemplate = last_applied(node, keys::LAST_APPLIED_TEMPLATE);
    apply_map(&mut node.metadata.labels, &applied.metadata.labels, &wanted.metadata.labels);
    apply_map(
        &mut node.metadata.annotations,
        &applied.metadata.annotations,
        &wanted.metadata.annotations,
    );
    apply_taints(&mut node.spec.taints, &applied.spec.taints, &wanted.spec.taints);
    let is_recorded = applied.metadata.labels == wanted.metadata.labels
        && applied.metadata.annotations == wanted.metadata.annotations
        && applied.spec.taints == wanted.spec.taints;
    if !is_recorded {
        node.metadata
            .annotations
            .insert(keys::LAST_APPLIED_TEMPLATE.to_owned(), json!(wanted).to_string());
    }
}

fn apply_map(actual: &mut Labels, applied: &Labels, wanted: &Labels) {
    actual.retain(|key, _| !applied.contains_key(key));
    actual.extend(wanted.clone());
}

fn apply_taints(actual: &mut Vec<Taint>, applied: &[Taint], wanted: &[Taint]) {
    // The start-up taint follows initialization, whatever a template says.
    let same = |one: &Taint, other: &Taint| {
        one.key == other.key && one.effect == other.effect && one.key != keys::STARTUP_TAINT
    };
    let among = |taints: &[Taint], taint: &Taint| taints.iter().any(|other| same(taint, other));
    actual.retain(|taint| among(wanted, taint) || !among(applied, taint));
    for taint in wanted.iter().filter(|taint| taint.key != keys::STARTUP_TAINT) {
        match actual.iter_mut().find(|present| same(present, taint)) {
            Some(present) => present.value.clone_from(&taint.value),
            None => actual.push(taint.clone()),
        }
    }
}

/// `None` while the class is missing, which says nothing about what is wanted.
fn wanted_capacity(pass: &Pass) -> Option<Capacity> {
    let class = pass.facts.cache.classes.get(&pass.machine.spec.class.name)?;
    Some(
        class
            .node_template
            .as_ref()
            .map(|template| template.virtual_capacity.clone())
            .unwrap_or_default(),
    )
}

fn apply_capacity(actual: &mut Capacity, applied: &Capacity, wanted: &Capacity) {
    actual.retain(|name, _| wanted.contains_key(name) || !applied.contains_key(name));
    for (name, amount) in wanted {
        if !actual.get(name).is_some_and(|present| quantity::equal(present, amount)) {
            actual.insert(name.clone(), amount.clone());
        }
    }
}

fn record_capacity(node: &mut Node, wanted: &Capacity) {
    let applied: Capacity = last_applied(node, keys::LAST_APPLIED_CAPACITY);
    let is_recorded = applied.keys().eq(wanted.keys())
        && applied.values().zip(wanted.values()).all(|(one, other)| quantity::equal(one, other));
    if wanted.is_empty() {
        node.metadata.annotations.remove(keys::LAST_APPLIED_CAPACITY);
    } else if !is_recorded {
        node.metadata
            .annotations
            .insert(keys::LAST_APPLIED_CAPACITY.to_owned(), json!(wanted).to_string());
    }
}
