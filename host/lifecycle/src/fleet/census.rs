//! A set's Machines, sorted and counted as they change, so that a pass reads only the few that
//! need a look.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rootstock_api::{Machine, MachineSet, OperationState, Phase, keys};

use super::marking::Marking;
use super::member::{Fate, Member, is_outgoing, is_silent};
use super::ownership::Tie;
use super::{preservation, template};
use crate::{BURST, Cache};

#[derive(Default)]
pub struct Census {
    /// The state whose selector and template the Machines were judged by.
    set: Arc<MachineSet>,
    members: BTreeMap<String, Member>,
    present: BTreeSet<Member>,
    irregular: BTreeSet<Member>,
    unchecked: BTreeSet<Member>,
    /// What the other Nodes were found to carry.
    marking: Option<Marking>,
    failing: BTreeSet<String>,
    flagged: BTreeSet<String>,
    unclaimed: BTreeMap<String, (Tie, Arc<Machine>)>,
    aside: BTreeMap<String, Arc<Machine>>,
    counts: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub available: i64,
    pub ready: i64,
    pub fully_labeled: i64,
    pub joined: i64,
    pub outgoing: i64,
    pub silent: i64,
    pub drifted: i64,
}

impl Census {
    /// Reads all Machines only if there is no `earlier` census, or the set now judges them otherwise.
    pub fn of(set: &Arc<MachineSet>, earlier: Option<Self>, cache: &Cache) -> Self {
        if let Some(earlier) = earlier.filter(|earlier| judge_alike(&earlier.set, set)) {
            return Self { set: Arc::clone(set), ..earlier };
        }
        let mut census = Self { set: Arc::clone(set), ..Self::default() };
        let owned = cache.machines_owned_by(&set.metadata.uid);
        owned.chain(cache.machines_without_owner()).for_each(|machine| census.add(machine));
        census
    }

    /// By name, those being deleted included.
    pub fn members(&self) -> &BTreeMap<String, Member> {
        &self.members
    }

    /// Those that fill a place: neither being deleted, nor outgoing.
    pub fn present(&self) -> &BTreeSet<Member> {
        &self.present
    }

    /// Those present that are anything but wanted, unpreserved and true to the template.
    pub fn irregular(&self) -> &BTreeSet<Member> {
        &self.irregular
    }

    /// Those present whose Nodes may not be as a rollout wants them.
    pub fn unchecked(&self) -> &BTreeSet<Member> {
        &self.unchecked
    }

    /// Those that `failedMachines` lists, in order of name.
    pub fn failing(&self) -> impl Iterator<Item = &Machine> {
        self.failing.iter().filter_map(|name| Some(&*self.members.get(name)?.machine))
    }

    /// Those with an annotation that has to do with their replacement, in order of name.
    pub fn flagged(&self) -> impl Iterator<Item = &Member> {
        self.flagged.iter().filter_map(|name| self.members.get(name))
    }

    /// Those that a rollout has set aside. They are no members.
    pub fn aside(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.aside.values()
    }

    /// Those to adopt or to release.
    pub fn unclaimed(&self) -> impl Iterator<Item = (Tie, &Machine)> {
        self.unclaimed.values().map(|(tie, machine)| (*tie, &**machine))
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Takes in any Machine, whether it concerns the set or not. Its earlier state must be removed.
    pub fn add(&mut self, machine: &Arc<Machine>) {
        let (set, meta) = (&self.set, &machine.metadata);
        let Some(tie) = Tie::between(&set.metadata, set.spec.selector.as_ref(), meta) else {
            return;
        };
        if tie != Tie::Child {
            self.unclaimed.insert(meta.name.clone(), (tie, Arc::clone(machine)));
        }
        if tie != Tie::Stray && meta.annotations.contains_key(keys::SET_ASIDE) {
            self.aside.insert(meta.name.clone(), Arc::clone(machine));
        } else if tie != Tie::Stray {
            let fate = match () {
                () if meta.is_deleting() => Fate::Leaving,
                () if is_outgoing(machine) => Fate::Outgoing,
                () => Fate::Wanted,
            };
            self.enter(Member::new(machine, fate));
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.unclaimed.remove(name);
        self.aside.remove(name);
        self.strike(name);
    }

    pub fn set_fate(&mut self, member: Member) {
        if self.members.get(member.name()).is_some_and(|known| known.fate != member.fate) {
            self.strike(member.name());
            self.enter(member);
        }
    }

    pub fn node_changed(&mut self, machine: &str) {
        let member = self.members.get(machine).filter(|member| member.fate.is_present());
        self.unchecked.extend(member.cloned());
    }

    /// Checks off those that need nothing under `marking`, until a plan's worth has been found to.
    pub fn check_off(&mut self, marking: Marking, needs_nothing: impl Fn(&Machine) -> bool) {
        if self.marking.replace(marking) != Some(marking) {
            self.unchecked.clone_from(&self.present);
        }
        let (mut done, mut open) = (Vec::new(), 0);
        for member in self.unchecked.iter().rev() {
            match needs_nothing(&member.machine) {
                true => done.push(member.clone()),
                false if open == BURST => break,
                false => open += 1,
            }
        }
        for member in &done {
            self.unchecked.remove(member);
        }
    }

    fn enter(&mut self, member: Member) {
        self.count(&member, 1);
        let machine = &member.machine;
        if machine.status.last_operation.state == OperationState::Failed
            && !preservation::is_preserved_failed(machine)
        {
            self.failing.insert(member.name().to_owned());
        }
        let flags = [keys::REPLACE, keys::CUT_OFF, keys::DRIFT, keys::OUTGOING];
        if member.fate != Fate::Leaving
            && flags.iter().any(|key| machine.metadata.annotations.contains_key(*key))
        {
            self.flagged.insert(member.name().to_owned());
        }
        if member.fate.is_present() {
            if !self.is_regular(&member) {
                self.irregular.insert(member.clone());
            }
            self.present.insert(member.clone());
            self.unchecked.insert(member.clone());
        }
        self.members.insert(member.name().to_owned(), member);
    }

    fn strike(&mut self, name: &str) {
        let Some(member) = self.members.remove(name) else { return };
        self.count(&member, -1);
        self.failing.remove(name);
        self.flagged.remove(name);
        if member.fate.is_present() {
            for sorted in [&mut self.present, &mut self.irregular, &mut self.unchecked] {
                sorted.remove(&member);
            }
        }
    }

    fn count(&mut self, member: &Member, step: i64) {
        let (wanted, labels) =
            (&self.set.spec.template.metadata.labels, &member.machine.metadata.labels);
        let is_ready = member.is_available() && *member.machine.phase() == Phase::Running;
        let is_labeled = wanted.iter().all(|(key, value)| labels.get(key) == Some(value));
        self.counts.available += step * i64::from(member.is_available());
        self.counts.ready += step * i64::from(is_ready);
        self.counts.fully_labeled += step * i64::from(is_labeled);
        if member.fate != Fate::Leaving {
            let has_drifted = member.machine.metadata.annotations.contains_key(keys::DRIFT);
            self.counts.joined += step * i64::from(member.has_joined());
            self.counts.outgoing += step * i64::from(member.fate == Fate::Outgoing);
            self.counts.silent += step * i64::from(is_silent(&member.machine));
            self.counts.drifted += step * i64::from(has_drifted);
        }
    }

    fn is_regular(&self, Member { machine, fate, .. }: &Member) -> bool {
        *fate == Fate::Wanted
            && Fate::is_surely_wanted(machine)
            && !preservation::is_auto_preserved(machine)
            && template::retuned_machine(machine, &self.set.spec.template.spec).is_none()
    }
}

fn judge_alike(one: &Arc<MachineSet>, other: &Arc<MachineSet>) -> bool {
    Arc::ptr_eq(one, other)
        || (one.metadata.uid == other.metadata.uid
            && one.metadata.is_deleting() == other.metadata.is_deleting()
            && one.spec.selector == other.spec.selector
            && one.spec.template == other.spec.template)
}
