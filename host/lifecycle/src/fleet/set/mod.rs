//! A MachineSet keeps as many Machines as its spec says.

mod aside;
mod creation;
mod freeze;
mod outcomes;
mod removal;
mod status;
mod upkeep;

use std::sync::Arc;

use rootstock_api::keys;

use super::limits::Limits;
use super::member::time_annotation;
use super::memory::{Memory, SetMemory};
use super::ownership::Remains;
use super::replacement::Replacer;
use super::set_view::SetView;
use super::{ownership, validation};
use crate::policy::annotation_faults;
use crate::{Cluster, Facts, Finished, Kind, Object, Plan};

pub fn plan_set(facts: Facts, memory: &mut Memory, name: &str, finished: Vec<Finished>) -> Plan {
    let mut plan = Plan::after(&finished);
    let known = memory.sets.remove(name);
    let Some(set) = facts.cache.sets.get(name) else { return plan };
    let mut known = match known.filter(|known| known.parent.target.uid == set.metadata.uid) {
        Some(mut known) => {
            outcomes::learn(&mut known, facts.cache, &finished, &mut plan);
            known
        }
        None => SetMemory::new(facts, set),
    };
    known.parent.told_of_outage &= facts.cache.is_stale();
    if set.metadata.controller().is_none() {
        let faults = annotation_faults(&Object::Set(Arc::clone(set)), facts.settings);
        known.parent.check_annotations(faults, &mut plan);
    }
    if !known.parent.resolve_doubts(Cluster::Control, &mut plan) {
        known.condemned.clear();
        let scaler_time = time_annotation(&set.metadata, keys::SCALER_TIME);
        let view = SetView::open(facts, memory, set, scaler_time);
        decide(memory, &mut known, &view, &mut plan);
        view.close(memory);
    }
    memory.sets.insert(name.to_owned(), known);
    plan
}

fn decide(memory: &mut Memory, known: &mut SetMemory, view: &SetView, plan: &mut Plan) {
    let facts = view.facts;
    let (set, meta) = (view.set, &view.set.metadata);
    if meta.is_deleting() {
        let present = view.census.members().values().map(|member| &member.machine);
        let machines = Remains {
            kind: Kind::Machine,
            is_empty: view.census.members().is_empty() && view.census.aside().next().is_none(),
            present: present.chain(view.census.aside()).map(|machine| &machine.metadata),
        };
        let orphaning = memory.orphaning.contains(&meta.uid);
        if ownership::wind_up(facts, &known.parent, meta, machines, orphaning, plan) {
            status::publish(known, view, status::Notes::default(), plan);
        }
        return;
    }
    if let Err(problem) = validation::check_set(set) {
        return known.parent.complain(meta, "InvalidSpec", problem, plan);
    }
    if view.claims().settle(&known.parent, meta, Kind::Machine, plan) {
        return;
    }
    let owner = facts.cache.deployment_of(set).map(AsRef::as_ref);
    let deployment = owner.filter(|it| validation::check_deployment(it, facts.settings).is_ok());
    let frozen = freeze::check(known, view, deployment, plan);
    let waiting = removal::remove(known, view, deployment, plan);
    aside::release(view, deployment, plan);
    let may_grow = frozen.is_none() && creation::is_allowed(set, deployment);
    creation::create(known, &mut memory.random, view, may_grow, plan);
    upkeep::keep_up(known, view, plan);
    if owner.is_none() && meta.controller().is_none() && plan.steps().is_empty() {
        replace_alone(known, view, plan);
    }
    status::publish(known, view, status::Notes { frozen, waiting }, plan);
}

/// One Machine at a time, since a set has no strategy.
fn replace_alone(known: &mut SetMemory, view: &SetView, plan: &mut Plan) {
    let (facts, replicas) = (view.facts, i64::from(view.set.spec.replicas));
    let replacer = Replacer {
        facts,
        deployment: None,
        limits: Limits { replicas, surge: 1, unavailable: 0 },
        sets: vec![(view, replicas, false)],
        selected: 0,
        unsure: known.parent.unsure(facts.now, plan).len() as i64,
    };
    replacer.advance(plan);
}
