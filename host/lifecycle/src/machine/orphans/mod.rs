//! Finding VMs that no Machine claims: **careful-sweep**.

mod removal;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Resource, keys};

use self::removal::Removal;
use super::class::ClassState;
use super::memory::Memory;
use crate::action::{Action, Finished, Outcome, Target};
use crate::cache::Cache;
use crate::driver::{Answer, ListedVm, Request};
use crate::object::Kind;
use crate::pairing::vm_key;
use crate::plan::{Facts, Plan, Subject};

const SECOND_LOOK: Duration = Duration::from_mins(1);
/// A listing may go on showing a VM for a while after its deletion.
const LISTING_LAG: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct Sweep {
    next_look: Timestamp,
    asked_at: Timestamp,
    pub machine_vanished: bool,
    scopes: BTreeMap<String, Scope>,
    /// By provider ID.
    removals: BTreeMap<String, Removal>,
    /// When a live list of Machines was last asked for, and when the last that arrived was.
    claims_asked_at: Timestamp,
    claims_known_at: Timestamp,
    /// VMs that this process deleted, by their key.
    ended: BTreeMap<String, Timestamp>,
}

/// The last complete listing of one list scope.
struct Scope {
    listed_at: Timestamp,
    /// When each ownerless VM was first seen so, by provider ID.
    ownerless: BTreeMap<String, Timestamp>,
}

impl Sweep {
    pub fn look_by(&mut self, time: Timestamp) {
        self.next_look = self.next_look.min(time);
    }

    pub fn vms_ended(&mut self, provider_ids: &[String], now: Timestamp) {
        self.ended.extend(provider_ids.iter().map(|id| (vm_key(id), now)));
    }

    /// How many ownerless VMs remain, if the scope has been listed since `time`.
    pub fn ownerless_after(&self, scope: &str, time: Timestamp) -> Option<usize> {
        let scope = self.scopes.get(scope).filter(|scope| scope.listed_at >= time)?;
        Some(scope.ownerless.keys().filter(|id| !self.ended.contains_key(&vm_key(id))).count())
    }
}

/// A Machine without a provider ID may be about to learn that this is its VM.
fn is_claimed(cache: &Cache, vm: &ListedVm) -> bool {
    let namesake = cache.machines.get(&vm.machine_name.to_lowercase());
    cache.machines_of_vm(&vm.provider_id).next().is_some()
        || namesake.is_some_and(|machine| machine.provider_id().is_none())
}

fn is_view_sound(facts: Facts, memory: &Memory) -> bool {
    !facts.cache.is_stale() && !memory.outage.is_any_server_down()
}

fn second_look(facts: Facts) -> Duration {
    SECOND_LOOK.min(facts.settings.orphan_sweep_period)
}

pub(crate) fn plan_sweep(facts: Facts, memory: &mut Memory, finished: Vec<Finished>) -> Plan {
    let mut plan = Plan::default();
    for step in finished {
        match (&step.action, &step.outcome) {
            (Action::Driver(call), Outcome::Driver(answer)) if call.request == Request::List => {
                match answer {
                    Ok(Answer::Listed(vms)) => {
                        listed(facts, memory, &call.class.name, vms, &mut plan)
                    }
                    Ok(_) => {}
                    Err(error) => {
                        memory.sweep.look_by(
                            facts.now
                                + second_look(facts).max(error.retry_after.unwrap_or_default()),
                        );
                        warn(
                            facts,
                            &call.class.name,
                            "SweepFailed",
                            format!("Cannot list VMs: {error}"),
                            &mut plan,
                        );
                    }
                }
            }
            (Action::ListMachines, Outcome::Objects(_)) => {
                memory.sweep.claims_known_at = memory.sweep.claims_asked_at
            }
            _ => removal::absorb(facts, memory, &step, &mut plan),
        }
    }
    if std::mem::take(&mut memory.sweep.machine_vanished) {
        memory.sweep.look_by(facts.now + SECOND_LOOK);
    }
    if is_view_sound(facts, memory) {
        removal::advance(facts, memory, &mut plan);
        look(facts, memory, &mut plan);
    }
    plan
}

fn look(facts: Facts, memory: &mut Memory, plan: &mut Plan) {
    let sweep = &mut memory.sweep;
    if facts.now < sweep.next_look {
        return plan.wake_at(sweep.next_look);
    }
    // Each wakes the sweep when its validation ends.
    if memory.classes.iter().any(|class| class.validation.is_none()) {
        return;
    }
    sweep.asked_at = facts.now;
    sweep.next_look =
        facts.now + facts.settings.orphan_sweep_period.max(Duration::from_millis(500));
    plan.wake_at(sweep.next_look);
    sweep.ended.retain(|_, ended| facts.now < *ended + LISTING_LAG);

    let mut listers = BTreeMap::<String, &ClassState>::new();
    for (scope, class) in
        memory.classes.iter().filter_map(|class| Some((class.list_scope()?, class)))
    {
        let lister = listers.entry(scope).or_insert(class);
        if lister.valid().is_some_and(|valid| !valid.errors.is_empty()) {
            *lister = class;
        }
    }
    sweep.scopes.retain(|scope, _| listers.contains_key(scope));
    for action in listers.values().filter_map(|class| class.call(Request::List)) {
        plan.act(action, "it is time to look for orphans");
    }
    let unclaimed = facts.cache.nodes.iter().filter(|node| facts.cache.machine_of(node).is_none());
    plan.nudges.extend(unclaimed.map(|node| Subject::Node(node.name().to_owned())));
}

fn listed(facts: Facts, memory: &mut Memory, class: &str, vms: &[ListedVm], plan: &mut Plan) {
    let Some(scope) = memory.classes.get(class).and_then(ClassState::list_scope) else { return };
    if !is_view_sound(facts, memory) {
        return memory.sweep.look_by(facts.now);
    }
    let (sweep, settings, now) = (&mut memory.sweep, facts.settings, facts.now);
    let earlier = sweep.scopes.remove(&scope).map(|scope| scope.ownerless).unwrap_or_default();
    let ownerless: Vec<(&ListedVm, Timestamp)> = (vms.iter())
        .filter(|vm| !vm.machine_name.is_empty() && !is_claimed(facts.cache, vm))
        .filter(|vm| !sweep.ended.contains_key(&vm_key(&vm.provider_id)))
        .map(|vm| (vm, earlier.get(&vm.provider_id).copied().unwrap_or(now)))
        .collect();
    let first_seen = ownerless.iter().map(|(vm, first)| (vm.provider_id.clone(), *first)).collect();
    sweep.scopes.insert(scope.clone(), Scope { listed_at: sweep.asked_at, ownerless: first_seen });
    let unused = memory.classes.iter().filter(|class| class.unused_since.is_some());
    plan.nudges.extend(unused.map(|unused| Subject::Class(unused.class.name.clone())));

    let mut ripe = Vec::new();
    for (vm, first) in &ownerless {
        let old_from = vm
            .created
            .unwrap_or(*first)
            .checked_add(settings.orphan_min_age)
            .unwrap_or(Timestamp::MAX);
        let ripe_from = old_from.max(*first + second_look(facts));
        if sweep.asked_at >= ripe_from {
            ripe.push((*vm, *first));
        } else {
            sweep.look_by(ripe_from.max(now + second_look(facts)));
        }
    }
    let count = ownerless.len();
    let is_too_many =
        count > 2 && count * 10 > vms.len() && count > allowance(facts, memory, &scope);
    if is_too_many && !ripe.is_empty() {
        let message = format!(
            "{count} of {} VMs have no Machine, which looks like lost Machines rather than leaks, so none is deleted. \
             To delete them, annotate this MachineClass with {}={count}",
            vms.len(),
            keys::ALLOW_ORPHAN_DELETION
        );
        warn(facts, class, "TooManyOrphans", message, plan);
        memory.sweep.look_by(now + SECOND_LOOK);
    }
    removal::decide(facts, memory, class, &scope, if is_too_many { &[] } else { &ripe }, plan);
}

/// How many orphans an operator has allowed to go at once.
fn allowance(facts: Facts, memory: &Memory, scope: &str) -> usize {
    let in_scope =
        memory.classes.iter().filter(|class| class.list_scope().as_deref() == Some(scope));
    let classes = in_scope.filter_map(|state| facts.cache.classes.get(&state.class.name));
    classes
        .filter_map(|class| class.metadata.annotation(keys::ALLOW_ORPHAN_DELETION)?.parse().ok())
        .max()
        .unwrap_or(0)
}

fn warn(facts: Facts, class: &str, reason: &'static str, message: String, plan: &mut Plan) {
    if let Some(class) = facts.cache.classes.get(class) {
        plan.warn(Target::of(Kind::Class, &class.metadata), reason, message);
    }
}
