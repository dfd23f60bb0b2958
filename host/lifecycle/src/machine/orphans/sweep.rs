//! Listing the classes' VMs, and choosing the orphans that are ripe.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Resource, keys, whole_seconds};

use super::removal::Removals;
use super::view::{SECOND_LOOK, SweepView};
use crate::driver::{Answer, ListedVm, Request};
use crate::gate::orphan::{Orphan, foreignness, is_claimed};
use crate::machine::listings::{Listing, Listings};
use crate::machine::{ClassState, Shared};
use crate::{Finished, FoundOrphan, Outcome, Plan, Purpose, Subject};

#[derive(Default)]
pub struct Sweep(Removals);

impl Sweep {
    pub fn plan(&mut self, view: SweepView, shared: &mut Shared, finished: Vec<Finished>) -> Plan {
        let Shared { listings, drains, .. } = shared;
        let (now, mut plan) = (view.facts.now, Plan::after(&finished));
        for claim in std::mem::take(&mut listings.vanished) {
            listings.lost_claims.extend((!listings.last.is_empty()).then_some((claim, now)));
            listings.look_by(now + SECOND_LOOK);
        }
        for finished in &finished {
            match (&finished.step.purpose, &finished.outcome) {
                (
                    Purpose::ListVms { class, asked_at },
                    Outcome::Driver(Ok(Answer::Listed(vms))),
                ) => {
                    if let Some((scope, ripe)) =
                        listed(view, listings, class, *asked_at, vms, &mut plan)
                    {
                        self.0.decide(view, listings, class, &scope, ripe, &mut plan);
                    }
                }
                (Purpose::ListVms { class, .. }, Outcome::Driver(Err(error))) => {
                    listings.look_by(
                        now + view.second_look().max(error.retry_after.unwrap_or_default()),
                    );
                    view.warn(class, "SweepFailed", format!("Cannot list VMs: {error}"), &mut plan);
                }
                (Purpose::ListMachines { asked_at }, Outcome::Objects(_)) => {
                    self.0.claims_known_at = *asked_at
                }
                (Purpose::EndOrphan { provider_id }, Outcome::Driver(answer)) => {
                    self.0.answered(view, listings, provider_id, answer, &mut plan);
                }
                (_, outcome) => drains.absorb(view.facts, &finished.step, outcome),
            }
        }
        if view.is_view_sound && !view.facts.settings.orphan_sweep_period.is_zero() {
            self.0.advance(view, drains, &mut plan);
            look(view, listings, &mut plan);
        }
        plan
    }
}

fn look(SweepView { facts, classes, .. }: SweepView, listings: &mut Listings, plan: &mut Plan) {
    // Each class wakes the sweep when its validation ends.
    if plan.defer_until(listings.next_look, facts.now)
        || classes.iter().any(|class| class.validation.is_none())
    {
        return;
    }
    listings.next_look =
        facts.now + facts.settings.orphan_sweep_period.max(Duration::from_millis(500));
    plan.wake_at(listings.next_look);
    listings.forget_old_ends(facts.now);

    let mut listers = BTreeMap::<String, &ClassState>::new();
    let used = classes.iter().filter(|class| class.may_sweep(facts.cache));
    for (scope, class) in used.filter_map(|class| Some((class.list_scope()?, class))) {
        let lister = listers.entry(scope).or_insert(class);
        if lister.valid().is_some_and(|valid| !valid.errors.is_empty()) {
            *lister = class;
        }
    }
    listings.last.retain(|scope, _| listers.contains_key(scope));
    for driver in listers.values().filter_map(|class| class.driver()) {
        let purpose = Purpose::ListVms { class: driver.class.name.clone(), asked_at: facts.now };
        plan.act(purpose, driver.call(Request::List), "it is time to look for orphans");
    }
    let unclaimed = facts.cache.nodes.iter().filter(|node| facts.cache.machine_of(node).is_none());
    plan.nudges.extend(unclaimed.map(|node| Subject::Node(node.name().to_owned())));
}

/// Takes in a listing. Gives its scope, and the orphans in it that are ripe.
fn listed(
    view: SweepView,
    listings: &mut Listings,
    class: &str,
    asked_at: Timestamp,
    vms: &[ListedVm],
    plan: &mut Plan,
) -> Option<(String, Vec<Orphan>)> {
    let (facts, now) = (view.facts, view.facts.now);
    let scope = view.classes.get(class)?.list_scope()?;
    if !view.is_view_sound {
        listings.look_by(now);
        return None;
    }
    let last = listings.last.remove(&scope).map(|listing| (listing.ownerless, listing.left));
    let (earlier, reported) = last.unwrap_or_default();
    let (mut left, mut found) = (BTreeSet::new(), Vec::new());
    let mut is_own = |vm: &ListedVm| {
        let (Some(cause), id) = (foreignness(facts, vm), &vm.provider_id) else { return true };
        if !reported.contains(id) {
            view.warn(
                class,
                "OrphanLeft",
                format!("VM {id} has no Machine, and is left alone: {cause}"),
                plan,
            );
        }
        left.insert(id.clone());
        found.push(tell(vm, format!("left alone: {cause}"), None));
        false
    };
    let mut orphans: Vec<Orphan> = (vms.iter())
        .filter(|vm| {
            !vm.machine_name.is_empty()
                && !is_claimed(facts, vm)
                && !listings.has_ended(&vm.provider_id)
                && is_own(vm)
        })
        .map(|vm| Orphan {
            vm: vm.clone(),
            first_seen: earlier
                .get(&vm.provider_id)
                .copied()
                .filter(|seen| !listings.was_claimed_since(vm, *seen))
                .unwrap_or(now),
            decided_at: now,
        })
        .collect();
    let ownerless =
        orphans.iter().map(|orphan| (orphan.vm.provider_id.clone(), orphan.first_seen)).collect();
    let count = orphans.len();
    let is_too_many = count > 2 && count * 10 > vms.len() && count > allowance(view, &scope);
    orphans.retain(|orphan| {
        let Orphan { vm, first_seen, .. } = orphan;
        let old_from = vm.created.unwrap_or(*first_seen).checked_add(facts.settings.orphan_min_age);
        let ripe_from = old_from.unwrap_or(Timestamp::MAX).max(*first_seen + view.second_look());
        let hold = view.hold(orphan, &scope);
        if asked_at < ripe_from || hold.is_some() {
            listings.look_by(ripe_from.max(now + view.second_look()));
        }
        found.push(match (hold, orphan.ready_node(facts)) {
            (Some(hold), _) => tell(vm, format!("left alone: {hold}"), None),
            _ if is_too_many => tell(vm, too_many(count, vms.len()), None),
            (_, Some(node)) => {
                let from = ripe_from.max(*first_seen + facts.settings.orphan_ready_wait);
                tell(
                    vm,
                    format!("its Node {} is drained, and it is deleted", node.name()),
                    Some(from),
                )
            }
            _ => tell(vm, "it is deleted".to_owned(), Some(ripe_from)),
        });
        asked_at >= ripe_from && hold.is_none()
    });
    if is_too_many && !orphans.is_empty() {
        view.warn(class, "TooManyOrphans", too_many(count, vms.len()), plan);
        listings.look_by(now + SECOND_LOOK);
        orphans.clear();
    }

    found.sort_by(|one, other| one.provider_id.cmp(&other.provider_id));
    found.truncate(FoundOrphan::MOST_SHOWN);
    let listing = Listing { asked_at, ownerless, left, class: class.to_owned(), found };
    listings.last.insert(scope.clone(), listing);
    let concerned = view.classes.iter().filter(|class| {
        class.unused_since.is_some() || class.list_scope().as_ref() == Some(&scope)
    });
    plan.nudges.extend(concerned.map(|it| Subject::Class(it.class.name.clone())));
    Some((scope, orphans))
}

fn tell(vm: &ListedVm, outlook: String, from: Option<Timestamp>) -> FoundOrphan {
    let (provider_id, machine) = (vm.provider_id.clone(), vm.machine_name.clone());
    FoundOrphan { provider_id, machine, outlook, removal_from: from.map(whole_seconds) }
}

fn too_many(count: usize, listed: usize) -> String {
    format!(
        "{count} of {listed} VMs have no Machine, which looks like lost Machines rather than leaks, so none is deleted. \
         To delete them, annotate this MachineClass with {}={count}",
        keys::ALLOW_ORPHAN_DELETION
    )
}

/// How many orphans an operator has allowed to go at once.
fn allowance(view: SweepView, scope: &str) -> usize {
    let in_scope = view.classes.iter().filter(|class| class.list_scope().as_deref() == Some(scope));
    let classes = in_scope.filter_map(|state| view.facts.cache.classes.get(&state.class.name));
    let allowances = classes
        .filter_map(|class| class.metadata.annotation(keys::ALLOW_ORPHAN_DELETION)?.parse().ok());
    allowances.max().unwrap_or(0)
}
