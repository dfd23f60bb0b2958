//! A deployment's status.

use rootstock_api::MachineDeploymentStatus;

use super::conditions;
use super::pool::{Pool, size_of};
use crate::Plan;
use crate::fleet::memory::DeploymentMemory;
use crate::fleet::replacement::Backlog;
use crate::fleet::replicas::{self, ReplicaCounts};

/// What a pass has found that the sets do not show.
#[derive(Default)]
pub struct Findings {
    /// Nothing is left to write to any set.
    pub sets_are_sized: bool,
    pub collisions: Option<i32>,
    pub backlog: Backlog,
}

pub fn publish(pool: &Pool, known: &mut DeploymentMemory, found: Findings, plan: &mut Plan) {
    let (meta, old) = (&pool.deployment.metadata, &pool.deployment.status);
    let mut new = counted(pool);
    // Gardener takes the counts of an observed generation for its outcome.
    if found.sets_are_sized || meta.is_deleting() {
        new.observed_generation = meta.generation;
    }
    new.collision_count = found.collisions.filter(|count| *count != 0).or(old.collision_count);
    let creation = known.creation.clone();
    // The pass that follows a write to a set comes at once, and has more to tell.
    let is_premature = !found.sets_are_sized && !meta.is_deleting() && creation.is_none();
    conditions::update(pool, &mut new, creation, &found.backlog, plan);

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
    let counts = ReplicaCounts::of(pool.set_views());
    let wanted: i64 = pool.set_views().map(|view| size_of(view.set)).sum();
    MachineDeploymentStatus {
        replicas: counts.replicas,
        updated_replicas: ReplicaCounts::of(&pool.current).replicas,
        ready_replicas: counts.ready,
        available_replicas: counts.available,
        unavailable_replicas: replicas::narrow(wanted - i64::from(counts.available)),
        preserved_failed_replicas: counts.preserved_failed,
        failed_machines: replicas::failed_machines(pool.set_views()),
        observed_generation: old.observed_generation,
        collision_count: old.collision_count,
        conditions: old.conditions.clone(),
    }
}
