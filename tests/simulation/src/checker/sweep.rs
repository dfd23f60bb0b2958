//! **careful-sweep**.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::bounds::{CLOUD_DELAY, TIMING};
use super::{Verdict, ensure, was_known_ready};
use crate::prelude::*;
use crate::{Change, Vm};

#[derive(Default)]
pub(super) struct Judge {
    /// By the host's term and provider ID.
    sightings: BTreeMap<(u64, String), Sightings>,
    /// By provider ID, or by name if it had none, when a Machine was last removed.
    removed: BTreeMap<String, Timestamp>,
}

#[derive(Default)]
struct Sightings {
    times: Vec<Timestamp>,
    /// Whether it was ever listed as one of few enough orphans.
    among_few: bool,
}

fn is_claimed(world: &World, provider_id: &str, name: &str) -> bool {
    world
        .api
        .machines()
        .any(|machine| machine.provider_id().map_or(machine.name() == name, |id| id == provider_id))
}

impl Judge {
    pub(super) fn request(&mut self, world: &World, request: &Request) -> Verdict {
        if let Outcome::Driver(Ok(driver::Answer::Listed(listed))) = &request.outcome {
            self.note_listing(world, request, listed);
        }
        let Some(stub) =
            request.machine().filter(|stub| request.verb == Verb::DeleteVm && stub.uid.is_empty())
        else {
            return Ok(());
        };
        let ended = world
            .cloud
            .vms
            .iter()
            .find(|vm| vm.machine_name == stub.name && vm.deleted == Some(request.at));
        ended.map_or(Ok(()), |vm| self.judge_deletion(world, request, vm))
    }

    pub(super) fn change(&mut self, change: &Change) {
        if let Some(machine) = change.after.machine().filter(|_| change.removed) {
            let claim = machine.provider_id().unwrap_or(machine.name());
            self.removed.insert(claim.to_owned(), change.at);
        }
    }

    /// The listings that may have found it ownerless: its Machine can go while one is under way.
    fn seen_ownerless(&self, term: u64, provider_id: &str, name: &str) -> &[Timestamp] {
        let times =
            self.sightings.get(&(term, provider_id.to_owned())).map_or(&[][..], |seen| &seen.times);
        let lost_owner =
            self.removed.get(provider_id).max(self.removed.get(name)).copied().unwrap_or_default();
        &times[times.partition_point(|at| *at + CLOUD_DELAY + secs(1) < lost_owner)..]
    }

    fn note_listing(&mut self, world: &World, request: &Request, listed: &[driver::ListedVm]) {
        let is_ownerless =
            |vm: &driver::ListedVm| !is_claimed(world, &vm.provider_id, &vm.machine_name);
        let is_old = |vm: &driver::ListedVm| {
            let first_seen = self
                .seen_ownerless(request.term, &vm.provider_id, &vm.machine_name)
                .first()
                .copied();
            vm.created
                .or(first_seen)
                .is_some_and(|since| world.since(since) > world.settings.orphan_min_age + TIMING)
        };
        let orphans = listed.iter().filter(|vm| is_ownerless(vm) && is_old(vm)).count();
        for vm in listed {
            let seen = self.sightings.entry((request.term, vm.provider_id.clone())).or_default();
            seen.times.push(request.at);
            seen.among_few |= is_ownerless(vm) && (orphans <= 2 || orphans * 10 <= listed.len());
        }
    }

    fn judge_deletion(&self, world: &World, request: &Request, vm: &Vm) -> Verdict {
        let (name, settings) = (&vm.machine_name, &world.settings);
        let demand = |holds: bool, what: &str| {
            ensure(holds, "careful-sweep", name, || format!("{} was swept {what}", vm.provider_id))
        };
        demand(!is_claimed(world, &vm.provider_id, name), "though a Machine claims it")?;
        demand(!request.while_stale, "while a cache was stale")?;
        let &[first_seen, _, ..] = self.seen_ownerless(request.term, &vm.provider_id, name) else {
            return demand(false, "before it was seen ownerless twice");
        };
        let born = if world.cloud.tells_age { vm.launched } else { first_seen };
        demand(world.since(born) + TIMING >= settings.orphan_min_age, "too young")?;
        let is_allowed = world
            .all(Kind::Class)
            .any(|class| class.meta().annotation(keys::ALLOW_ORPHAN_DELETION).is_some());
        let among_few = self.sightings[&(request.term, vm.provider_id.clone())].among_few;
        demand(among_few || is_allowed, "as one of too many")?;
        let was_ready =
            world.api.node(&vm.node_name).is_some_and(|node| was_known_ready(node, request));
        demand(
            !was_ready || world.since(first_seen) + TIMING >= settings.orphan_ready_wait,
            "within the hour, though its Node is Ready",
        )
    }
}
