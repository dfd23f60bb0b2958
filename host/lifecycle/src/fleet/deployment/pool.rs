//! A deployment with its sets and their Machines, as one pass sees them.

use rootstock_api::{Machine, MachineDeployment, MachineSet, Node, StrategyType};

use crate::fleet::keys;
use crate::fleet::limits::Limits;
use crate::fleet::memory::Memory;
use crate::fleet::ownership::{Claims, Family};
use crate::fleet::roster::{Roster, age_order, time_annotation};
use crate::fleet::tally::Tally;
use crate::fleet::template::Identity;
use crate::plan::Facts;

pub struct Pool<'a> {
    pub facts: Facts<'a>,
    pub deployment: &'a MachineDeployment,
    pub limits: Limits,
    /// The oldest set with the deployment's template, whatever its name and hash.
    pub current: Option<Roster<'a>>,
    /// The other sets, oldest first.
    pub old: Vec<Roster<'a>>,
    pub claims: Claims<'a>,
}

impl<'a> Pool<'a> {
    pub fn new(facts: Facts<'a>, memory: &Memory, deployment: &'a MachineDeployment) -> Self {
        let Family { children: mut sets, claims } = Family::<MachineSet>::of(
            &deployment.metadata,
            deployment.spec.selector.as_ref(),
            facts.cache.sets_owned_by(&deployment.metadata.uid).map(AsRef::as_ref),
            facts.cache.sets_without_owner().map(AsRef::as_ref),
        );
        sets.sort_by_key(|set| age_order(&set.metadata));
        let identity = Identity::of(&deployment.spec.template);
        let is_current = |set: &&MachineSet| {
            (deployment.metadata.is_deleting() || !set.metadata.is_deleting())
                && Identity::of(&set.spec.template) == identity
        };
        let current = sets.iter().position(is_current).map(|index| sets.remove(index));
        let scaler_time = time_annotation(&deployment.metadata, keys::SCALER_TIME);
        let roster = |set: &'a MachineSet| {
            let scaler_time = scaler_time.max(time_annotation(&set.metadata, keys::SCALER_TIME));
            Roster::new(facts, memory, set, scaler_time)
        };
        Self {
            facts,
            deployment,
            limits: Limits::of(deployment),
            current: current.map(roster),
            old: sets.into_iter().map(roster).collect(),
            claims,
        }
    }

    /// The current set first.
    pub fn rosters(&self) -> impl Iterator<Item = &Roster<'a>> {
        self.current.iter().chain(&self.old)
    }

    pub fn strategy(&self) -> &StrategyType {
        &self.deployment.spec.strategy.kind
    }

    pub fn is_paused(&self) -> bool {
        self.deployment.spec.paused
    }

    /// Whether some old set has a Machine, or is to have one.
    pub fn has_old_machines(&self) -> bool {
        self.old.iter().any(|roster| size_of(roster.set) > 0 || roster.occupied() > 0)
    }

    /// Whether the current set has all Machines, and each is available or preserved.
    pub fn is_complete(&self) -> bool {
        let Tally { replicas, available, preserved_failed, .. } = Tally::of(&self.current);
        let wanted = self.deployment.spec.replicas;
        self.current.is_some()
            && !self.has_old_machines()
            && replicas == wanted
            && available + preserved_failed == wanted
    }

    /// Unless it is being deleted.
    pub fn node_of(&self, machine: &Machine) -> Option<&'a Node> {
        self.facts
            .cache
            .node_of(machine)
            .map(AsRef::as_ref)
            .filter(|node| !node.metadata.is_deleting())
    }

    pub fn frozen_sets(&self) -> impl Iterator<Item = &'a MachineSet> {
        let sets = self.rosters().map(|roster| roster.set);
        sets.filter(|set| set.metadata.label(keys::FREEZE) == Some(keys::TRUE))
    }

    /// A set that was decoded in part might be taken for an old one, and be rolled for nothing.
    pub fn unreadable_set(&self) -> Option<String> {
        let sets = self.rosters().map(|roster| &roster.set.metadata);
        sets.filter(|set| !set.is_deleting())
            .find_map(|set| Some(format!("MachineSet {}: {}", set.name, set.defect.as_ref()?)))
    }
}

/// How many Machines a set is to have.
pub fn size_of(set: &MachineSet) -> i64 {
    if set.metadata.is_deleting() { 0 } else { i64::from(set.spec.replicas.max(0)) }
}

pub fn number_annotation(set: &MachineSet, key: &str) -> Option<i64> {
    set.metadata.annotation(key)?.parse().ok()
}
