//! A deployment's conditions, which Gardener and the autoscaler steer by.

use jiff::{SignedDuration, Timestamp};
use rootstock_api::keys::{FALSE, FROZEN, REPLICA_FAILURE, ROLLOUT_WAITING, TRUE};
use rootstock_api::{
    DeploymentCondition, MachineDeploymentStatus, MachineSet, SetCondition, whole_seconds,
};

use super::new_set::CREATE_ERROR;
use super::pool::Pool;
use super::steering;
use crate::Plan;
use crate::fleet::member::lacks_capacity;
use crate::fleet::memory::Creation;
use crate::fleet::replacement::Backlog;

const AVAILABLE: &str = "Available";
const PROGRESSING: &str = "Progressing";
const UNKNOWN: &str = "Unknown";

// Reasons of `Progressing`.
const CREATED: &str = "NewMachineSetCreated";
const FOUND: &str = "FoundNewMachineSet";
const UPDATED: &str = "MachineSetUpdated";
const COMPLETE: &str = "NewMachineSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";
const RESUMED: &str = "DeploymentResumed";

/// Brings the conditions of `status` in line with its counts.
pub fn update(
    pool: &Pool,
    status: &mut MachineDeploymentStatus,
    creation: Option<Creation>,
    backlog: &Backlog,
    plan: &mut Plan,
) {
    let usable = i64::from(status.available_replicas) + i64::from(status.preserved_failed_replicas);
    let mut conditions = Conditions { status, now: whole_seconds(pool.facts.now) };
    if usable >= pool.limits.least_available() {
        let message = "Deployment has minimum availability.";
        conditions.set(AVAILABLE, TRUE, "MinimumReplicasAvailable", message);
    } else {
        let message = "Deployment does not have minimum availability.";
        conditions.set(AVAILABLE, FALSE, "MinimumReplicasUnavailable", message);
    }
    if pool.is_paused() {
        conditions.pause();
    } else if let Some(wait) = &pool.standstill {
        // Gardener takes any other status for ill health.
        conditions.say(PROGRESSING, ROLLOUT_WAITING, &format!("The rollout stands still: {wait}"));
    } else if !pool.deployment.metadata.is_deleting() {
        conditions.track_progress(pool, creation);
        conditions.check_deadline(pool, plan);
    }
    conditions.copy_from_sets(pool);
    for (kind, news) in steering::conditions(pool, backlog) {
        match news {
            Some((reason, message)) => conditions.say(kind, reason, &message),
            None => conditions.remove(kind),
        }
    }
}

/// The last rollout has ended, whatever scaling and replacements have come since.
pub fn has_completed(status: &MachineDeploymentStatus) -> bool {
    status.conditions.iter().any(|it| it.kind == PROGRESSING && it.reason == COMPLETE)
}

/// The conditions without their times and messages.
pub fn verdicts(status: &MachineDeploymentStatus) -> impl Iterator<Item = [&String; 3]> {
    status.conditions.iter().map(|it| [&it.kind, &it.status, &it.reason])
}

struct Conditions<'a> {
    status: &'a mut MachineDeploymentStatus,
    now: Timestamp,
}

impl Conditions<'_> {
    fn pause(&mut self) {
        if self.progress() != Some(TIMED_OUT) {
            self.set(PROGRESSING, UNKNOWN, PAUSED, "Deployment is paused");
        }
    }

    fn track_progress(&mut self, pool: &Pool, creation: Option<Creation>) {
        let current = pool.current.as_ref().map(|view| &view.set.metadata.name);
        let all_updated = self.status.replicas == self.status.updated_replicas;
        let was_complete = self.progress() == Some(COMPLETE);
        match (creation, current) {
            (Some(Creation::Refused { message }), None) => {
                return self.set(PROGRESSING, FALSE, CREATE_ERROR, &message);
            }
            (Some(Creation::Created), Some(set)) => {
                self.renew(CREATED, &format!("Created new machine set {set:?}"));
            }
            (_, Some(_)) if was_complete && all_updated => return,
            (_, None) if self.progress() == Some(CREATE_ERROR) => return,
            _ if has_advanced(pool, self.status)
                || self.progress() == Some(ROLLOUT_WAITING)
                || (was_complete && current.is_none()) =>
            {
                self.renew(UPDATED, &format!("{} is progressing.", subject(pool)));
            }
            (_, Some(set)) if self.is_of_another_rollout(set) => {
                self.renew(FOUND, &format!("Found new machine set {set:?}"));
            }
            _ if self.progress() == Some(PAUSED) => {
                self.set(PROGRESSING, UNKNOWN, RESUMED, "Deployment is resumed");
            }
            _ => {}
        }
        if pool.is_complete() || is_only_scaling(pool, self.status) {
            let message = format!("{} has successfully progressed.", subject(pool));
            self.set(PROGRESSING, TRUE, COMPLETE, &message);
        }
    }

    /// After a rollback, the deadline of the rollout that was given up must not count.
    fn is_of_another_rollout(&self, current: &str) -> bool {
        self.get(PROGRESSING).is_none_or(|progress| match &*progress.reason {
            COMPLETE | CREATE_ERROR => true,
            CREATED | FOUND | UPDATED | TIMED_OUT => {
                !progress.message.contains(&format!("{current:?}"))
            }
            _ => false,
        })
    }

    fn check_deadline(&mut self, pool: &Pool, plan: &mut Plan) {
        let running = self
            .get(PROGRESSING)
            .filter(|it| ![COMPLETE, TIMED_OUT, CREATE_ERROR].contains(&&*it.reason));
        let since = running.and_then(|condition| condition.last_update_time);
        let allowed = pool.deployment.spec.progress_deadline_seconds;
        let allowed = allowed.map(|seconds| SignedDuration::from_secs(seconds.into()));
        match since.zip(allowed).and_then(|(since, allowed)| since.checked_add(allowed).ok()) {
            Some(deadline) if deadline > pool.facts.now => plan.wake_at(deadline),
            Some(_) => {
                let message = format!("{} has timed out progressing.", subject(pool));
                self.set(PROGRESSING, FALSE, TIMED_OUT, &message);
            }
            None => {}
        }
    }

    fn copy_from_sets(&mut self, pool: &Pool) {
        match pool.set_views().find_map(|view| condition_of(view.set, REPLICA_FAILURE)) {
            Some(failure) => self.set(REPLICA_FAILURE, TRUE, &failure.reason, &failure.message),
            None => self.remove(REPLICA_FAILURE),
        }
        match pool.frozen_sets().next().map(|set| (set, condition_of(set, FROZEN))) {
            Some((_, Some(frozen))) => self.set(FROZEN, TRUE, &frozen.reason, &frozen.message),
            Some((set, None)) if self.get(FROZEN).is_none() => {
                let message = format!("MachineSet {:?} is frozen.", set.metadata.name);
                self.set(FROZEN, TRUE, "MachineDeploymentStateSync", &message);
            }
            Some(_) => {}
            None => self.remove(FROZEN),
        }
    }

    fn get(&self, kind: &str) -> Option<&DeploymentCondition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }

    fn progress(&self) -> Option<&str> {
        self.get(PROGRESSING).map(|condition| condition.reason.as_str())
    }

    fn remove(&mut self, kind: &str) {
        self.status.conditions.retain(|condition| condition.kind != kind);
    }

    /// Leaves the condition alone if it has this status and reason.
    fn set(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        if self.get(kind).is_none_or(|old| old.status != status || old.reason != reason) {
            self.put(kind, status, reason, message);
        }
    }

    /// For a condition that holds, and whose message matters.
    fn say(&mut self, kind: &str, reason: &str, message: &str) {
        if self.get(kind).is_none_or(|old| old.reason != reason || old.message != message) {
            self.put(kind, TRUE, reason, message);
        }
    }

    /// Records progress, from which the deadline counts afresh.
    fn renew(&mut self, reason: &str, message: &str) {
        self.put(PROGRESSING, TRUE, reason, message);
    }

    fn put(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        let unchanged = self.get(kind).filter(|old| old.status == status);
        let new = DeploymentCondition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            last_update_time: Some(self.now),
            last_transition_time: unchanged.map_or(Some(self.now), |old| old.last_transition_time),
        };
        match self.status.conditions.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = new,
            None => self.status.conditions.push(new),
        }
    }
}

/// No old Machine is left, and the pool is resized or waits for capacity. Shown as a rollout, that
/// would keep the autoscaler from withdrawing.
fn is_only_scaling(pool: &Pool, new: &MachineDeploymentStatus) -> bool {
    let old = &pool.deployment.status;
    let is_resized = old.observed_generation > 0
        && old.observed_generation != new.observed_generation
        && old.replicas == old.updated_replicas
        && old.conditions.iter().any(|it| {
            it.kind == PROGRESSING && [CREATED, FOUND, UPDATED, TIMED_OUT].contains(&&*it.reason)
        });
    let Some(current) = pool.current.as_ref().filter(|_| !pool.has_old_machines()) else {
        return false;
    };
    is_resized || current.census.failing().any(lacks_capacity)
}

/// More new Machines are no progress, since those that never join are replaced again and again.
/// Nor is the recovery of an old one, while no new one works.
fn has_advanced(pool: &Pool, new: &MachineDeploymentStatus) -> bool {
    let old = &pool.deployment.status;
    let outdated =
        |status: &MachineDeploymentStatus| status.replicas.saturating_sub(status.updated_replicas);
    let new_ones_work =
        pool.current.as_ref().is_some_and(|view| view.census.counts().available > 0);
    outdated(new) < outdated(old)
        || (new_ones_work && new.available_replicas > old.available_replicas)
}

fn subject(pool: &Pool) -> String {
    match &pool.current {
        Some(current) => format!("MachineSet {:?}", current.set.metadata.name),
        None => format!("MachineDeployment {:?}", pool.deployment.metadata.name),
    }
}

fn condition_of<'a>(set: &'a MachineSet, kind: &str) -> Option<&'a SetCondition> {
    set.status
        .conditions
        .iter()
        .find(|condition| condition.kind == kind && condition.status == TRUE)
}
