//! One Machine of a set: what is to become of it, and its place in the order in which Machines go.
//!
//! The set deletes by this order and the deployment foresees by it, so that a shrink costs exactly
//! the availability that was allowed for.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Machine, Meta, NodeCondition, Phase, keys};

use super::preservation::{self, Wish};
use crate::driver::Code;
use crate::policy::replacement::request;
use crate::{Facts, LifeStage};

const DEFAULT_PRIORITY: i64 = 3;

/// In the order in which Machines go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It has a deletion timestamp.
    Leaving,
    /// Its successor has been ordered, so its set does not count it.
    Outgoing,
    /// Its deletion has been sent.
    Condemned,
    /// The autoscaler has named it.
    Marked,
    /// It has failed, and nobody wants it kept.
    Spent,
    Wanted,
    /// It has failed, and the set is about to preserve it.
    ToPreserve,
    Preserved,
    /// By a hold on itself or its Node.
    Held,
    /// An in-place update has just brought it here, perhaps ahead of the room for it.
    Moved,
}

impl Fate {
    /// Of a Machine whose deletion has not been sent. Those that were marked for deletion up to
    /// `scaler_time` are to go.
    pub fn of(machine: &Machine, facts: Facts, scaler_time: Option<Timestamp>) -> Self {
        let meta = &machine.metadata;
        let is_marked = |scaler_time| {
            meta.annotation(keys::PRIORITY) == Some("1")
                && time_annotation(meta, keys::MARKED_FOR_DELETION)
                    .is_some_and(|at| at <= scaler_time)
        };
        let fate = match machine.phase() {
            _ if is_outgoing(machine) => Self::Outgoing,
            _ if scaler_time.is_some_and(is_marked) => Self::Marked,
            // Upstream writes this phase even if its request to delete was refused.
            Phase::Terminating => Self::Spent,
            Phase::Failed => match preservation::wish_for_failed(machine, facts) {
                Wish::Keep => Self::Preserved,
                Wish::Discard => Self::Spent,
                Wish::None => Self::ToPreserve,
            },
            _ if is_moved(machine) => Self::Moved,
            _ if preservation::expiry(machine).is_some_and(|end| end > facts.now) => {
                Self::Preserved
            }
            _ => Self::Wanted,
        };
        let stays = matches!(fate, Self::Wanted | Self::Preserved);
        if stays && facts.cache.own_hold(machine).is_some() { Self::Held } else { fate }
    }

    /// Whether it fills a place in its set.
    pub fn is_present(self) -> bool {
        self > Self::Outgoing
    }

    /// Whether [`Self::of`] gives `Wanted` whatever the time and the autoscaler do, unless its Node is held.
    pub fn is_surely_wanted(machine: &Machine) -> bool {
        machine.metadata.annotation(keys::MARKED_FOR_DELETION).is_none()
            && machine.metadata.annotation(keys::HOLD).is_none()
            && !matches!(machine.phase(), Phase::Terminating | Phase::Failed)
            && !is_moved(machine)
            && preservation::expiry(machine).is_none()
    }
}

/// The least goes first.
#[derive(Clone, Debug)]
pub struct Member {
    pub machine: Arc<Machine>,
    pub fate: Fate,
    rank: Rank,
}

/// What decides the order between the fate and the name, most weighty first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Whether somebody asked for it, and its end.
    preservation: Option<(bool, Timestamp)>,
    priority: i64,
    marked: Timestamp,
    phase: u8,
    /// Nobody has asked for its replacement.
    is_unflagged: bool,
    created: Timestamp,
}

impl Rank {
    fn of(machine: &Machine, fate: Fate) -> Self {
        let meta = &machine.metadata;
        let priority = meta.annotation(keys::PRIORITY).and_then(|priority| priority.parse().ok());
        Self {
            preservation: (fate == Fate::Preserved).then(|| {
                let expiry = preservation::expiry(machine).unwrap_or(Timestamp::MAX);
                (!preservation::is_auto_preserved(machine), expiry)
            }),
            priority: priority.unwrap_or(DEFAULT_PRIORITY),
            marked: time_annotation(meta, keys::MARKED_FOR_DELETION).unwrap_or(Timestamp::MAX),
            phase: match machine.phase() {
                Phase::Unset | Phase::CrashLoopBackOff | Phase::Pending if may_serve(machine) => 5,
                Phase::Failed => 1,
                Phase::CrashLoopBackOff => 2,
                Phase::Unknown => 3,
                Phase::Pending => 4,
                Phase::Available => 5,
                Phase::Running => 6,
                _ => 0,
            },
            is_unflagged: request(meta).is_none(),
            created: meta.created(),
        }
    }
}

/// Whether a Machine that is not yet `Running` has a Ready Node, or came with a VM, as from a backup.
pub fn may_serve(machine: &Machine) -> bool {
    let is_ready =
        |condition: &NodeCondition| condition.kind == "Ready" && condition.status == keys::TRUE;
    let was_begun_here = machine.metadata.annotation(keys::BEGUN) == Some(&machine.metadata.uid);
    machine.status.conditions.iter().any(is_ready)
        || (machine.provider_id().is_some() && machine.node_name().is_some() && !was_begun_here)
}

impl Member {
    pub fn new(machine: &Arc<Machine>, fate: Fate) -> Self {
        Self { machine: Arc::clone(machine), fate, rank: Rank::of(machine, fate) }
    }

    pub fn name(&self) -> &str {
        &self.machine.metadata.name
    }

    pub fn is_available(&self) -> bool {
        self.fate != Fate::Leaving
            && matches!(self.machine.phase(), Phase::Running | Phase::Available)
    }

    /// It has had a Node, or is kept in its place without one.
    pub fn has_joined(&self) -> bool {
        self.fate != Fate::Leaving
            && (LifeStage::of(&self.machine) == LifeStage::Serving || self.is_kept_though_failed())
    }

    pub fn is_kept_though_failed(&self) -> bool {
        self.fate > Fate::Wanted && *self.machine.phase() == Phase::Failed
    }
}

impl Ord for Member {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_rank = (self.fate, &self.rank).cmp(&(other.fate, &other.rank));
        by_rank.then_with(|| self.name().cmp(other.name()))
    }
}

impl PartialOrd for Member {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Member {}

/// The newest failures get the places that are free. `members` must hold all that have a place.
pub fn limit_auto_preservation(members: &mut [Member], limit: i32) {
    let holders = members.iter().filter(|member| member.fate >= Fate::Wanted);
    let taken = holders.filter(|member| preservation::is_auto_preserved(&member.machine)).count();
    let free = usize::try_from(limit).unwrap_or(0).saturating_sub(taken);
    let mut hopefuls: Vec<_> =
        members.iter_mut().filter(|it| it.fate == Fate::ToPreserve).collect();
    hopefuls.sort_by(|one, other| newest_first(one).cmp(&newest_first(other)));
    for member in hopefuls.into_iter().skip(free) {
        *member = Member::new(&member.machine, Fate::Spent);
    }
}

fn newest_first(member: &Member) -> impl Ord + '_ {
    Reverse(age_order(&member.machine.metadata))
}

/// Oldest first.
pub fn age_order(meta: &Meta) -> (Timestamp, &str) {
    (meta.created(), &meta.name)
}

pub fn time_annotation(meta: &Meta, key: &str) -> Option<Timestamp> {
    meta.annotation(key)?.parse().ok()
}

/// One that has failed or been named since is its set's again.
pub fn is_outgoing(machine: &Machine) -> bool {
    machine.metadata.annotation(keys::OUTGOING).is_some()
        && machine.metadata.annotation(keys::MARKED_FOR_DELETION).is_none()
        && !matches!(machine.phase(), Phase::Terminating | Phase::Failed)
}

pub fn is_silent(machine: &Machine) -> bool {
    let mut conditions = machine.status.conditions.iter();
    *machine.phase() == Phase::Unknown
        && conditions.any(|it| it.kind == "Ready" && it.status == "Unknown")
}

pub fn is_moved(machine: &Machine) -> bool {
    machine.metadata.label(keys::UPDATE_RESULT) == Some(keys::UPDATE_SUCCESSFUL)
}

pub fn lacks_capacity(machine: &Machine) -> bool {
    machine.status.last_operation.error_code == Code::ResourceExhausted.to_string()
}
