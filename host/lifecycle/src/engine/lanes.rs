//! Whose turn it is when there is more work than the API servers take.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;

use jiff::Timestamp;
use rootstock_api::Phase;

use crate::{Cache, LifeStage, Subject};

/// The first two go ahead of all that follow. The rest take turns, a request each.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    /// A Node that takes pods although its VM is not initialized.
    Taint,
    /// Finding out what has died.
    Health,
    #[default]
    Upkeep,
    Pool(Subject),
    /// Of one set or, without one, of one class.
    Machines(String, LifeStage),
}

impl Lane {
    pub(super) fn of(cache: &Cache, subject: &Subject) -> Self {
        let machine = match subject {
            Subject::Machine(name) => cache.machines.get(name),
            Subject::Node(name) => {
                let is_exposed = cache.nodes.get(name).is_some_and(|node| cache.is_exposed(node));
                return if is_exposed { Self::Taint } else { Self::Upkeep };
            }
            Subject::ApiServers => return Self::Health,
            Subject::Set(_) | Subject::Deployment(_) => return Self::Pool(subject.clone()),
            _ => None,
        };
        let Some(machine) = machine else { return Self::Upkeep };
        let (node, stage) = (cache.node_of(machine), LifeStage::of(machine));
        let is_in_doubt =
            *machine.phase() == Phase::Unknown || node.is_none_or(|node| !node.is_ready());
        match stage {
            LifeStage::Creating if node.is_some_and(|node| cache.is_exposed(node)) => Self::Taint,
            LifeStage::Serving if is_in_doubt && *machine.phase() != Phase::Available => {
                Self::Health
            }
            _ => {
                let owner = machine.metadata.controller();
                Self::Machines(owner.map_or(&machine.spec.class.name, |it| &it.uid).clone(), stage)
            }
        }
    }
}

pub(super) enum Work<J> {
    Send(J),
    Plan(Lane, Subject),
}

/// In a lane, jobs that are planned go before subjects that are not, and those by their time.
pub(super) struct Lanes<J> {
    lanes: BTreeMap<Lane, Backlog<J>>,
    last_served: Lane,
}

type Backlog<J> = (VecDeque<J>, BTreeSet<(Timestamp, Subject)>);

impl<J> Lanes<J> {
    pub(super) fn new() -> Self {
        Self { lanes: BTreeMap::new(), last_served: Lane::Upkeep }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.lanes.values().flat_map(|(_, subjects)| subjects).map(|(_, subject)| subject)
    }

    pub(super) fn add_job(&mut self, lane: &Lane, job: J) {
        self.lanes.entry(lane.clone()).or_default().0.push_back(job);
    }

    pub(super) fn add_subject(&mut self, lane: Lane, entry: (Timestamp, Subject)) {
        self.lanes.entry(lane).or_default().1.insert(entry);
    }

    pub(super) fn remove_subject(&mut self, lane: &Lane, entry: &(Timestamp, Subject)) {
        self.lanes.get_mut(lane).map(|(_, subjects)| subjects.remove(entry));
        self.drop_if_empty(lane);
    }

    pub(super) fn next(&mut self) -> Option<Work<J>> {
        let first = self.lanes.keys().next()?;
        let mut later = self.lanes.range((Bound::Excluded(&self.last_served), Bound::Unbounded));
        let in_turn = later.next().filter(|_| *first >= Lane::Upkeep);
        let lane = in_turn.map_or(first, |(lane, _)| lane).clone();
        let (jobs, subjects) = self.lanes.get_mut(&lane)?;
        let work = match jobs.pop_front() {
            Some(job) => Work::Send(job),
            None => Work::Plan(lane.clone(), subjects.pop_first()?.1),
        };
        self.drop_if_empty(&lane);
        if matches!(work, Work::Send(_)) && lane >= Lane::Upkeep {
            self.last_served = lane;
        }
        Some(work)
    }

    fn drop_if_empty(&mut self, lane: &Lane) {
        if self
            .lanes
            .get(lane)
            .is_some_and(|(jobs, subjects)| jobs.is_empty() && subjects.is_empty())
        {
            self.lanes.remove(lane);
        }
    }
}
