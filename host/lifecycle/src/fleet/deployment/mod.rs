//! A MachineDeployment sizes its sets, so that the one with its template ends up with all Machines.

mod conditions;
mod history;
mod in_place;
mod lost_resize;
mod marks;
mod new_set;
mod pool;
mod set_upkeep;
mod sizes;
mod status;
mod steering;
mod targeted;
mod unhashed;

use std::sync::Arc;

use rootstock_api::{MachineDeployment, MachineDeploymentStatus, keys};

use self::pool::{Pool, size_of};
use self::sizes::Sizes;
use super::memory::{DeploymentMemory, Memory};
use super::ownership::Remains;
use super::replacement::{Backlog, Replacer};
use super::{ownership, validation};
use crate::policy::annotation_faults;
use crate::{Cluster, Edit, Facts, Finished, Kind, Object, Plan, gate};

pub fn plan_deployment(
    facts: Facts,
    memory: &mut Memory,
    name: &str,
    finished: Vec<Finished>,
) -> Plan {
    let mut plan = Plan::after(&finished);
    let known = memory.deployments.remove(name);
    let Some(deployment) = facts.cache.deployments.get(name) else { return plan };
    let mut known = match known.filter(|known| known.parent.target.uid == deployment.metadata.uid) {
        Some(mut known) => {
            known.parent.learn(&finished, &mut plan);
            new_set::learn(facts, &mut known, &finished, &mut plan);
            lost_resize::learn(&mut known, &finished);
            known
        }
        None => DeploymentMemory::new(&deployment.metadata),
    };
    known.parent.told_of_outage &= facts.cache.is_stale();
    let faults = annotation_faults(&Object::Deployment(Arc::clone(deployment)), facts.settings);
    known.parent.check_annotations(faults, &mut plan);
    if !lost_resize::void(facts, &mut known, &mut plan)
        && !known.parent.resolve_doubts(Cluster::Control, &mut plan)
    {
        let mut pool = Pool::open(facts, memory, deployment);
        pool.unsure = known.parent.unsure(facts.now, &mut plan).len() as i64;
        pool.standstill.iter().filter_map(|wait| wait.until).for_each(|until| plan.wake_at(until));
        decide(memory, &mut known, &mut pool, &mut plan);
        pool.close(memory);
    }
    memory.deployments.insert(name.to_owned(), known);
    plan
}

fn decide(memory: &Memory, known: &mut DeploymentMemory, pool: &mut Pool, plan: &mut Plan) {
    let (facts, deployment, meta) = (pool.facts, pool.deployment, &pool.deployment.metadata);
    if meta.is_deleting() {
        let sets = Remains {
            kind: Kind::Set,
            is_empty: pool.set_views().next().is_none(),
            present: pool.set_views().map(|view| &view.set.metadata),
        };
        let orphaning = memory.orphaning.contains(&meta.uid);
        if ownership::wind_up(facts, &known.parent, meta, sets, orphaning, plan) {
            status::publish(pool, known, status::Findings::default(), plan);
        }
    } else if let Err(problem) = validation::check_deployment(deployment, facts.settings) {
        known.parent.complain(meta, "InvalidSpec", problem, plan);
    } else if let Err(problem) = validation::check_selects_some(deployment) {
        refuse_to_select_all(known, deployment, problem, plan);
    } else if let Some(problem) = pool.unreadable_set() {
        known.parent.complain(meta, "InvalidSpec", problem, plan);
    } else if prepare(pool, known, plan) {
        marks::check_off(pool);
        steer(pool, known, plan);
    }
}

/// Does what must be done before any set is resized, a stage to a pass. True once nothing is left.
fn prepare(pool: &Pool, known: &DeploymentMemory, plan: &mut Plan) -> bool {
    let busy = pool.claims.settle(&known.parent, &pool.deployment.metadata, Kind::Set, plan)
        || pass_on_unfreeze(pool, plan)
        || unhashed::add_hashes(pool, plan)
        || targeted::mark(pool, plan)
        || history::roll_back(pool, plan);
    !busy
}

fn steer(pool: &Pool, known: &mut DeploymentMemory, plan: &mut Plan) {
    let mut found = status::Findings::default();
    if new_set::earlier_may_land(pool, known, plan) {
        return status::publish(pool, known, found, plan);
    }
    if pool.current.is_none() && sizes::may_begin(pool) {
        found.collisions = Some(new_set::create(pool, plan));
    } else {
        let sizes = sizes::next(pool);
        let gives_up = sizes.shrinks_a_set() || in_place::is_running(pool);
        if gives_up && let Err(wait) = gate::shrink(pool.facts) {
            known.parent.explain_wait(&wait, plan);
        } else {
            set_upkeep::apply(pool, &sizes, plan);
            found.sets_are_sized = plan.steps().is_empty();
            marks::converge(pool, &sizes, found.sets_are_sized, &known.parent, plan);
        }
        found.backlog = replace(pool, &sizes, found.sets_are_sized, plan);
    }
    mirror_sets(pool, plan);
    gather_set_aside(pool, plan);
    if found.sets_are_sized {
        history::trim(pool, plan);
    }
    status::publish(pool, known, found, plan);
}

/// Waits for a pass in which the sets have their sizes and no Node is selected, as those take from
/// the same surge and the same spare Machines.
fn replace(pool: &Pool, sizes: &Sizes, sets_are_sized: bool, plan: &mut Plan) -> Backlog {
    let is_rolling = pool.is_rolling() && !in_place::is_running(pool);
    let sets = sizes.slots.iter().filter(|slot| !slot.view.set.metadata.is_deleting());
    let replacer = Replacer {
        facts: pool.facts,
        deployment: Some(pool.deployment),
        limits: pool.limits,
        sets: sets
            .map(|it| (it.view, size_of(it.view.set), is_rolling && !it.is_current))
            .collect(),
        selected: sizes.about_to_drain(),
        unsure: pool.unsure,
    };
    let may_act = sets_are_sized && (!in_place::is_running(pool) || plan.steps().is_empty());
    if may_act { replacer.advance(plan) } else { replacer.advance(&mut Plan::default()) }
}

/// An old set is deleted once it counts no Machine, by Gardener too, and would take them with it.
fn gather_set_aside(pool: &Pool, plan: &mut Plan) {
    let Some(current) = &pool.current else { return };
    let aside = pool.old.iter().flat_map(|view| view.census.aside()).map(|it| &it.metadata);
    for machine in aside.filter(|machine| !machine.is_deleting()) {
        plan.write(ownership::hand_over(machine, current.set).action(), "it outlasts its set");
    }
}

fn pass_on_unfreeze(pool: &Pool, plan: &mut Plan) -> bool {
    let mut edit = Edit::new(Kind::Deployment, &pool.deployment.metadata);
    let asked = plan
        .write(edit.annotate(keys::UNFREEZE, None).action(), "the request has been passed on")
        .is_wanted();
    for set in pool.frozen_sets().filter(|_| asked) {
        let mut edit = Edit::new(Kind::Set, &set.metadata);
        let reason = "its deployment is to unfreeze";
        plan.write(edit.annotate(keys::UNFREEZE, Some(keys::TRUE)).action(), reason);
    }
    asked
}

/// Shows the current revision, and any set's freeze, on the deployment.
fn mirror_sets(pool: &Pool, plan: &mut Plan) {
    let meta = &pool.deployment.metadata;
    let mut edit = Edit::new(Kind::Deployment, meta);
    if let Some(current) = &pool.current {
        edit.annotate(
            keys::REVISION,
            Some(&history::revision_for(pool, Some(current.set)).to_string()),
        );
    }
    if pool.frozen_sets().next().is_some() {
        edit.label(keys::FREEZE, Some(keys::TRUE));
    } else if meta.label(keys::FREEZE) == Some(keys::TRUE) {
        edit.label(keys::FREEZE, None);
    }
    plan.write(edit.action(), "show the revision and freeze of its sets");
}

fn refuse_to_select_all(
    known: &mut DeploymentMemory,
    deployment: &MachineDeployment,
    message: String,
    plan: &mut Plan,
) {
    let MachineDeployment { metadata, status, .. } = deployment;
    known.parent.complain(metadata, "SelectingAll", message, plan);
    let observed =
        MachineDeploymentStatus { observed_generation: metadata.generation, ..status.clone() };
    known.parent.write_status(metadata, status, &observed, plan);
}
