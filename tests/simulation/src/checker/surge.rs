//! The part of **bounded-rollout** that limits how many Machines a deployment has.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, MachineSet, Phase, Resource, keys};
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::BoundedRollout;
use super::breach::{Verdict, ensure};
use super::pools::{Limits, is_in_pool, is_in_set, set_named, sets_of};
use super::truth::Truth;
use crate::api::Change;
use crate::request::Request;

#[derive(Default)]
pub(super) struct Rules {
    /// By deployment name.
    allowances: BTreeMap<String, Allowance>,
    /// Sets and Machines that the host could not reckon with: it had given up on their creation,
    /// or a user made or restored them. They count once the host has been told of them, and the
    /// pool has had room for them.
    surprises: BTreeMap<String, Timestamp>,
    /// Since when each of those has counted. What was ordered before cannot be called back.
    reckoned: BTreeMap<String, Timestamp>,
}

/// After an edit, sets keep the sizes that an earlier spec allowed until the host has resized them.
#[derive(Default)]
struct Allowance {
    /// The most that any of those specs allows.
    most: i32,
    /// What the present one allows.
    own: i32,
    /// Since when the sets, and the Machines in them, have kept to the present spec.
    sized_since: Option<Timestamp>,
}

impl Rules {
    pub(super) fn change(
        &mut self,
        truth: Truth,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        if !matches!(change.after.kind(), Kind::Machine | Kind::Set | Kind::Deployment) {
            return Ok(());
        }
        for pool in truth.api.deployments() {
            self.follow_spec(truth, pool, change);
        }
        let is_new = change.before.is_none();
        if is_new && cause.is_none_or(Request::landed_late) {
            self.surprises.insert(change.after.key.clone(), change.at);
        }
        let Some(cause) = cause.filter(|_| is_new) else { return Ok(()) };
        let Subject::Set(set) = &cause.subject else { return Ok(()) };
        let Some(set) = set_named(truth, set) else { return Ok(()) };
        let pool = truth.api.deployments().find(|pool| is_in_pool(set, pool));
        pool.map_or(Ok(()), |pool| self.check_surge(truth, pool, &change.after.key, cause))
    }

    fn follow_spec(&mut self, truth: Truth, pool: &MachineDeployment, change: &Change) {
        let allowance = self.allowances.entry(pool.name().to_owned()).or_default();
        let (own, meta) = (Limits::of(pool).most, change.after.meta());
        let is_edit = change.after.kind() == Kind::Deployment
            && meta.name == pool.name()
            && change.before.as_ref().is_none_or(|it| it.meta().generation != meta.generation);
        // Until then, a creation that was sent for an earlier size can still land.
        let delay = truth.journal.worst.api_delay;
        if allowance.sized_since.is_some_and(|since| truth.since(since) > delay) {
            allowance.most = allowance.own;
        }
        (allowance.own, allowance.most) = (own, allowance.most.max(own));
        if is_edit {
            allowance.sized_since = None;
        }
        if allowance.sized_since.is_none()
            && pool.status.observed_generation == pool.metadata.generation
            && places_taken(truth, &sets_of(truth, pool)) <= own
        {
            allowance.sized_since = Some(change.at);
        }
    }

    fn check_surge(
        &mut self,
        truth: Truth,
        pool: &MachineDeployment,
        name: &str,
        cause: &Request,
    ) -> Verdict {
        let (sets, most) = (sets_of(truth, pool), self.allowances[pool.name()].most);
        let is_expected = |name: &str| {
            !self.surprises.contains_key(name)
                && self.reckoned.get(name).is_none_or(|since| *since < cause.sent)
        };
        let expected =
            sets.iter().filter(|set| is_expected(set.name())).flat_map(|set| present(truth, set));
        let count = expected.filter(|machine| is_expected(machine.name())).count() as i32;
        if !cause.landed_late() && places_taken(truth, &sets) <= Limits::of(pool).most {
            let members = sets.iter().flat_map(|set| present(truth, set)).map(|it| it.name());
            let names: Vec<_> = members.chain(sets.iter().map(|set| set.name())).collect();
            let told_until = cause.told_until(Kind::Machine);
            let known =
                |name: &String, came: &mut _| *came < told_until && names.contains(&&**name);
            let known = self.surprises.extract_if(.., known);
            self.reckoned.extend(known.map(|(name, _)| (name, cause.at)));
        }
        ensure(count <= most, BoundedRollout, pool.name(), || {
            format!("{name} is one of {count} Machines, and {most} are allowed")
        })
    }
}

fn present<'a>(truth: Truth<'a>, set: &MachineSet) -> Vec<&'a Machine> {
    let members = truth.api.machines().map(AsRef::as_ref).filter(|it| is_in_set(it, set));
    members.filter(|it| !it.metadata.is_deleting() && *it.phase() != Phase::Failed).collect()
}

fn places_taken(truth: Truth, sets: &[&MachineSet]) -> i32 {
    let taken = sets.iter().map(|set| {
        let present = present(truth, set);
        let outgoing = present.iter().filter(|it| it.metadata.annotation(keys::OUTGOING).is_some());
        set.spec.replicas.saturating_add(outgoing.count() as i32).max(present.len() as i32)
    });
    taken.fold(0, i32::saturating_add)
}
