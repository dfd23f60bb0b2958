//! A set's Machines as one pass sees them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::MachineSet;

use super::census::Census;
use super::member::{Fate, Member, limit_auto_preservation};
use super::memory::Memory;
use super::ownership::Claims;
use crate::{Facts, gate};

pub struct SetView<'a> {
    pub facts: Facts<'a>,
    pub set: &'a MachineSet,
    pub census: Census,
    /// How many Machines are being created.
    pub creating: i64,
}

impl<'a> SetView<'a> {
    /// Takes the set's census out of `memory`, and settles the fates that it leaves open.
    /// Machines that were marked for deletion up to `scaler_time` are to go.
    pub fn open(
        facts: Facts<'a>,
        memory: &mut Memory,
        set: &'a Arc<MachineSet>,
        scaler_time: Option<Timestamp>,
    ) -> Self {
        let mut census = Census::of(set, memory.censuses.remove(&set.metadata.uid), facts.cache);
        let known = memory.of_set(&set.metadata);
        let condemned = known.into_iter().flat_map(|known| &known.condemned);
        let condemned: BTreeSet<&Member> = condemned
            .filter_map(|target| {
                census
                    .members()
                    .get(&target.name)
                    .filter(|it| it.machine.metadata.uid == target.uid)
            })
            .filter(|member| member.fate != Fate::Leaving)
            .collect();
        let judged = |member: &Member| {
            let was_preserved = || memory.preserved_before.contains(&member.machine.metadata.uid);
            let fate = match Fate::of(&member.machine, facts, scaler_time) {
                _ if condemned.contains(member) => Fate::Condemned,
                Fate::ToPreserve if was_preserved() => Fate::Spent,
                fate => fate,
            };
            Member::new(&member.machine, fate)
        };
        let on_held_nodes = facts.cache.held_nodes().filter_map(|node| {
            let member = census.members().get(&facts.cache.machine_of(node)?.metadata.name)?;
            (member.fate.is_present() && !census.irregular().contains(member)).then_some(member)
        });
        let others = census
            .irregular()
            .iter()
            .chain(on_held_nodes)
            .filter(|member| !condemned.contains(member));
        let mut members: Vec<_> = condemned.iter().copied().chain(others).map(judged).collect();
        limit_auto_preservation(&mut members, set.spec.auto_preserve_failed_machine_max);
        members.into_iter().for_each(|member| census.set_fate(member));

        let creating = known.into_iter().flat_map(|known| &known.creating);
        let creating = creating.filter(|name| facts.cache.machines.get(name).is_none()).count();
        Self { facts, set, census, creating: creating as i64 }
    }

    /// Without this, the next pass would read all Machines again.
    pub fn close(self, memory: &mut Memory) {
        memory.censuses.insert(self.set.metadata.uid.clone(), self.census);
    }

    pub fn claims(&self) -> Claims<'_> {
        self.census.unclaimed().map(|(tie, machine)| (tie, &machine.metadata)).collect()
    }

    /// Those that fill a place, from the first to go to the last.
    pub fn present(&self) -> &BTreeSet<Member> {
        self.census.present()
    }

    /// Sees only [`Census::irregular`] Machines.
    pub fn count_irregular(&self, counts: impl Fn(&Member) -> bool) -> i64 {
        self.census.irregular().iter().filter(|member| counts(member)).count() as i64
    }

    /// How many Machines there are or may be, those on their way out included,
    /// unless that way is barred until a successor runs.
    pub fn occupied(&self) -> i64 {
        let waiting = gate::machine_awaiting_successor(self.facts);
        let owner = waiting.and_then(|machine| machine.metadata.controller());
        let waits_here = owner.is_some_and(|owner| owner.uid == self.set.metadata.uid);
        self.census.members().len() as i64 + self.creating - i64::from(waits_here)
    }

    /// How much of the surge it takes at `size`. An outgoing Machine's successor may be yet to come.
    pub fn taken_at(&self, size: i64) -> i64 {
        self.occupied().max(size + self.census.counts().outgoing)
    }

    /// How many Machines there are or may be, without those on their way out.
    pub fn standing(&self) -> i64 {
        self.present().len() as i64 + self.creating
    }

    /// How many stay if there is room.
    pub fn wanted_count(&self) -> i64 {
        self.present().len() as i64 - self.count_irregular(|member| member.fate < Fate::Wanted)
    }

    /// Those present that do not stay at `size`.
    pub fn going_at(&self, size: i64) -> impl ExactSizeIterator<Item = &Member> {
        let staying = usize::try_from(self.wanted_count().min(size)).unwrap_or(0);
        self.present().iter().take(self.present().len() - staying)
    }

    /// Those of `among` that stay at `size`.
    pub fn kept_at<'s>(
        &'s self,
        size: i64,
        among: &'s BTreeSet<Member>,
    ) -> impl DoubleEndedIterator<Item = &'s Member> {
        let first = self.present().iter().nth(self.going_at(size).len());
        first.into_iter().flat_map(|first| among.range(first..))
    }
}
