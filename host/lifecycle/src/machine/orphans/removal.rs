//! Deleting an orphan, unless something speaks for it up to the last moment.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Node, Resource};

use super::{is_claimed, second_look, warn};
use crate::action::{Action, Finished, Outcome};
use crate::driver::{self, Answer, Code, Deletion, Error, ListedVm, Request, StepState};
use crate::machine::drain::{Drain, Fence, Progress, Setting, Terms};
use crate::machine::memory::Memory;
use crate::machine::node_edit;
use crate::machine::progress::DELETE;
use crate::plan::{Facts, Plan, Subject};

/// How old the live list of Machines may be when a deletion begins.
const CLAIMS_FRESH_FOR: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Removal {
    vm: ListedVm,
    class: String,
    scope: String,
    first_seen: Timestamp,
    stage: Stage,
    /// The Node whose drain this is, when that began, and whether it was schedulable before.
    drain: Option<(String, Timestamp, bool)>,
    /// The live list of Machines must have been asked for after this.
    decided_at: Timestamp,
    next_call: Timestamp,
    state: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Condemned,
    Drained,
    Deleting,
    Deleted,
    Spared,
}

/// Condemns the ripe orphans of a listing, and spares those of its scope that no longer are.
pub(super) fn decide(
    facts: Facts,
    memory: &mut Memory,
    class: &str,
    scope: &str,
    ripe: &[(&ListedVm, Timestamp)],
    plan: &mut Plan,
) {
    let sweep = &mut memory.sweep;
    for removal in sweep.removals.values_mut().filter(|removal| removal.scope == scope) {
        let is_ripe = ripe.iter().any(|(vm, _)| vm.provider_id == removal.vm.provider_id);
        if !is_ripe && matches!(removal.stage, Stage::Condemned | Stage::Drained) {
            removal.stage = Stage::Spared;
        }
    }
    for &(vm, first_seen) in ripe {
        if let Some(until) = protected_until(facts, vm, first_seen) {
            sweep.look_by(until);
            let until = rootstock_api::whole_seconds(until);
            let message = format!(
                "VM {} has no Machine, but its Node is Ready; it is left until {until}",
                vm.provider_id
            );
            warn(facts, class, "OrphanFound", message, plan);
            continue;
        }
        sweep.removals.entry(vm.provider_id.clone()).or_insert_with(|| Removal {
            vm: vm.clone(),
            class: class.to_owned(),
            scope: scope.to_owned(),
            first_seen,
            stage: Stage::Condemned,
            drain: None,
            decided_at: facts.now,
            next_call: facts.now,
            state: None,
        });
    }
}

fn ready_node<'a>(facts: Facts<'a>, vm: &ListedVm) -> Option<&'a Node> {
    let unnamed = || {
        facts
            .cache
            .nodes_labelled_for(&vm.machine_name)
            .filter(|node| node.spec.provider_id.is_empty())
    };
    let unowned = unnamed().filter(|node| facts.cache.machine_of(node).is_none());
    facts
        .cache
        .nodes_of_vm(&vm.provider_id)
        .chain(unowned)
        .map(AsRef::as_ref)
        .find(|node| node.is_ready())
}

fn protected_until(facts: Facts, vm: &ListedVm, first_seen: Timestamp) -> Option<Timestamp> {
    let until = first_seen + facts.settings.orphan_ready_wait;
    (facts.now < until && ready_node(facts, vm).is_some()).then_some(until)
}

pub(super) fn advance(facts: Facts, memory: &mut Memory, plan: &mut Plan) {
    let mut removals = std::mem::take(&mut memory.sweep.removals);
    // A drain's outcomes do not say whose they are, so only one runs at a time.
    let mut drain_is_free = removals
        .values()
        .all(|removal| removal.drain.is_none() || removal.stage != Stage::Condemned);
    removals.retain(|_, removal| removal.advance(facts, memory, &mut drain_is_free, plan));
    memory.sweep.removals = removals;
}

impl Removal {
    /// Returns whether there is more to do.
    fn advance(
        &mut self,
        facts: Facts,
        memory: &mut Memory,
        drain_is_free: &mut bool,
        plan: &mut Plan,
    ) -> bool {
        let has_defence = is_claimed(facts.cache, &self.vm)
            || memory.classes.get(&self.class).is_none()
            || (self.stage != Stage::Deleting
                && protected_until(facts, &self.vm, self.first_seen).is_some());
        if has_defence && self.stage != Stage::Deleted {
            self.stage = Stage::Spared;
        }
        if self.stage == Stage::Condemned {
            self.drain(facts, memory, drain_is_free, plan);
        }
        if self.stage != Stage::Condemned
            && let Some((node, ..)) = &self.drain
        {
            memory.drains.retain(|name, drain| name != node || drain.owner != Subject::Sweep);
        }
        let tidying = match self.stage {
            Stage::Condemned => return true,
            Stage::Drained | Stage::Deleting => {
                self.delete(facts, memory, plan);
                return true;
            }
            Stage::Deleted => facts
                .cache
                .nodes_of_vm(&self.vm.provider_id)
                .find_map(|node| node_edit::remove(node)),
            Stage::Spared => (self.drain.as_ref().filter(|(.., was_schedulable)| *was_schedulable))
                .and_then(|(node, ..)| facts.cache.nodes.get(node))
                .filter(|node| {
                    facts.cache.machine_of(node).is_none_or(|owner| !owner.metadata.is_deleting())
                })
                .and_then(|node| node_edit::edit(node, |node| node.spec.unschedulable = false)),
        };
        let Some(action) = tidying else { return false };
        plan.act(
            action,
            if self.stage == Stage::Deleted {
                "its orphaned VM is deleted"
            } else {
                "its VM is no orphan after all"
            },
        );
        true
    }

    fn drain(
        &mut self,
        facts: Facts,
        memory: &mut Memory,
        drain_is_free: &mut bool,
        plan: &mut Plan,
    ) {
        let under_way = self
            .drain
            .as_ref()
            .and_then(|(node, ..)| facts.cache.nodes.get(node))
            .map(AsRef::as_ref);
        let Some(node) = under_way.or_else(|| ready_node(facts, &self.vm)) else {
            self.stage = Stage::Drained;
            return;
        };
        if self.drain.is_none()
            && !(self.is_unclaimed_live(facts, memory, plan) && std::mem::take(drain_is_free))
        {
            return plan.wake_at(facts.now + CLAIMS_FRESH_FOR);
        }
        let began = self
            .drain
            .get_or_insert_with(|| (node.name().to_owned(), facts.now, !node.spec.unschedulable))
            .1;
        let setting = Setting {
            facts,
            node,
            class: memory.classes.get(&self.class),
            terms: Terms { began, forced: false, fence: Fence::Cordon, for_deletion: true },
            timeout: facts.settings.drain_timeout,
            evict_retries: facts.settings.max_evict_retries,
        };
        if let Progress::Done =
            Drain::of(&mut memory.drains, Subject::Sweep, node).advance(&setting, plan)
        {
            (self.stage, self.decided_at) = (Stage::Drained, facts.now);
        }
    }

    /// The list lands in the cache, against which every pass checks the claims.
    fn is_unclaimed_live(&self, facts: Facts, memory: &mut Memory, plan: &mut Plan) -> bool {
        let sweep = &mut memory.sweep;
        let is_fresh = sweep.claims_known_at >= self.decided_at
            && facts.now < sweep.claims_known_at + CLAIMS_FRESH_FOR;
        if !is_fresh && !plan.steps.iter().any(|step| step.action == Action::ListMachines) {
            sweep.claims_asked_at = facts.now;
            plan.act(Action::ListMachines, "the cache alone must not condemn a VM");
        }
        is_fresh
    }

    fn delete(&mut self, facts: Facts, memory: &mut Memory, plan: &mut Plan) {
        if facts.now < self.next_call {
            return plan.wake_at(self.next_call);
        }
        if self.stage == Stage::Drained
            && self.drain.is_none()
            && ready_node(facts, &self.vm).is_some()
        {
            self.stage = Stage::Condemned;
            return plan.wake_at(facts.now);
        }
        if self.stage == Stage::Drained && !self.is_unclaimed_live(facts, memory, plan) {
            return;
        }
        let machine = driver::Machine {
            name: self.vm.machine_name.clone(),
            provider_id: Some(self.vm.provider_id.clone()),
            node_template: "{}".to_owned(),
            state: self.state.clone().map(|data| StepState { operation: DELETE.to_owned(), data }),
            ..driver::Machine::default()
        };
        if let Some(action) =
            memory.classes.get(&self.class).and_then(|class| class.call(Request::Delete(machine)))
        {
            plan.act(action, format!("VM {} is an orphan", self.vm.provider_id));
        }
    }

    fn answered(&mut self, facts: Facts, answer: &Result<Answer, Error>, plan: &mut Plan) {
        let id = &self.vm.provider_id;
        let cannot_delete = |error: &Error| format!("Cannot delete orphaned VM {id}: {error}");
        match answer {
            Ok(Answer::Deleted { progress: Deletion::Again(delay), state }) => {
                (self.stage, self.next_call) = (Stage::Deleting, facts.now + PAUSE.max(*delay));
                self.state.clone_from(state);
            }
            Ok(Answer::Deleted { progress: Deletion::Deleted(_), .. }) => {
                self.stage = Stage::Deleted;
                let message = format!(
                    "Deleted VM {id}, made for Machine {:?}, which no Machine claims",
                    self.vm.machine_name
                );
                warn(facts, &self.class, "OrphanDeleted", message, plan);
            }
            Err(error) if error.throttled => {
                self.next_call = facts.now + error.retry_after.unwrap_or_default().max(PAUSE)
            }
            Err(error)
                if error.code != Code::NotFound
                    && (self.state.is_some() || error.state.is_some()) =>
            {
                // The state may name disks that no later listing would show.
                self.state = error.state.clone().or(self.state.take());
                self.next_call = facts.now + second_look(facts);
                warn(facts, &self.class, "SweepFailed", cannot_delete(error), plan);
            }
            Err(error) if error.code != Code::NotFound => {
                // The next sweep takes it up again. Its Node stays cordoned meanwhile.
                (self.stage, self.drain) = (Stage::Spared, None);
                warn(facts, &self.class, "SweepFailed", cannot_delete(error), plan);
            }
            _ => {
                self.stage =
                    if self.stage == Stage::Deleting { Stage::Deleted } else { Stage::Spared }
            }
        }
    }
}

pub(super) fn absorb(facts: Facts, memory: &mut Memory, step: &Finished, plan: &mut Plan) {
    if let (Action::Driver(call), Outcome::Driver(answer)) = (&step.action, &step.outcome)
        && let Request::Delete(driver::Machine { provider_id: Some(id), .. }) = &call.request
        && let Some(removal) = memory.sweep.removals.get_mut(id)
    {
        removal.answered(facts, answer, plan);
        if removal.stage == Stage::Deleted {
            plan.nudges.push(Subject::Class(removal.class.clone()));
            memory.sweep.vms_ended(std::slice::from_ref(id), facts.now);
        }
    } else if let Some(drain) =
        memory.drains.values_mut().find(|drain| drain.owner == Subject::Sweep)
    {
        drain.absorb(facts, step);
    }
}
