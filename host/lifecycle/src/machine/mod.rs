//! The machine half: Machines, their classes and Secrets, Nodes, and the orphan sweep.

mod answers;
mod capacity;
mod class;
mod creation;
mod creation_status;
mod deletion;
mod drain;
mod entropy;
mod failure;
mod finalizers;
mod health;
mod identity;
mod in_place;
mod launch;
mod limits;
mod memory;
mod node_edit;
mod orphans;
mod outage;
mod pass;
mod preservation;
mod progress;
mod token;
mod upkeep;
mod validation;
mod wake;
mod witness;

use rootstock_api::{Phase, keys};

pub(crate) use self::finalizers::{plan_class, plan_node, plan_secret};
pub(crate) use self::memory::Memory;
pub(crate) use self::orphans::plan_sweep;
pub(crate) use self::outage::plan_api_check;
use self::pass::Pass;
pub(crate) use self::wake::{affected, driver_changed, held_back, pod_changed};
use crate::action::{Action, Finished};
use crate::object::Kind;
use crate::plan::{Facts, Plan};

pub(crate) fn plan_machine(
    facts: Facts,
    memory: &mut Memory,
    name: &str,
    finished: Vec<Finished>,
) -> Plan {
    let remembered = memory.machines.remove(name);
    memory.repairs.release(name);
    let machine = facts.cache.machines.get(name);
    // Outcomes that belong to an earlier Machine of this name are dropped with its record.
    let (mut record, finished) = match (remembered, machine) {
        (Some(record), Some(machine)) if record.uid == machine.metadata.uid => (record, finished),
        (remembered, _) => {
            if let Some(node) = remembered.and_then(|record| record.draining) {
                memory.drains.remove(&node);
            }
            (Box::default(), Vec::new())
        }
    };
    let Some(machine) = machine else { return Plan::default() };
    record.uid.clone_from(&machine.metadata.uid);

    let mut pass = Pass::new(facts, machine, &mut record, memory);
    answers::absorb(&mut pass, finished);
    if machine.metadata.is_deleting() {
        deletion::advance(&mut pass);
    } else if pass.memory.outage.is_frozen() {
        identity::store(&mut pass);
        if pass.is_being_created() {
            pass.warn_once(
                "Frozen",
                "Its creation waits until the API servers can be reached".to_owned(),
            );
        }
    } else {
        tend(&mut pass);
    }
    let plan = pass.finish();
    memory.machines.insert(name.to_owned(), record);
    plan
}

/// Looks after a Machine that is wanted.
fn tend(pass: &mut Pass) {
    let meta = &pass.machine.metadata;
    limits::warn_of_bad_fields(pass);
    if !meta.has_finalizer(keys::FINALIZER) && launch::begin(pass) {
        return creation::show_if_refused(pass);
    }
    if node_was_deleted(pass) {
        return pass.plan.act(Action::delete(Kind::Machine, meta), "its Node was deleted");
    }
    if identity::store(pass) && !pass.after_failure {
        return;
    }
    upkeep::sync_node(pass);
    preservation::advance(pass);
    match pass.machine.phase() {
        Phase::Unset | Phase::CrashLoopBackOff => creation::advance(pass),
        _ if pass.facts.settings.has_target_cluster => {
            launch::recover_lost_id(pass);
            in_place::advance(pass);
            health::judge(pass);
        }
        _ => {}
    }
}

fn node_was_deleted(pass: &Pass) -> bool {
    let deleted = match pass.node {
        Some(node) => node.metadata.is_deleting(),
        None => pass.record.node_vanished,
    };
    deleted && (!pass.is_being_created() || pass.is_restored())
}
