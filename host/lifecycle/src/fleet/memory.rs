//! What the fleet half knows beyond the API objects.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{MachineSet, MachineSpec, Meta, keys};

use super::census::Census;
use super::parent::Parent;
use crate::{Facts, Kind, LifeStage, Target, doubling};

const FIRST_REPLACEMENT_DELAY: Duration = Duration::from_secs(15);

pub struct Memory {
    pub(super) random: fastrand::Rng,
    pub(super) sets: BTreeMap<String, SetMemory>,
    pub(super) deployments: BTreeMap<String, DeploymentMemory>,
    /// By the UID of the set.
    pub(super) censuses: BTreeMap<String, Census>,
    /// UIDs of sets and deployments that were seen being deleted without their children. The garbage
    /// collector's finalizer can go before the cache shows that the children have been released.
    pub(super) orphaning: BTreeSet<String>,
    /// UIDs of failed Machines whose preservation has ended, and is not to begin again.
    pub(super) preserved_before: BTreeSet<String>,
}

impl Memory {
    pub fn new(seed: u64) -> Self {
        let (sets, deployments, censuses, orphaning, preserved_before) = Default::default();
        let random = fastrand::Rng::with_seed(seed);
        Self { random, sets, deployments, censuses, orphaning, preserved_before }
    }

    pub(super) fn of_set(&self, set: &Meta) -> Option<&SetMemory> {
        self.sets.get(&set.name).filter(|known| known.parent.target.uid == set.uid)
    }

    /// Those that may count `machine`: its owner's, or all if it has none.
    pub(super) fn censuses_for(&mut self, machine: &Meta) -> Vec<&mut Census> {
        match machine.controller() {
            Some(owner) => Vec::from_iter(self.censuses.get_mut(&owner.uid)),
            None => self.censuses.values_mut().collect(),
        }
    }
}

/// Why the API server refused a write: a condition's reason and message.
#[derive(Clone)]
pub struct Refusal {
    pub reason: String,
    pub message: String,
}

pub struct SetMemory {
    pub parent: Parent,
    /// The names of Machines whose creation is under way or in doubt. Each is asked for again
    /// before any new name, so a request that lands late makes no Machine too many.
    pub creating: BTreeSet<String>,
    /// Machines whose deletion is under way or in doubt.
    pub condemned: BTreeSet<Target>,
    /// Doubles while creations succeed.
    pub batch: usize,
    pub refusal: Option<Refusal>,
    pub replacements: Replacements,
    pub overshoot: Overshoot,
    /// The template that all Machines were last seen to follow.
    pub followed: Option<MachineSpec>,
}

/// How often Machines that never joined have been replaced since one last did.
#[derive(Default)]
pub struct Replacements {
    pub rounds: u32,
    pub not_before: Timestamp,
    /// UIDs of those that the last round let go.
    pub released: BTreeSet<String>,
}

impl Replacements {
    pub fn delay(&self, facts: Facts) -> Duration {
        doubling(
            FIRST_REPLACEMENT_DELAY,
            self.rounds.saturating_sub(1),
            facts.settings.max_replacement_backoff,
        )
    }

    /// As the set's newest Machine shows, unless that has joined.
    fn resume(facts: Facts, set: &Meta) -> Option<Self> {
        let newest =
            facts.cache.machines_owned_by(&set.uid).max_by_key(|it| it.metadata.created())?;
        let meta = &newest.metadata;
        let rounds = meta.annotation(keys::REPLACEMENT_ROUND)?.parse().ok()?;
        let mut known = Self { rounds, ..Self::default() };
        known.not_before = meta.created() + known.delay(facts);
        (LifeStage::of(newest) != LifeStage::Serving).then_some(known)
    }
}

#[derive(Default)]
pub struct Overshoot {
    /// The set has gained a Machine that it did not make.
    pub intruded: bool,
    /// Since when the count has been over the limit without falling, and that count.
    pub stuck: Option<(Timestamp, i64)>,
}

impl SetMemory {
    pub fn new(facts: Facts, set: &MachineSet) -> Self {
        let failure = set.status.conditions.iter().find(|it| it.kind == keys::REPLICA_FAILURE);
        Self {
            parent: Parent::new(Kind::Set, &set.metadata),
            creating: BTreeSet::new(),
            condemned: BTreeSet::new(),
            batch: 1,
            refusal: failure
                .map(|it| Refusal { reason: it.reason.clone(), message: it.message.clone() }),
            replacements: Replacements::resume(facts, &set.metadata).unwrap_or_default(),
            overshoot: Overshoot::default(),
            followed: (set.status.observed_generation == set.metadata.generation)
                .then(|| set.spec.template.spec.clone()),
        }
    }
}

pub struct DeploymentMemory {
    pub parent: Parent,
    /// What came of the last attempt to create a set, until the status says so.
    pub creation: Option<Creation>,
    /// Sets whose resize got no answer, with the version that it was locked to.
    pub lost_resizes: BTreeMap<Target, String>,
    /// Sets whose creation got no answer, by name, and until when it may land.
    pub lost_sets: BTreeMap<String, Timestamp>,
}

#[derive(Clone)]
pub enum Creation {
    Created,
    Refused { message: String },
}

impl DeploymentMemory {
    pub fn new(deployment: &Meta) -> Self {
        let parent = Parent::new(Kind::Deployment, deployment);
        Self { parent, creation: None, lost_resizes: BTreeMap::new(), lost_sets: BTreeMap::new() }
    }
}
