//! A MachineSet keeps as many Machines as its spec says.

mod aside;
mod creation;
mod freeze;
mod outcomes;
mod removal;
mod status;
mod upkeep;

use rootstock_api::{MachineDeployment, MachineSet, keys};

use super::member::time_annotation;
use super::memory::{Memory, SetMemory};
use super::ownership::Remains;
use super::set_view::SetView;
use super::{ownership, validation};
use crate::{Cache, Cluster, Facts, Finished, Kind, Plan};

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
        let present = view.present().iter().map(|member| &member.machine);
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
    let deployment = deployment_of(facts.cache, set)
        .filter(|deployment| validation::check_deployment(deployment, facts.settings).is_ok());
    let frozen = freeze::check(known, view, deployment, plan);
    let waiting = removal::remove(known, view, deployment, plan);
    aside::release(view, deployment, plan);
    let may_grow = frozen.is_none() && creation::is_allowed(set, deployment);
    creation::create(known, &mut memory.random, view, may_grow, plan);
    upkeep::keep_up(known, view, plan);
    status::publish(known, view, status::Notes { frozen, waiting }, plan);
}

/// The set's owner, or else the deployment that is about to adopt it.
fn deployment_of<'a>(cache: &'a Cache, set: &MachineSet) -> Option<&'a MachineDeployment> {
    let deployment = match set.metadata.controller() {
        Some(owner) => cache.deployments.get(&owner.name).filter(|it| it.metadata.uid == owner.uid),
        None => cache.deployments.iter().find(|deployment| {
            deployment.spec.selector.as_ref().is_some_and(|it| it.matches(&set.metadata.labels))
        }),
    };
    deployment.map(AsRef::as_ref)
}
