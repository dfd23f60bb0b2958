//! Giving a Machine up, after which its set replaces it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineSet, Phase, keys};

use super::cut::disturb;
use crate::cache::{Cache, NO_OWNER};
use crate::pairing::is_restored;
use crate::policy::replacement::{cut_off_since, is_wide_outage};
use crate::{Cause, Facts, LifeStage, Wait};

/// After a take-over or an outage, a Machine gets this long to show that it is well after all.
const SECOND_CHANCE: Duration = Duration::from_secs(30);
/// How long a wide outage waits for a successor from a fleet half that may be upstream's.
const OTHER_HALF_PATIENCE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub enum Failure {
    /// Another VM's Node has the name that its Node would need.
    NameTaken,
    /// Its kubelet is silent, and the cloud says that the VM has ended.
    VmEnded,
    /// Its kubelet is silent, and the cloud has long shown no VM.
    VmAbsent,
    NeverJoined {
        deadline: Timestamp,
    },
    Unhealthy {
        deadline: Timestamp,
    },
}

pub struct FailurePermit(());

/// By Machine, the pool of each whose write of `Failed` is in flight.
#[derive(Default)]
pub struct Repairs(BTreeMap<String, String>);

impl Repairs {
    pub fn fail(
        &mut self,
        facts: Facts,
        machine: &Machine,
        why: Failure,
    ) -> Result<FailurePermit, Wait> {
        disturb(facts, machine)?;
        let mut overdue_since = facts.now;
        if let Failure::NeverJoined { deadline } | Failure::Unhealthy { deadline } = why {
            let resumed = facts.took_over.max(facts.thawed_at);
            overdue_since = if deadline < resumed { resumed + SECOND_CHANCE } else { deadline };
            if facts.now < overdue_since {
                return Err(Cause::Deadline.until(overdue_since));
            }
        }
        if let Some(kind) = facts.cache.stale.first() {
            return Err(Cause::StaleWatch(*kind).into());
        }
        if !matches!(why, Failure::NameTaken | Failure::VmEnded)
            && let Some(node) = facts.cache.unpaired_node(machine)
        {
            return Err(Cause::UnpairedNode(node.metadata.name.clone()).into());
        }
        if matches!(why, Failure::Unhealthy { .. }) && is_cut_off(facts.cache, machine) {
            let until = (!facts.settings.fleet_half).then(|| overdue_since + OTHER_HALF_PATIENCE);
            if until.is_none_or(|until| facts.now < until) {
                return Err(Wait { cause: Cause::WideOutage, until });
            }
        }
        if matches!(why, Failure::VmAbsent | Failure::Unhealthy { .. }) {
            self.take_turn(facts, machine)?;
        }
        Ok(FailurePermit(()))
    }

    /// Its last plan has ended, so the cache shows whether it has failed.
    pub fn release(&mut self, machine: &str) {
        self.0.remove(machine);
    }

    /// A pool replaces one Machine at a time, in case the fault is not theirs. A repair lasts until
    /// the successor exists and runs.
    fn take_turn(&mut self, Facts { cache, .. }: Facts, machine: &Machine) -> Result<(), Wait> {
        let sets = cache.sets_of_pool(&machine.metadata);
        let mut groups: Vec<&str> = sets.iter().map(|set| &*set.metadata.uid).collect();
        if groups.is_empty() {
            // Without its set, only the label spans a rollout.
            let owner = machine.metadata.controller().map(|owner| &*owner.uid);
            groups.extend(machine.metadata.label(keys::POOL_LABEL).into_iter().chain(owner));
        }
        if groups.is_empty() {
            groups.push(NO_OWNER);
        }
        let is_short = |set: &&Arc<MachineSet>| {
            let present = cache.machines_owned_by(&set.metadata.uid).filter(|it| {
                !it.metadata.is_deleting() && it.metadata.annotation(keys::SET_ASIDE).is_none()
            });
            let refills = set.metadata.label(keys::SCALE_UP_DISABLED).is_none();
            refills
                && !set.metadata.is_deleting()
                && (present.count() as i64) < i64::from(set.spec.replicas)
        };
        let mut unsettled = groups.iter().flat_map(|group| cache.unsettled_machines(group));
        if self.0.values().any(|claimed| groups.contains(&claimed.as_str()))
            || unsettled.any(|other| {
                other.metadata.uid != machine.metadata.uid && holds_repairs(cache, other)
            })
            || sets.iter().any(is_short)
        {
            return Err(Cause::RepairTurn.into());
        }
        self.0.insert(machine.metadata.name.clone(), groups[0].to_owned());
        Ok(())
    }
}

/// Whether it is silent along with much of its pool, or with others that were found so. One that
/// would be preserved loses nothing by failing.
fn is_cut_off(cache: &Cache, machine: &Machine) -> bool {
    let is_silent = |it: &Machine| cache.node_of(it).is_none_or(|node| node.is_silent());
    let node = cache.node_of(machine).map(|node| &node.metadata);
    let wish =
        node.into_iter().chain([&machine.metadata]).find_map(|it| it.annotation(keys::PRESERVE));
    if *machine.phase() != Phase::Unknown
        || !is_silent(machine)
        || matches!(wish, Some(keys::PRESERVE_NOW | keys::PRESERVE_WHEN_FAILED))
    {
        return false;
    }
    let sets = cache.sets_of_pool(&machine.metadata);
    let serving = || {
        let all = sets.iter().flat_map(|set| cache.machines_owned_by(&set.metadata.uid));
        all.filter(|it| LifeStage::of(it) == LifeStage::Serving && *it.phase() != Phase::Failed)
    };
    (!sets.is_empty() && cut_off_since(machine).is_some())
        || serving().any(|other| cut_off_since(other).is_some())
        || is_wide_outage(
            serving().filter(|it| is_silent(it)).count() as i64,
            serving().count() as i64,
        )
}

/// Whether a Machine that is on its way in or out may be part of a repair.
fn holds_repairs(cache: &Cache, other: &Machine) -> bool {
    if cache.own_hold(other).is_some() {
        return false;
    }
    let Some(node) = cache.node_of(other) else { return true };
    if other.metadata.is_deleting() {
        // The drain of a sound Node may be waiting for this very repair.
        let is_scaled_down =
            node.condition(keys::TERMINATING).is_some_and(|it| it.reason == keys::SCALED_DOWN);
        return !(node.is_ready() && is_scaled_down);
    }
    // A restored Machine replaces nothing, and has no timeout that would ever settle it.
    !(is_restored(other, node) && matches!(other.phase(), Phase::Unset | Phase::CrashLoopBackOff))
}
