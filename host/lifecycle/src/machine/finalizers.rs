//! When classes, Secrets and Nodes without a Machine may disappear.

use std::time::Duration;

use rootstock_api::{MachineClass, keys};

use super::memory::Memory;
use super::node_edit;
use super::validation::{validate, validated};
use crate::action::{Action, Finished, Outcome, Target, set_finalizer};
use crate::object::Kind;
use crate::plan::{Facts, Plan, Subject};

/// How long a deleted class is held for a last sweep whose listing fails.
const LISTING_PATIENCE: Duration = Duration::from_mins(1);

pub(crate) fn plan_class(
    facts: Facts,
    memory: &mut Memory,
    name: &str,
    finished: Vec<Finished>,
) -> Plan {
    let mut plan = Plan::default();
    let Some(class) = facts.cache.classes.get(name) else { return plan };
    for step in finished {
        match step.outcome {
            Outcome::Driver(answer) => validated(facts, memory, class, answer, &mut plan),
            Outcome::Failed(error) if !error.is_conflict() => {
                let about = Target::of(Kind::Class, &class.metadata);
                plan.warn(about, "WriteFailed", format!("Cannot change its finalizer: {error}"));
            }
            _ => {}
        }
    }
    validate(facts, memory, name, &mut plan);

    let meta = &class.metadata;
    let in_use = facts.cache.machines_of_class(name).next().is_some();
    if let Some(state) = memory.classes.get_mut(name).filter(|_| in_use) {
        state.unused_since = None;
    }
    let wanted = if meta.has_finalizer(keys::FINALIZER) {
        in_use || awaits_last_sweep(facts, memory, class, &mut plan)
    } else {
        in_use && !meta.is_deleting()
    };
    if (wanted || !facts.cache.is_stale())
        && let Some(action) = Action::finalizer(Kind::Class, meta, keys::FINALIZER, wanted)
    {
        plan.act(action, if wanted { "a Machine uses it" } else { "no Machine uses it" });
    }
    plan
}

/// The last class of a list scope takes with it the means to find that scope's orphans.
fn awaits_last_sweep(
    facts: Facts,
    memory: &mut Memory,
    class: &MachineClass,
    plan: &mut Plan,
) -> bool {
    let Some(state) = memory.classes.get_mut(&class.metadata.name) else { return false };
    let is_first_look = state.unused_since.is_none();
    let since = *state.unused_since.get_or_insert(facts.now);
    let Some(scope) = state.list_scope() else { return state.validation.is_none() };
    let stays = |name: &str| {
        let other = facts.cache.classes.get(name).filter(|_| name != class.metadata.name);
        other.is_some_and(|other| !other.metadata.is_deleting())
    };
    if memory
        .classes
        .iter()
        .any(|other| stays(&other.class.name) && other.list_scope().as_ref() == Some(&scope))
    {
        return false;
    }
    let patience = match memory.sweep.ownerless_after(&scope, since) {
        Some(0) => return false,
        Some(_) => facts.settings.orphan_min_age + LISTING_PATIENCE * 3,
        None => LISTING_PATIENCE,
    };
    if facts.now >= since + patience {
        let message = "Released before a sweep found its cloud account free of ownerless VMs; look for leftovers";
        if class.metadata.is_deleting() {
            plan.warn(Target::of(Kind::Class, &class.metadata), "SweepIncomplete", message);
        }
        return false;
    }
    if is_first_look {
        memory.sweep.look_by(facts.now);
        plan.nudges.push(Subject::Sweep);
    }
    plan.wake_at(since + patience);
    true
}

pub(crate) fn plan_secret(facts: Facts, name: &str) -> Plan {
    let mut plan = Plan::default();
    let Some(secret) = facts.cache.secrets.get(name) else { return plan };
    let meta = &secret.metadata;
    let in_use = facts.cache.classes_using_secret(name).next().is_some();
    let may_change = if in_use { !meta.is_deleting() } else { !facts.cache.is_stale() };
    if in_use && secret.data_dropped {
        plan.act(Action::Read(Target::of(Kind::Secret, meta)), "a class needs its data");
    } else if may_change
        && let Some(action) = Action::finalizer(Kind::Secret, meta, keys::SECRET_FINALIZER, in_use)
    {
        plan.act(action, if in_use { "a class names it" } else { "no class names it" });
    }
    plan
}

/// Lets go of an old Node that no Machine claims. Each sweep asks for this.
pub(crate) fn plan_node(facts: Facts, name: &str) -> Plan {
    let mut plan = Plan::default();
    let Some(node) = facts.cache.nodes.get(name) else { return plan };
    let is_old = node.metadata.created() + facts.settings.creation_timeout < facts.now;
    if is_old && !facts.cache.is_stale() && facts.cache.machine_of(node).is_none() {
        let release = node_edit::edit(node, |node| {
            set_finalizer(&mut node.metadata, keys::NODE_FINALIZER, false);
            node.metadata.annotations.insert(keys::NOT_MANAGED.to_owned(), "1".to_owned());
        });
        if let Some(action) = release {
            plan.act(action, "no Machine claims it");
        }
    }
    plan
}
