//! The part of **bounded-rollout** that keeps Machines in service. A deployment gives one up by
//! cutting a set or by selecting a Node for an in-place update; a set chooses which one goes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rootstock_api::{Machine, MachineDeployment, MachineSet, Node, Phase, Resource, keys};
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::BoundedRollout;
use super::breach::{Verdict, ensure};
use super::holds::may_be_held;
use super::pools::{Limits, is_in_set, set_named, sets_of};
use super::replacement::is_short_of_time;
use super::truth::Truth;
use crate::api::{Change, Stored};
use crate::request::Request;
use crate::time::hours;

const TRIGGER_DELETION: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
const MARKED_FOR_DELETION: &str = "machine.sapcloud.io/marked-for-deletion-time";
const USUAL_PRIORITY: i64 = 3;

#[derive(Default)]
pub(super) struct Rules {
    /// The UIDs of Machines that their set has deleted, which the host knows without a watch.
    given_up: BTreeSet<String>,
}

/// The versions of one Machine that the host may have gone by.
struct Member<'a> {
    versions: Vec<Option<&'a Machine>>,
    /// Its Node is selected for an update that has not succeeded.
    is_selected: bool,
}

impl Member<'_> {
    fn may_be(&self, holds: impl Fn(&Machine) -> bool) -> bool {
        self.versions.iter().any(|version| version.is_some_and(&holds))
    }

    fn is_surely(&self, holds: impl Fn(&Machine) -> bool) -> bool {
        self.versions.iter().all(|version| version.is_some_and(&holds))
    }
}

impl Rules {
    pub(super) fn change(
        &mut self,
        truth: Truth,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        let (Some(cause), Some(before)) = (cause, change.before.as_deref()) else { return Ok(()) };
        let after = &change.after;
        let is_deletion =
            !before.meta().is_deleting() && (change.removed || after.meta().is_deleting());
        match (&cause.subject, before.machine(), before.set(), before.node()) {
            (Subject::Set(set), Some(machine), ..) if is_deletion => {
                self.given_up.insert(machine.metadata.uid.clone());
                check_not_preserved(truth, machine, cause)?;
                self.check_choice(truth, set, machine, cause)
            }
            (_, Some(machine), ..) if !is_named(machine) => match after.machine() {
                Some(after) if is_named(after) => check_naming(truth, after.name(), cause),
                _ => Ok(()),
            },
            (Subject::Deployment(pool), _, Some(set), _) => {
                let size = after.set().filter(|_| !is_deletion).map_or(0, |it| it.spec.replicas);
                if size < set.spec.replicas {
                    return self.check_cut(truth, pool, set, size, cause);
                }
                Ok(())
            }
            (Subject::Deployment(pool), .., Some(node))
                if !is_selected(node) && after.node().is_some_and(|node| is_selected(node)) =>
            {
                self.check_selection(truth, pool, node.name(), cause)
            }
            _ => Ok(()),
        }
    }

    /// A Machine that the autoscaler named goes in any case, so it costs nothing. The rest do.
    fn check_cut(
        &self,
        truth: Truth,
        pool: &str,
        set: &MachineSet,
        size: i32,
        cause: &Request,
    ) -> Verdict {
        let members = self.members(truth, cause);
        let is_kept = |it: &Machine| {
            is_in_set(it, set) && is_available(it) && !is_named(it) && !is_outgoing(it)
        };
        let kept = members.iter().filter(|it| !it.is_selected && it.is_surely(is_kept)).count();
        if size >= set.spec.replicas.min(kept as i32) {
            return Ok(());
        }
        check_floor(truth, pool, &members, cause, || format!("cutting {} to {size}", set.name()))
    }

    fn check_selection(&self, truth: Truth, pool: &str, node: &str, cause: &Request) -> Verdict {
        let members = self.members(truth, cause);
        let serves = |it: &Machine| it.node_name() == Some(node) && is_available(it);
        if !members.iter().any(|member| member.is_surely(serves)) {
            return Ok(());
        }
        check_floor(truth, pool, &members, cause, || format!("selecting {node} for an update"))
    }

    /// An available Machine goes only if its set keeps as many as it should, or somebody chose it.
    fn check_choice(&self, truth: Truth, set: &str, machine: &Machine, cause: &Request) -> Verdict {
        let name = machine.name();
        let seen = truth.versions(Kind::Machine, name, cause.excused_from(Kind::Machine));
        let is_wanted = |it: &Machine| {
            is_available(it)
                && !is_named(it)
                && priority(it) >= USUAL_PRIORITY
                && it.metadata.annotation(keys::SET_ASIDE).is_none()
        };
        if is_short_of_time(truth, machine) {
            return Ok(());
        }
        // The newest version is the outcome of this very deletion.
        if !seen[1..].iter().all(|stored| as_machine(*stored).is_some_and(is_wanted)) {
            return Ok(());
        }
        let sets = truth.versions(Kind::Set, set, cause.told_until(Kind::Set));
        let sets = || sets.iter().filter_map(|stored| stored.and_then(Stored::set));
        let size =
            |set: &MachineSet| if set.metadata.is_deleting() { 0 } else { set.spec.replicas };
        let wanted = sets().map(|set| size(set)).min().unwrap_or(0);
        let auto_preserves = sets().any(|set| set.spec.auto_preserve_failed_machine_max > 0);
        let outranks = |other: &Machine| {
            sets().any(|set| is_in_set(other, set))
                && (is_available(other)
                    || may_be_preserved(other, auto_preserves)
                    || may_be_held(truth, other, cause)
                    || priority(other) > priority(machine))
        };
        let left =
            self.members(truth, cause).iter().filter(|it| it.may_be(outranks)).count() as i32;
        ensure(left >= wanted, BoundedRollout, set, || {
            format!("deleting {name} leaves its set {left} available of {wanted}")
        })
    }

    fn members<'a>(&self, truth: Truth<'a>, cause: &Request) -> Vec<Member<'a>> {
        let all = truth.all_versions(Kind::Machine, cause.excused_from(Kind::Machine));
        let member = |versions: Vec<Option<&'a Stored>>| {
            let versions: Vec<_> = versions.into_iter().map(as_machine).collect();
            let newest = versions.iter().flatten().next()?;
            let node = newest.node_name().and_then(|name| truth.api.node(name));
            let is_selected = node.is_some_and(|node| is_selected(node));
            (!self.given_up.contains(&newest.metadata.uid))
                .then_some(Member { versions, is_selected })
        };
        all.into_values().filter_map(member).collect()
    }
}

/// A rollout keeps a preserved Machine. Scaling down, and the autoscaler, need not.
fn check_not_preserved(truth: Truth, machine: &Machine, cause: &Request) -> Verdict {
    let name = machine.name();
    let is_preserved = |it: &Machine| {
        let expiry = it.status.current_status.preserve_expiry_time;
        !is_named(it) && expiry.is_some_and(|expiry| !truth.has_passed(expiry - hours(1), hours(1)))
    };
    let seen = truth.versions(Kind::Machine, name, cause.told_until(Kind::Machine));
    let set = machine.metadata.controller().and_then(|owner| set_named(truth, &owner.name));
    let Some((set, owner)) = set
        .filter(|it| !it.metadata.is_deleting())
        .and_then(|it| Some((it, it.metadata.controller()?)))
    else {
        return Ok(());
    };
    let rolls = |pool: &Arc<MachineDeployment>| {
        pool.spec.replicas > 0 && pool.spec.template.spec.class != set.spec.template.spec.class
    };
    let pools = truth.versions(Kind::Deployment, &owner.name, cause.told_until(Kind::Deployment));
    let is_rolled = pools.into_iter().all(|it| it.and_then(Stored::deployment).is_some_and(rolls));
    let was_preserved = seen[1..].iter().all(|it| as_machine(*it).is_some_and(is_preserved));
    ensure(!(is_rolled && was_preserved), BoundedRollout, name, || {
        format!("a rollout deleted the preserved {name}")
    })
}

/// The mark excuses a Machine's deletion, so the host may set it only at the autoscaler's word.
fn check_naming(truth: Truth, name: &str, cause: &Request) -> Verdict {
    let pools = truth.all_versions(Kind::Deployment, cause.told_until(Kind::Deployment));
    let lists =
        pools.values().flatten().filter_map(|it| (*it)?.meta().annotation(TRIGGER_DELETION));
    let mut entries = lists.flat_map(|list| list.split(','));
    let was_asked = entries.any(|entry| entry.trim().split('~').next() == Some(name));
    ensure(was_asked, BoundedRollout, name, || {
        format!("{name} was marked for deletion, and the autoscaler had not named it")
    })
}

/// Gives the host the benefit of every doubt: the laxest spec and the best state it may have seen.
fn check_floor(
    truth: Truth,
    pool: &str,
    members: &[Member],
    cause: &Request,
    deed: impl FnOnce() -> String,
) -> Verdict {
    let specs = truth.versions(Kind::Deployment, pool, cause.told_until(Kind::Deployment));
    let specs: Vec<_> = specs.into_iter().filter_map(|stored| stored?.deployment()).collect();
    let Some(sets) = specs.first().map(|pool| sets_of(truth, pool)) else { return Ok(()) };
    let in_service = |set: &&MachineSet| {
        let serves = |it: &Machine| is_in_set(it, set) && is_available(it) && !is_named(it);
        let count = members.iter().filter(|it| !it.is_selected && it.may_be(serves)).count();
        let beside =
            members.iter().filter(|it| it.may_be(|it| serves(it) && is_outgoing(it))).count();
        if set.metadata.is_deleting() {
            0
        } else {
            (set.spec.replicas + beside as i32).min(count as i32)
        }
    };
    let left: i32 = sets.iter().map(in_service).sum();
    let fills_a_place = |it: &Machine| {
        let keeps =
            |set: &&MachineSet| may_be_preserved(it, set.spec.auto_preserve_failed_machine_max > 0);
        *it.phase() == Phase::Failed && sets.iter().filter(|set| is_in_set(it, set)).any(keeps)
    };
    let parked = members.iter().filter(|member| member.may_be(fills_a_place)).count() as i32;
    let least = specs.iter().map(|spec| floor(spec, parked)).min().unwrap_or(0);
    ensure(left >= least, BoundedRollout, pool, || {
        format!("{} leaves {left} available, and {least} must be", deed())
    })
}

/// Preserved failures fill places for days, so the floor gives way where they leave no room at all.
fn floor(pool: &MachineDeployment, parked: i32) -> i32 {
    let limits = Limits::of(pool);
    limits.least_available.min(limits.most - parked - 1)
}

fn as_machine(stored: Option<&Stored>) -> Option<&Machine> {
    Some(stored?.machine()?)
}

fn is_available(machine: &Machine) -> bool {
    matches!(machine.phase(), Phase::Running | Phase::Available) && !machine.metadata.is_deleting()
}

/// Now, or as soon as the host has written so.
fn may_be_preserved(machine: &Machine, set_preserves: bool) -> bool {
    let is_wished = set_preserves || machine.metadata.annotation(keys::PRESERVE).is_some();
    !machine.metadata.is_deleting()
        && (machine.status.current_status.preserve_expiry_time.is_some()
            || (is_wished && *machine.phase() == Phase::Failed))
}

/// It serves beside its set's size, until its successor has joined.
fn is_outgoing(machine: &Machine) -> bool {
    machine.metadata.annotation(keys::OUTGOING).is_some()
}

fn is_named(machine: &Machine) -> bool {
    machine.metadata.annotation(MARKED_FOR_DELETION).is_some() && priority(machine) == 1
}

fn priority(machine: &Machine) -> i64 {
    let own = machine.metadata.annotation(keys::PRIORITY);
    own.and_then(|text| text.parse().ok()).unwrap_or(USUAL_PRIORITY)
}

fn is_selected(node: &Node) -> bool {
    node.metadata.label(keys::SELECTED_FOR_UPDATE).is_some()
        && node.metadata.label(keys::UPDATE_RESULT) != Some("successful")
}
