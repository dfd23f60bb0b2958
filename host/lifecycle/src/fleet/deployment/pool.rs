//! A deployment with its sets and their Machines, as one pass sees them.

use std::sync::Arc;

use rootstock_api::{Machine, MachineDeployment, MachineSet, Node, StrategyType, keys};

use crate::fleet::limits::Limits;
use crate::fleet::member::{Fate, age_order, time_annotation};
use crate::fleet::memory::Memory;
use crate::fleet::ownership::{Claims, Tie};
use crate::fleet::replicas::ReplicaCounts;
use crate::fleet::set_view::SetView;
use crate::fleet::template::Identity;
use crate::{Facts, Wait, gate};

pub struct Pool<'a> {
    pub facts: Facts<'a>,
    pub deployment: &'a MachineDeployment,
    pub limits: Limits,
    /// The oldest set with the deployment's template, whatever its name and hash.
    pub current: Option<SetView<'a>>,
    /// The other sets, oldest first.
    pub old: Vec<SetView<'a>>,
    pub claims: Claims<'a>,
    /// Why its rollout may take no Machine out of service now, if it has one.
    pub standstill: Option<Wait>,
    /// See [`crate::fleet::parent::Parent::unsure`].
    pub unsure: i64,
}

impl<'a> Pool<'a> {
    pub fn open(facts: Facts<'a>, memory: &mut Memory, deployment: &'a MachineDeployment) -> Self {
        let (meta, selector) = (&deployment.metadata, deployment.spec.selector.as_ref());
        let tied = || {
            let sets = facts.cache.sets_owned_by(&meta.uid).chain(facts.cache.sets_without_owner());
            sets.filter_map(|set| Some((Tie::between(meta, selector, &set.metadata)?, set)))
        };
        let claims = tied().map(|(tie, set)| (tie, &set.metadata)).collect();
        let mut sets: Vec<_> =
            tied().filter(|(tie, _)| *tie != Tie::Stray).map(|(_, set)| set).collect();
        sets.sort_by_key(|set| age_order(&set.metadata));
        let identity = Identity::of(&deployment.spec.template);
        let is_current = |set: &&Arc<MachineSet>| {
            (deployment.metadata.is_deleting() || !set.metadata.is_deleting())
                && Identity::of(&set.spec.template) == identity
        };
        let current = sets.iter().position(is_current).map(|index| sets.remove(index));
        let scaler_time = time_annotation(&deployment.metadata, keys::SCALER_TIME);
        let mut view = |set: &'a Arc<MachineSet>| {
            let scaler_time = scaler_time.max(time_annotation(&set.metadata, keys::SCALER_TIME));
            SetView::open(facts, memory, set, scaler_time)
        };
        let mut pool = Self {
            facts,
            deployment,
            limits: Limits::of(deployment),
            current: current.map(&mut view),
            old: sets.into_iter().map(view).collect(),
            claims,
            standstill: None,
            unsure: 0,
        };
        if pool.has_old_machines() {
            pool.standstill = gate::renew(facts, deployment).err().or_else(|| pool.last_hold());
        }
        pool
    }

    /// If all that is left of the old sets is held.
    fn last_hold(&self) -> Option<Wait> {
        let mut holds = self.old.iter().filter(|view| view.occupied() > 0).map(|view| {
            // Held Machines are the last to go.
            let first = view.present().first()?;
            self.facts.cache.hold_over_set(view.set).or_else(|| {
                self.facts.cache.own_hold(&first.machine).filter(|_| first.fate == Fate::Held)
            })
        });
        let first = holds.next()??;
        holds.all(|hold| hold.is_some()).then(|| first.into())
    }

    pub fn close(self, memory: &mut Memory) {
        self.current.into_iter().chain(self.old).for_each(|view| view.close(memory));
    }

    /// The current set first.
    pub fn set_views(&self) -> impl Iterator<Item = &SetView<'a>> {
        self.current.iter().chain(&self.old)
    }

    pub fn strategy(&self) -> &StrategyType {
        match &self.deployment.spec.strategy.kind {
            StrategyType::Unset => &StrategyType::RollingUpdate,
            kind => kind,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.deployment.spec.paused
    }

    /// Whether some old set has a Machine, or is to have one.
    pub fn has_old_machines(&self) -> bool {
        self.old.iter().any(|view| size_of(view.set) > 0 || view.occupied() > 0)
    }

    pub fn is_rolling(&self) -> bool {
        // An update in place that has begun must be seen through.
        let goes_on = self.standstill.is_none() || *self.strategy() == StrategyType::InPlaceUpdate;
        self.has_old_machines() && !self.is_paused() && goes_on
    }

    /// Whether the current set has all Machines, and each is available or preserved.
    pub fn is_complete(&self) -> bool {
        let ReplicaCounts { replicas, available, preserved_failed, .. } =
            ReplicaCounts::of(&self.current);
        let wanted = self.deployment.spec.replicas;
        self.current.is_some()
            && !self.has_old_machines()
            && replicas == wanted
            && available + preserved_failed == wanted
    }

    pub fn frozen_sets(&self) -> impl Iterator<Item = &'a MachineSet> {
        let sets = self.set_views().map(|view| view.set);
        sets.filter(|set| set.metadata.label(keys::FREEZE) == Some(keys::TRUE))
    }

    /// A set that was decoded in part might be taken for an old one, and be rolled for nothing.
    pub fn unreadable_set(&self) -> Option<String> {
        let sets = self.set_views().map(|view| &view.set.metadata);
        sets.filter(|set| !set.is_deleting())
            .find_map(|set| Some(format!("MachineSet {}: {}", set.name, set.defect.as_ref()?)))
    }
}

/// Unless it is being deleted, or an older Machine looks after it.
pub fn node_of<'a>(facts: Facts<'a>, machine: &Machine) -> Option<&'a Node> {
    let node = facts.cache.node_of(machine).filter(|node| !node.metadata.is_deleting())?;
    facts.cache.senior_rival_of(machine).is_none().then_some(node)
}

/// How many Machines a set is to have.
pub fn size_of(set: &MachineSet) -> i64 {
    if set.metadata.is_deleting() { 0 } else { i64::from(set.spec.replicas.max(0)) }
}

pub fn number_annotation(set: &MachineSet, key: &str) -> Option<i64> {
    set.metadata.annotation(key)?.parse().ok()
}

/// Also one that is being deleted: its Machine still counts as available for a moment.
pub fn has_selected_node(facts: Facts, machine: &Machine) -> bool {
    facts.cache.node_of(machine).is_some_and(|node| is_selected(node))
}

pub fn is_selected(node: &Node) -> bool {
    node.metadata.label(keys::SELECTED_FOR_UPDATE).is_some()
}
