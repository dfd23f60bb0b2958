//! A deployment's status.

use rootstock_api::MachineDeploymentStatus;

use super::conditions;
use super::pool::{Pool, size_of};
use crate::fleet::memory::DeploymentMemory;
use crate::fleet::tally::{self, Tally};
use crate::plan::Plan;

/// What a pass has found that the sets do not show.
#[derive(Default)]
pub struct Pass {
    /// Nothing is left to write to any set.
    pub sets_are_sized: bool,
    pub collisions: Option<i32>,
}

pub fn publish(pool: &Pool, known: &mut DeploymentMemory, pass: Pass, plan: &mut Plan) {
    let (meta, old) = (&pool.deployment.metadata, &pool.deployment.status);
    let mut new = counted(pool);
    // Gardener takes the counts of an observed generation for its outcome.
    if pass.sets_are_sized || meta.is_deleting() {
        new.observed_generation = meta.generation;
    }
    new.collision_count = pass.collisions.filter(|count| *count != 0).or(old.collision_count);
    let creation = known.creation.clone();
    // The pass that follows a write to a set comes at once, and has more to tell.
    let is_premature = !pass.sets_are_sized && !meta.is_deleting() && creation.is_none();
    conditions::update(pool, &mut new, creation, plan);

    known.creation.take_if(|_| new == *old);

    let is_news = conditions::verdicts(&new).ne(conditions::verdicts(old))
        || new.observed_generation != old.observed_generation
        || pool.is_complete();
    let urgent = (is_news && !is_premature) || new.collision_count != old.collision_count;
    if known.parent.status_is_due(new != *old, urgent, pool.facts.now, plan) {
        known.parent.write_status(meta, old, &new, plan);
    }
}

fn counted(pool: &Pool) -> MachineDeploymentStatus {
    let old = &pool.deployment.status;
    let tally = Tally::of(pool.rosters());
    let wanted: i64 = pool.rosters().map(|roster| size_of(roster.set)).sum();
    MachineDeploymentStatus {
        replicas: tally.replicas,
        updated_replicas: Tally::of(&pool.current).replicas,
        ready_replicas: tally.ready,
        available_replicas: tally.available,
        unavailable_replicas: tally::narrow(wanted - i64::from(tally.available)),
        preserved_failed_replicas: tally.preserved_failed,
        failed_machines: tally::failed_machines(pool.rosters()),
        observed_generation: old.observed_generation,
        collision_count: old.collision_count,
        conditions: old.conditions.clone(),
    }
}
