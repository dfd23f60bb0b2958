//! **careful-sweep**.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::bounds::{BLINDNESS, TIMING};
use super::{Verdict, ensure};
use crate::Vm;
use crate::prelude::*;

#[derive(Default)]
pub(super) struct Judge {
    /// By the host's term and provider ID.
    sightings: BTreeMap<(u64, String), Sightings>,
}

/// Of a VM that no Machine claimed.
struct Sightings {
    first: Timestamp,
    count: usize,
    /// Whether it was ever listed among few enough orphans.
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

    fn note_listing(&mut self, world: &World, request: &Request, listed: &[driver::ListedVm]) {
        let ownerless =
            || listed.iter().filter(|vm| !is_claimed(world, &vm.provider_id, &vm.machine_name));
        let is_old = |vm: &&driver::ListedVm| {
            let first_seen =
                self.sightings.get(&(request.term, vm.provider_id.clone())).map(|seen| seen.first);
            vm.created
                .or(first_seen)
                .is_some_and(|since| world.since(since) > world.settings.orphan_min_age + TIMING)
        };
        let orphans = ownerless().filter(is_old).count();
        for vm in ownerless() {
            let seen = self.sightings.entry((request.term, vm.provider_id.clone()));
            let seen =
                seen.or_insert(Sightings { first: request.sent, count: 0, among_few: false });
            seen.count += 1;
            seen.among_few |= orphans <= 2 || orphans * 10 <= listed.len();
        }
    }

    fn judge_deletion(&self, world: &World, request: &Request, vm: &Vm) -> Verdict {
        let (name, settings) = (&vm.machine_name, &world.settings);
        let demand = |holds: bool, what: &str| {
            ensure(holds, "careful-sweep", name, || format!("{} was swept {what}", vm.provider_id))
        };
        demand(!is_claimed(world, &vm.provider_id, name), "though a Machine claims it")?;
        demand(!request.while_stale, "while a cache was stale")?;
        let Some(seen) = self
            .sightings
            .get(&(request.term, vm.provider_id.clone()))
            .filter(|seen| seen.count >= 2)
        else {
            return demand(false, "before it was seen ownerless twice");
        };
        let born = if world.cloud.tells_age { vm.launched } else { seen.first };
        demand(world.since(born) + TIMING >= settings.orphan_min_age, "too young")?;
        let is_allowed = world
            .all(Kind::Class)
            .any(|class| class.meta().annotation(keys::ALLOW_ORPHAN_DELETION).is_some());
        demand(seen.among_few || is_allowed, "as one of too many")?;
        let ready = world
            .api
            .node(&vm.node_name)
            .and_then(|node| node.condition("Ready"))
            .filter(|ready| ready.status == "True");
        let was_ready = ready
            .and_then(|ready| ready.last_transition_time)
            .is_some_and(|since| since + BLINDNESS < request.sent);
        demand(
            !was_ready || world.since(seen.first) + TIMING >= settings.orphan_ready_wait,
            "within the hour, though its Node is Ready",
        )
    }
}
