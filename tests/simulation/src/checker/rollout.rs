//! The part of **bounded-rollout** that guards surge and availability, for a world with one pool.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rootstock_api::{IntOrString, Machine, MachineDeployment, MachineSet, StrategyType};
use rootstock_lifecycle::Subject;

use super::bounds::BLINDNESS;
use super::{Verdict, ensure};
use crate::Change;
use crate::prelude::*;

const PROMISE: &str = "bounded-rollout";

#[derive(Default)]
pub(super) struct Judge {
    /// The widest limits of all specs that the host may still be acting on.
    limits: Option<Limits>,
    /// Since when the sets have been sized for the deployment's present spec.
    in_step_since: Option<Timestamp>,
    /// By name, when a Machine stopped being available without a set's doing.
    lost: BTreeMap<String, Timestamp>,
    /// By name, since when a Machine has been available.
    available_since: BTreeMap<String, Timestamp>,
    /// Sets and Machines that the host could not reckon with: it had given up on their creation,
    /// or a restore brought them back from deletion.
    surprises: BTreeSet<String>,
    /// Sizes that sets have had, and until when.
    past_sizes: Vec<(String, i32, Timestamp)>,
}

#[derive(Clone, Copy)]
struct Limits {
    most: i32,
    least_available: i32,
}

impl Limits {
    /// As for a Deployment of pods: a percentage of surge is rounded up and one of unavailability
    /// down, and if both come to nothing, one Machine may be unavailable.
    fn of(pool: &MachineDeployment) -> Self {
        let (replicas, strategy) = (pool.spec.replicas, &pool.spec.strategy);
        let (surge, unavailable) =
            match (&strategy.kind, &strategy.rolling_update, &strategy.in_place_update) {
                (StrategyType::RollingUpdate, Some(it), _) => (&it.max_surge, &it.max_unavailable),
                (StrategyType::InPlaceUpdate, _, Some(it)) => (&it.max_surge, &it.max_unavailable),
                _ => return Self { most: replicas, least_available: 0 },
            };
        let surge = in_machines(surge.as_ref(), replicas).ceil() as i32;
        let unavailable = in_machines(unavailable.as_ref(), replicas).floor() as i32;
        let unavailable = if surge == 0 { unavailable.max(1) } else { unavailable };
        let has_floor =
            strategy.kind == StrategyType::RollingUpdate && !pool.metadata.is_deleting();
        Self {
            most: replicas + surge,
            least_available: if has_floor { replicas - unavailable } else { 0 },
        }
    }
}

fn in_machines(bound: Option<&IntOrString>, replicas: i32) -> f64 {
    match bound {
        Some(IntOrString::Int(count)) => *count as f64,
        Some(IntOrString::String(text)) => {
            let percent: f64 = text.trim_end_matches('%').parse().unwrap_or_default();
            percent * f64::from(replicas) / 100.0
        }
        None => 0.0,
    }
}

fn is_available(machine: &Machine) -> bool {
    *machine.phase() == Phase::Running && !machine.metadata.is_deleting()
}

/// From its name, which outlives a restore as owner references do not.
fn set_of(machine: &str) -> &str {
    machine.rsplit_once('-').map_or("", |(set, _)| set)
}

impl Judge {
    pub(super) fn change(
        &mut self,
        world: &World,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        let before = change.before.as_deref();
        if !matches!(change.after.kind(), Kind::Machine | Kind::Set | Kind::Deployment) {
            return Ok(());
        }
        self.follow_spec(world, change);
        let is_late = before.is_none() && cause.is_some_and(|cause| cause.landed_late());
        let may_be_revived = change.removed && !change.by_host && change.after.meta().is_deleting();
        if is_late || may_be_revived {
            self.surprises.insert(change.after.key.clone());
        }
        if let (Some(before), Some(after)) =
            (before.and_then(|before| before.set()), change.after.set())
            && before.spec.replicas != after.spec.replicas
        {
            self.past_sizes.push((before.name().to_owned(), before.spec.replicas, change.at));
            return self.check_resize(world, before, after);
        }
        let Some(machine) = change.after.machine() else { return Ok(()) };
        let (name, by_set) =
            (machine.name(), cause.is_some_and(|cause| matches!(cause.subject, Subject::Set(_))));
        if is_available(machine) && !change.removed {
            self.available_since.entry(name.to_owned()).or_insert(change.at);
            self.lost.remove(name);
        } else if let Some(since) = self.available_since.remove(name) {
            if by_set && world.since(since) > BLINDNESS {
                return self.check_deletion(world, machine);
            }
            self.lost.insert(name.to_owned(), change.at);
        }
        if before.is_none() && by_set { self.check_surge(world, name) } else { Ok(()) }
    }

    fn follow_spec(&mut self, world: &World, change: &Change) {
        let Some(pool) = world.api.deployments().next() else { return };
        let own = Limits::of(pool);
        let is_settled = self.in_step_since.is_some_and(|since| world.since(since) > BLINDNESS);
        let is_edit = change.after.kind() == Kind::Deployment
            && change
                .before
                .as_ref()
                .is_none_or(|before| before.meta().generation != change.after.meta().generation);
        let earlier = match change.before.as_ref().and_then(|before| before.deployment()) {
            _ if !is_settled => self.limits.unwrap_or(own),
            Some(before) => Limits::of(before),
            None => own,
        };
        self.limits = Some(Limits {
            most: earlier.most.max(own.most),
            least_available: earlier.least_available.min(own.least_available),
        });
        let sizes: i32 = world.api.sets().map(|set| set.spec.replicas).sum();
        let is_in_step = !is_edit
            && pool.status.observed_generation == pool.metadata.generation
            && sizes <= own.most;
        self.in_step_since = (is_in_step || (is_settled && !is_edit))
            .then(|| self.in_step_since.unwrap_or(change.at));
    }

    fn surely_available_in(&self, set: &str) -> i32 {
        self.available_since.keys().filter(|name| set_of(name) == set).count() as i32
    }

    /// With those that the host may not yet know to be lost.
    fn available_in(&self, world: &World, set: &str) -> i32 {
        let lately = self
            .lost
            .iter()
            .filter(|(name, at)| set_of(name) == set && world.since(**at) < BLINDNESS)
            .count();
        self.surely_available_in(set) + lately as i32
    }

    fn check_surge(&self, world: &World, name: &str) -> Verdict {
        let Some(limits) = self.limits else { return Ok(()) };
        let counts = |machine: &&std::sync::Arc<Machine>| {
            !machine.metadata.is_deleting()
                && *machine.phase() != Phase::Failed
                && ![machine.name(), set_of(machine.name())]
                    .iter()
                    .any(|name| self.surprises.contains(*name))
        };
        let present = world.api.machines().filter(counts).count() as i32;
        ensure(present <= limits.most, PROMISE, "pool", || {
            format!("{name} is one of {present} Machines, and {} are allowed", limits.most)
        })
    }

    /// A deployment chooses how many go.
    fn check_resize(&self, world: &World, before: &MachineSet, after: &MachineSet) -> Verdict {
        let is_named = |pool: &std::sync::Arc<MachineDeployment>| {
            let named =
                pool.metadata.annotation("node.machine.sapcloud.io/trigger-deletion-by-mcm");
            named.is_some_and(|names| names.contains(after.name()))
        };
        if world.api.deployments().any(is_named) {
            // The autoscaler chose, not the host.
            return Ok(());
        }
        let kept = |set: &MachineSet| set.spec.replicas.min(self.available_in(world, set.name()));
        let (total, least) = (
            world.api.sets().map(|set| kept(set)).sum::<i32>(),
            self.limits.map_or(0, |limits| limits.least_available),
        );
        let costs_nothing =
            after.spec.replicas >= before.spec.replicas.min(self.surely_available_in(after.name()));
        ensure(costs_nothing || total >= least, PROMISE, "pool", || {
            format!(
                "cutting {} to {} leaves {total} available, and {least} must be",
                after.name(),
                after.spec.replicas
            )
        })
    }

    /// A set chooses which go: an available one only when it keeps as many as it should.
    fn check_deletion(&self, world: &World, machine: &Machine) -> Verdict {
        let name = machine.name();
        let set =
            world.api.sets().find(|set| set.name() == set_of(name) && !set.metadata.is_deleting());
        let is_judged = self.limits.is_some_and(|limits| limits.least_available > 0)
            && machine.metadata.annotation(keys::PRIORITY) != Some("1");
        let Some(set) = set.filter(|_| is_judged) else { return Ok(()) };
        let lately = self
            .past_sizes
            .iter()
            .filter(|(owner, _, until)| owner == set.name() && world.since(*until) < BLINDNESS);
        let wanted = lately.map(|(_, size, _)| *size).fold(set.spec.replicas, i32::min);
        let left = self.available_in(world, set.name());
        ensure(left >= wanted, PROMISE, "pool", || {
            format!("deleting {name} leaves its set {left} available of {wanted}")
        })
    }
}
