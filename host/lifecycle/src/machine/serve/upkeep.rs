//! Keeps a Machine's Node in step: finalizer, start-up taint, template and virtual capacity.

use std::collections::BTreeMap;

use rootstock_api::{IntOrString, Labels, Node, NodeTemplate, Phase, Taint, keys, quantity};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::edit::set_finalizer;
use crate::machine::View;
use crate::{ApiError, Edit, Facts, Kind, Plan, Purpose, node_edit};

type Capacity = BTreeMap<String, IntOrString>;

#[derive(Default)]
pub struct Upkeep {
    /// The watch has shown the deletion of a Node that had joined.
    pub node_vanished: bool,
    /// The parts that the Node has refused, with the Machine's generation and the class's version then.
    refused: BTreeMap<TemplatePart, (i64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TemplatePart {
    Metadata,
    Taints,
    Capacity,
}

impl Upkeep {
    /// A `startup_taint` of `None` is left as it is.
    pub fn advance(&self, view: &View, startup_taint: Option<bool>, plan: &mut Plan) {
        let Some(node) = view.node else { return };
        let may_apply = |part| {
            self.refused.get(&part) != Some(&template_version(view)) && view.meta().defect.is_none()
        };
        // Pods stay off a Node that cannot have its taints.
        let has_taints = self.refused.get(&TemplatePart::Taints) != Some(&template_version(view));
        let startup_taint = startup_taint.filter(|wanted| *wanted || has_taints);
        let capacity = wanted_capacity(view).filter(|_| may_apply(TemplatePart::Capacity));
        let capacity_change = capacity.as_ref().and_then(|wanted| {
            let applied: Capacity = last_applied(node, keys::LAST_APPLIED_CAPACITY);
            let mut after = node.status.capacity.clone();
            apply_capacity(&mut after, &applied, wanted);
            let mut edit = Edit::status(Kind::Node, &node.metadata);
            edit.change(&["status", "capacity"], &node.status.capacity, &after).action()
        });
        let change = node_edit::edit(node, |node| {
            claim(view, node);
            if let Some(wanted) = startup_taint {
                node_edit::set_taint(node, keys::STARTUP_TAINT, wanted, view.facts.now);
            }
            let applied: NodeTemplate = last_applied(node, keys::LAST_APPLIED_TEMPLATE);
            let mut wanted = view.machine.spec.node_template.clone();
            if !may_apply(TemplatePart::Metadata) {
                wanted.metadata.clone_from(&applied.metadata);
            }
            if !may_apply(TemplatePart::Taints) {
                wanted.spec.clone_from(&applied.spec);
            }
            apply_template(node, &applied, &wanted);
            // The record follows the change, or a resource that is still to be removed would be forgotten.
            if let (Some(wanted), None) = (&capacity, &capacity_change) {
                record_capacity(node, wanted);
            }
        });
        if let Some(change) = change {
            let reason = "its Node differs from what the Machine asks for";
            plan.act(Purpose::NodeTemplate, change, reason);
        }
        if let Some(change) = capacity_change {
            plan.act(Purpose::NodeTemplate, change, "its Node's capacity differs from the class's");
        }
    }

    /// What is invalid must not keep the rest from the Node. The API server names the field.
    pub fn refused(&mut self, view: &View, error: &ApiError) {
        let fields = [
            ("metadata.labels", TemplatePart::Metadata),
            ("metadata.annotations", TemplatePart::Metadata),
            (".taints", TemplatePart::Taints),
            ("status.capacity", TemplatePart::Capacity),
        ];
        let named = fields
            .into_iter()
            .filter(|(field, _)| error.status == 422 && error.message.contains(field));
        self.refused.extend(named.map(|(_, part)| (part, template_version(view))));
    }

    pub fn was_node_deleted(&self, view: &View) -> bool {
        let deleted = view.node.map_or(self.node_vanished, |node| node.metadata.is_deleting());
        deleted && (!view.awaits_vm() || view.is_restored())
    }
}

/// For a Node whose Machine is in the midst of a driver call, which may hang.
pub fn taint_exposed_node(facts: Facts, node: &Node) -> Plan {
    let mut plan = Plan::default();
    let change = node_edit::edit(node, |node| {
        node_edit::set_taint(node, keys::STARTUP_TAINT, true, facts.now);
        let applied: NodeTemplate = last_applied(node, keys::LAST_APPLIED_TEMPLATE);
        apply_template(node, &applied, &applied);
    });
    plan.write(change, "its VM is not initialized");
    plan
}

fn template_version(view: &View) -> (i64, u64) {
    let class = view.facts.cache.classes.get(&view.machine.spec.class.name);
    (view.meta().generation, class.map_or(0, |class| class.metadata.version()))
}

/// Whether the Machine's deployment is sharing its Machines between sets. Never so if this half runs
/// alone, as the other may not be rootstock's.
fn is_in_rollout(view: &View) -> bool {
    let cache = view.facts.cache;
    let set = cache.set_of(view.meta()).filter(|_| view.facts.settings.fleet_half);
    let deployment = set.and_then(|set| cache.deployment_of(set));
    deployment.filter(|deployment| !deployment.spec.paused).is_some_and(|deployment| {
        cache.sets_owned_by(&deployment.metadata.uid).filter(|set| set.spec.replicas > 0).count()
            > 1
    })
}

fn claim(view: &View, node: &mut Node) {
    // The fleet half would add this a moment later, with a write of its own.
    let is_new =
        *view.phase() != Phase::Running && !node.metadata.has_finalizer(keys::NODE_FINALIZER);
    if is_new
        && view.facts.settings.shield_nodes_during_rollout
        && is_in_rollout(view)
        && node.metadata.annotation(keys::SCALE_DOWN_DISABLED).is_none()
    {
        node_edit::shield_from_autoscaler(node);
    }
    node_edit::rejoin_load_balancers(node);
    let meta = &mut node.metadata;
    let is_deleting = meta.is_deleting();
    set_finalizer(&mut meta.finalizers, keys::NODE_FINALIZER, !is_deleting);
    meta.annotations.remove(keys::NOT_MANAGED);
    if view.name().len() <= keys::MAX_LABEL_LENGTH {
        meta.labels.insert(keys::MACHINE_NAME.to_owned(), view.name().to_owned());
    }
}

/// Unreadable JSON counts as empty.
fn last_applied<T: DeserializeOwned + Default>(node: &Node, key: &str) -> T {
    node.metadata
        .annotation(key)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

fn apply_template(node: &mut Node, applied: &NodeTemplate, wanted: &NodeTemplate) {
    apply_map(&mut node.metadata.labels, &applied.metadata.labels, &wanted.metadata.labels);
    apply_map(
        &mut node.metadata.annotations,
        &applied.metadata.annotations,
        &wanted.metadata.annotations,
    );
    apply_taints(&mut node.spec.taints, &applied.spec.taints, &wanted.spec.taints);
    // Upstream removes the recorded taints that the template lacks, and so the start-up taint too.
    let mut record = wanted.clone();
    let startup_taint = node.spec.taints.iter().filter(|it| it.key == keys::STARTUP_TAINT);
    if !wanted.spec.taints.iter().any(|it| it.key == keys::STARTUP_TAINT) {
        record.spec.taints.extend(startup_taint.cloned());
    }
    let is_recorded = applied.metadata.labels == record.metadata.labels
        && applied.metadata.annotations == record.metadata.annotations
        && applied.spec.taints == record.spec.taints;
    if !is_recorded {
        let (key, record) = (keys::LAST_APPLIED_TEMPLATE.to_owned(), json!(record).to_string());
        node.metadata.annotations.insert(key, record);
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
fn wanted_capacity(view: &View) -> Option<Capacity> {
    let class = view.facts.cache.classes.get(&view.machine.spec.class.name)?;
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
