//! **careful-sweep**.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rootstock_api::{Node, Resource, keys};
use rootstock_lifecycle::driver::{Answer, ListedVm, Origin, VmState};
use rootstock_lifecycle::{Kind, Outcome};

use super::breach::Promise::CarefulSweep;
use super::breach::{Verdict, ensure};
use super::truth::Truth;
use crate::api::Change;
use crate::cloud::Vm;
use crate::request::{Request, Verb};
use crate::time::mins;

#[derive(Default)]
pub(super) struct Rules {
    /// By the host's term and provider ID.
    sightings: BTreeMap<(u64, String), Vec<Sighting>>,
    /// By provider ID, or by name if it had none, when a Machine was last removed.
    removed: BTreeMap<String, Timestamp>,
}

/// One listing that showed a VM.
struct Sighting {
    at: Timestamp,
    /// No fault befell the listing.
    was_heard: bool,
    /// How many of the listed VMs were surely orphans.
    orphans: usize,
    listed: usize,
}

fn is_claimed(truth: Truth, provider_id: &str, name: &str) -> bool {
    (truth.api.machines())
        .any(|machine| machine.provider_id().map_or(machine.name() == name, |id| id == provider_id))
}

impl Rules {
    pub(super) fn request(&mut self, truth: Truth, request: &Request) -> Verdict {
        if let Outcome::Driver(Ok(Answer::Listed(listed))) = &request.outcome {
            self.note_listing(truth, request, listed);
        }
        let Some(stub) =
            request.machine().filter(|stub| request.verb == Verb::DeleteVm && stub.uid.is_empty())
        else {
            return Ok(());
        };
        let mut ended = truth.cloud.vms.iter().filter(|vm| vm.deleted == Some(request.at));
        let vm = ended.find(|vm| Some(&vm.provider_id) == stub.provider_id.as_ref());
        vm.map_or(Ok(()), |vm| self.check_deletion(truth, request, vm))
    }

    pub(super) fn change(&mut self, change: &Change) {
        if let Some(machine) = change.after.machine().filter(|_| change.removed) {
            let claim = machine.provider_id().unwrap_or(machine.name());
            self.removed.insert(claim.to_owned(), change.at);
        }
    }

    /// The listings that may have found it ownerless: its Machine can go while one is under way.
    fn seen_ownerless(&self, truth: Truth, term: u64, id: &str, name: &str) -> &[Sighting] {
        let all = self.sightings.get(&(term, id.to_owned())).map_or(&[][..], Vec::as_slice);
        let lost_owner =
            self.removed.get(id).max(self.removed.get(name)).copied().unwrap_or_default();
        &all[all.partition_point(|seen| seen.at + truth.journal.worst.cloud_delay < lost_owner)..]
    }

    fn note_listing(&mut self, truth: Truth, request: &Request, listed: &[ListedVm]) {
        let min_age = truth.settings.orphan_min_age + truth.journal.worst.clock_skew;
        let is_old = |vm: &&ListedVm| {
            let earlier =
                self.seen_ownerless(truth, request.term, &vm.provider_id, &vm.machine_name);
            let first_heard = earlier.iter().find(|seen| seen.was_heard).map(|seen| seen.at);
            vm.created.or(first_heard).is_some_and(|since| truth.since(since) > min_age)
        };
        let is_ownerless = |vm: &&ListedVm| !is_claimed(truth, &vm.provider_id, &vm.machine_name);
        let has_free_node = truth.api.nodes().any(|node| {
            let machine =
                node.metadata.label(keys::MACHINE_NAME).and_then(|it| truth.api.machine(it));
            machine.is_none()
                && (truth.cloud.has_own_node_ids || node.metadata.finalizers.is_empty())
        });
        let is_surely_own = |vm: &&ListedVm| {
            (vm.origin != Origin::Elsewhere && !has_free_node)
                || (vm.origin, vm.state) == (Origin::Here, VmState::Stopped)
        };
        let orphans =
            listed.iter().filter(is_old).filter(is_ownerless).filter(is_surely_own).count();
        let (at, was_heard) = (request.at, request.fault.is_none());
        for vm in listed {
            let all = self.sightings.entry((request.term, vm.provider_id.clone())).or_default();
            all.push(Sighting { at, was_heard, orphans, listed: listed.len() });
        }
    }

    fn check_deletion(&self, truth: Truth, request: &Request, vm: &Vm) -> Verdict {
        let (name, settings) = (&vm.machine_name, truth.settings);
        let demand = |holds: bool, what: &str| {
            ensure(holds, CarefulSweep, name, || format!("{} was swept {what}", vm.provider_id))
        };
        demand(!is_claimed(truth, &vm.provider_id, name), "though a Machine claims it")?;
        demand(!request.while_stale(), "while a cache was stale")?;
        let sightings @ [first, .., last] =
            self.seen_ownerless(truth, request.term, &vm.provider_id, name)
        else {
            return demand(false, "before it was seen ownerless twice");
        };
        let gap = settings.orphan_sweep_period.min(mins(1));
        demand(first.at + gap <= last.at, "on listings less than a minute apart")?;
        let born = if truth.cloud.tells_age { vm.launched } else { first.at };
        demand(truth.has_passed(born, settings.orphan_min_age), "too young")?;
        demand(is_among_few(truth, request, sightings), "as one of too many")?;
        let is_ready = |node: Option<&Node>| node.is_some_and(Node::is_ready);
        let was_ready =
            truth.nodes_on(vm, request.told_until(Kind::Node)).into_iter().all(is_ready);
        demand(
            !was_ready || truth.has_passed(first.at, settings.orphan_ready_wait),
            "within the hour, though its Node is Ready",
        )
    }
}

/// By the last listing that the host had surely heard when it sent `request`, or by a later one.
fn is_among_few(truth: Truth, request: &Request, sightings: &[Sighting]) -> bool {
    let delay = truth.journal.worst.cloud_delay;
    let last = sightings.iter().rposition(|seen| seen.was_heard && seen.at + delay < request.sent);
    let sightings = &sightings[last.unwrap_or(0)..];
    let classes =
        truth.all_versions(Kind::Class, request.told_until(Kind::Class).min(sightings[0].at));
    let allowances = classes.into_values().flatten().filter_map(|class| {
        class?.meta().annotation(keys::ALLOW_ORPHAN_DELETION)?.parse::<usize>().ok()
    });
    let allowed = allowances.fold(2, usize::max);
    sightings.iter().any(|seen| seen.orphans <= allowed || seen.orphans * 10 <= seen.listed)
}
