//! A set's Machines, what is to become of each, and the order in which they go.
//!
//! The set deletes by this order and the deployment foresees by it, so that a shrink costs exactly
//! the availability that was allowed for.

use std::cmp::Reverse;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineSet, Meta, Phase};

use super::keys;
use super::memory::{Memory, SetMemory};
use super::ownership::{Claims, Family};
use super::preservation::{self, Wish};
use crate::plan::Facts;

const DEFAULT_PRIORITY: i64 = 3;

/// In the order in which Machines go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It has a deletion timestamp.
    Leaving,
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
    /// An in-place update has just brought it here, perhaps ahead of the room for it.
    Moved,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub machine: &'a Machine,
    pub fate: Fate,
}

impl Member<'_> {
    pub fn is_available(&self) -> bool {
        self.fate != Fate::Leaving
            && matches!(self.machine.phase(), Phase::Running | Phase::Available)
    }

    pub fn is_kept_though_failed(&self) -> bool {
        self.fate > Fate::Wanted && *self.machine.phase() == Phase::Failed
    }
}

pub struct Roster<'a> {
    pub set: &'a MachineSet,
    /// From the last to go to the first.
    pub members: Vec<Member<'a>>,
    pub claims: Claims<'a>,
    /// How many Machines are being created.
    pub unborn: i64,
}

impl<'a> Roster<'a> {
    /// Machines that were marked for deletion up to `scaler_time` are to go.
    pub fn new(
        facts: Facts<'a>,
        memory: &Memory,
        set: &'a MachineSet,
        scaler_time: Option<Timestamp>,
    ) -> Self {
        let Family { children, claims } = Family::of(
            &set.metadata,
            set.spec.selector.as_ref(),
            facts.cache.machines_owned_by(&set.metadata.uid).map(AsRef::as_ref),
            facts.cache.machines_without_owner().map(AsRef::as_ref),
        );
        let known = memory.of_set(&set.metadata);
        let member = |machine: &'a Machine| {
            let fate = match fate_of(machine, facts, known, scaler_time) {
                Fate::ToPreserve if memory.preserved_before.contains(&machine.metadata.uid) => {
                    Fate::Spent
                }
                fate => fate,
            };
            Member { machine, fate }
        };
        let mut members: Vec<_> = children.into_iter().map(member).collect();
        limit_auto_preservation(&mut members, set.spec.auto_preserve_failed_machine_max);
        members.sort_by_cached_key(|member| Reverse(deletion_order(*member)));
        let unborn = known.into_iter().flat_map(|known| &known.unborn);
        let unborn = unborn.filter(|name| facts.cache.machines.get(name).is_none()).count();
        Self { set, members, claims, unborn: unborn as i64 }
    }

    pub fn count(&self, counts: impl Fn(&Member) -> bool) -> i64 {
        self.members.iter().filter(|member| counts(member)).count() as i64
    }

    /// Those without a deletion timestamp.
    pub fn present(&self) -> &[Member<'a>] {
        &self.members[..self.members.partition_point(|member| member.fate != Fate::Leaving)]
    }

    /// How many Machines there are or may be, those on their way out included.
    pub fn occupied(&self) -> i64 {
        self.members.len() as i64 + self.unborn
    }

    /// Those that stay if there is room.
    pub fn keepers(&self) -> &[Member<'a>] {
        &self.members[..self.members.partition_point(|member| member.fate >= Fate::Wanted)]
    }
}

pub fn time_annotation(meta: &Meta, key: &str) -> Option<Timestamp> {
    meta.annotation(key)?.parse().ok()
}

pub fn is_moved(machine: &Machine) -> bool {
    machine.metadata.label(keys::UPDATE_RESULT) == Some(keys::UPDATE_SUCCESSFUL)
}

fn fate_of(
    machine: &Machine,
    facts: Facts,
    known: Option<&SetMemory>,
    scaler_time: Option<Timestamp>,
) -> Fate {
    let meta = &machine.metadata;
    let is_marked = |scaler_time| {
        meta.annotation(keys::PRIORITY) == Some("1")
            && time_annotation(meta, keys::MARKED_FOR_DELETION).is_some_and(|at| at <= scaler_time)
    };
    match machine.phase() {
        _ if meta.is_deleting() => Fate::Leaving,
        _ if known.is_some_and(|known| known.condemned.contains_key(&meta.uid)) => Fate::Condemned,
        _ if scaler_time.is_some_and(is_marked) => Fate::Marked,
        // Upstream writes this phase even if its request to delete was refused.
        Phase::Terminating => Fate::Spent,
        Phase::Failed => match preservation::wish_for_failed(machine, facts) {
            Wish::Keep => Fate::Preserved,
            Wish::Discard => Fate::Spent,
            Wish::None => Fate::ToPreserve,
        },
        _ if is_moved(machine) => Fate::Moved,
        _ if preservation::expiry(machine).is_some_and(|end| end > facts.now) => Fate::Preserved,
        _ => Fate::Wanted,
    }
}

/// The newest failures get the places that are free.
fn limit_auto_preservation(members: &mut [Member], limit: i32) {
    if !members.iter().any(|member| member.fate == Fate::ToPreserve) {
        return;
    }
    let holders = members.iter().filter(|member| member.fate >= Fate::Wanted);
    let taken = holders.filter(|member| preservation::is_auto_preserved(member.machine)).count();
    let free = usize::try_from(limit).unwrap_or(0).saturating_sub(taken);
    let mut hopefuls: Vec<_> =
        members.iter_mut().filter(|it| it.fate == Fate::ToPreserve).collect();
    hopefuls.sort_by_key(|member| Reverse(age_order(&member.machine.metadata)));
    for member in hopefuls.into_iter().skip(free) {
        member.fate = Fate::Spent;
    }
}

/// Oldest first.
pub fn age_order(meta: &Meta) -> (Timestamp, &str) {
    (meta.created(), &meta.name)
}

fn deletion_order(Member { machine, fate }: Member<'_>) -> impl Ord + '_ {
    let meta = &machine.metadata;
    let preservation = (fate == Fate::Preserved).then(|| {
        let expiry = preservation::expiry(machine).unwrap_or(Timestamp::MAX);
        (!preservation::is_auto_preserved(machine), expiry)
    });
    let priority = meta.annotation(keys::PRIORITY).and_then(|priority| priority.parse().ok());
    let marked = time_annotation(meta, keys::MARKED_FOR_DELETION).unwrap_or(Timestamp::MAX);
    let phase = match machine.phase() {
        Phase::Failed => 1,
        Phase::CrashLoopBackOff => 2,
        Phase::Unknown => 3,
        Phase::Pending => 4,
        Phase::Available => 5,
        Phase::Running => 6,
        _ => 0,
    };
    (fate, preservation, priority.unwrap_or(DEFAULT_PRIORITY), marked, phase, age_order(meta))
}
