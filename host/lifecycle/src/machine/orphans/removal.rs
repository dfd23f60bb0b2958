//! Deleting an orphan, unless something speaks for it up to the last moment.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Resource, whole_seconds};

use super::view::SweepView;
use crate::driver::{self, Answer, Code, Deletion, Error, StepState};
use crate::gate::DrainLimit;
use crate::gate::orphan::{CLAIMS_FRESH_FOR, Orphan, Readiness, foreignness, is_claimed};
use crate::machine::drain::{DrainView, Drains, Goal};
use crate::machine::vm::DELETE;
use crate::machine::{Listings, StageResult};
use crate::{Action, Cause, End, EndReason, Plan, Purpose, Report, Subject, node_edit};

const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Removals {
    by_provider_id: BTreeMap<String, Removal>,
    /// When the last live list of Machines that arrived was asked for.
    pub claims_known_at: Timestamp,
}

struct Removal {
    orphan: Orphan,
    class: String,
    scope: String,
    step: Step,
    drain: Option<NodeDrain>,
    next_call: Timestamp,
    state: Option<String>,
}

struct NodeDrain {
    node: String,
    began: Timestamp,
    was_schedulable: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Drain,
    EndVm,
    AwaitEnd,
    RemoveNode,
    Spare,
}

impl Removals {
    /// Takes up the ripe orphans of a listing, and spares those of its scope that no longer are.
    pub fn decide(
        &mut self,
        view: SweepView,
        listings: &mut Listings,
        class: &str,
        scope: &str,
        ripe: Vec<Orphan>,
        plan: &mut Plan,
    ) {
        for (id, removal) in
            self.by_provider_id.iter_mut().filter(|(_, removal)| removal.scope == scope)
        {
            let is_ripe = ripe.iter().any(|orphan| orphan.vm.provider_id == *id);
            if !is_ripe && matches!(removal.step, Step::Drain | Step::EndVm) {
                removal.step = Step::Spare;
            }
        }
        for orphan in ripe {
            let id = orphan.vm.provider_id.clone();
            if let Some(until) = orphan.protected_until(view.facts) {
                listings.look_by(until);
                let until = whole_seconds(until);
                let message = format!(
                    "VM {id} has no Machine, but its Node is Ready; it is left until {until}"
                );
                view.warn(class, "OrphanFound", message, plan);
                continue;
            }
            let (class, scope, next_call) = (class.to_owned(), scope.to_owned(), view.facts.now);
            let removal = Removal {
                orphan,
                class,
                scope,
                step: Step::Drain,
                drain: None,
                next_call,
                state: None,
            };
            self.by_provider_id.entry(id).or_insert(removal);
        }
    }

    pub fn advance(&mut self, view: SweepView, drains: &mut Drains, plan: &mut Plan) {
        // One drain at a time, so that a mistake costs little.
        let is_draining =
            |removal: &Removal| removal.drain.is_some() && removal.step == Step::Drain;
        let mut drain_is_free = !self.by_provider_id.values().any(is_draining);
        self.by_provider_id.retain(|_, removal| {
            removal.spare_if_defended(view);
            if removal.step == Step::Drain {
                removal.drain(view, self.claims_known_at, drains, &mut drain_is_free, plan);
            }
            if let Some(drain) = removal.drain.as_ref().filter(|_| removal.step != Step::Drain) {
                drains.end_sweeps(&drain.node);
            }
            match removal.step {
                Step::Drain => {}
                Step::EndVm | Step::AwaitEnd => removal.end_vm(view, self.claims_known_at, plan),
                Step::RemoveNode => {
                    let Some(permit) = removal.orphan.remove_node(view.facts) else { return false };
                    plan.destroy(Purpose::Upkeep, permit, "its orphaned VM is deleted");
                }
                Step::Spare => {
                    return plan
                        .write(removal.uncordon(view), "its VM is no orphan after all")
                        .is_wanted();
                }
            }
            true
        });
    }

    pub fn answered(
        &mut self,
        view: SweepView,
        listings: &mut Listings,
        id: &String,
        answer: &Result<Answer, Error>,
        plan: &mut Plan,
    ) {
        let Some(removal) = self.by_provider_id.get_mut(id) else { return };
        removal.answered(view, answer, plan);
        if removal.step == Step::RemoveNode {
            plan.nudges.push(Subject::Class(removal.class.clone()));
            listings.vms_ended(std::slice::from_ref(id), view.facts.now);
        }
    }
}

impl Removal {
    fn spare_if_defended(&mut self, view: SweepView) {
        let SweepView { facts, classes, .. } = view;
        let has_defence = is_claimed(facts, &self.orphan.vm)
            || classes.get(&self.class).is_none()
            || (self.step != Step::AwaitEnd
                && (self.orphan.protected_until(facts).is_some()
                    || view.hold(&self.orphan, &self.scope).is_some()
                    || foreignness(facts, &self.orphan.vm).is_some()));
        if has_defence && self.step != Step::RemoveNode {
            self.step = Step::Spare;
        }
    }

    fn uncordon(&self, SweepView { facts, .. }: SweepView) -> Option<Action> {
        let node = facts
            .cache
            .nodes
            .get(&self.drain.as_ref().filter(|drain| drain.was_schedulable)?.node)?;
        let is_wanted =
            facts.cache.machine_of(node).is_none_or(|owner| !owner.metadata.is_deleting());
        node_edit::edit(node, |node| {
            node.spec.unschedulable &= !is_wanted;
            node_edit::rejoin_load_balancers(node);
        })
    }

    fn drain(
        &mut self,
        view: SweepView,
        claims_known_at: Timestamp,
        drains: &mut Drains,
        drain_is_free: &mut bool,
        plan: &mut Plan,
    ) {
        let facts = view.facts;
        let under_way = self.drain.as_ref().and_then(|drain| facts.cache.nodes.get(&drain.node));
        let Some(node) = under_way.map(AsRef::as_ref).or_else(|| self.orphan.ready_node(facts))
        else {
            self.step = Step::EndVm;
            return;
        };
        if self.drain.is_none() {
            let is_fresh = self.orphan.has_fresh_claims(facts, claims_known_at);
            if !is_fresh {
                list_machines(facts.now, plan);
            }
            if !(is_fresh && std::mem::take(drain_is_free)) {
                return plan.wake_at(facts.now + CLAIMS_FRESH_FOR);
            }
        }
        let fresh = NodeDrain {
            node: node.name().to_owned(),
            began: facts.now,
            was_schedulable: !node.spec.unschedulable,
        };
        let (timeout, evict_retries) =
            (facts.settings.drain_timeout, facts.settings.max_evict_retries);
        let limit = DrainLimit::Deadline(self.drain.get_or_insert(fresh).began + timeout);
        let class = view.classes.get(&self.class);
        let drain = DrainView { facts, node, class, limit, goal: Goal::Deletion, evict_retries };
        if let StageResult::Done = drains.advance(Subject::Sweep, &drain, plan) {
            (self.step, self.orphan.decided_at) = (Step::EndVm, facts.now);
        }
    }

    fn end_vm(
        &mut self,
        SweepView { facts, classes, .. }: SweepView,
        claims_known_at: Timestamp,
        plan: &mut Plan,
    ) {
        if plan.defer_until(self.next_call, facts.now) {
            return;
        }
        let readiness = match (self.step, &self.drain) {
            (Step::AwaitEnd, _) => Readiness::UnderWay,
            (_, Some(_)) => Readiness::Drained,
            (_, None) => Readiness::Undrained,
        };
        let permit = match self.orphan.end_vm(facts, readiness, claims_known_at) {
            Ok(permit) => permit,
            Err(wait) if wait.cause == Cause::LiveClaims => return list_machines(facts.now, plan),
            Err(_) => {
                self.step = Step::Drain;
                return plan.wake_at(facts.now);
            }
        };
        let Some(driver) = classes.get(&self.class).and_then(|class| class.driver()) else {
            return;
        };
        let provider_id = self.orphan.vm.provider_id.clone();
        let machine = driver::Machine {
            name: self.orphan.vm.machine_name.clone(),
            provider_id: Some(provider_id.clone()),
            node_template: "{}".to_owned(),
            state: self.state.clone().map(|data| StepState { operation: DELETE.to_owned(), data }),
            ..driver::Machine::default()
        };
        let reason = format!("VM {provider_id} is an orphan");
        plan.destroy(Purpose::EndOrphan { provider_id }, permit.call(driver, machine), reason);
    }

    fn answered(&mut self, view: SweepView, answer: &Result<Answer, Error>, plan: &mut Plan) {
        let (now, vm) = (view.facts.now, &self.orphan.vm);
        match answer {
            Ok(Answer::Deleted { progress: Deletion::Again(delay), state }) => {
                (self.step, self.next_call) = (Step::AwaitEnd, now + PAUSE.max(*delay));
                self.state.clone_from(state);
            }
            Ok(Answer::Deleted { progress: Deletion::Deleted(_), .. }) => {
                self.step = Step::RemoveNode;
                let (id, name) = (&vm.provider_id, &vm.machine_name);
                let message =
                    format!("Deleted VM {id}, made for Machine {name:?}, which no Machine claims");
                view.warn(&self.class, "OrphanDeleted", message, plan);
                let driver = view.classes.get(&self.class).and_then(|class| class.valid());
                plan.reports.push(Report::Ended(End {
                    machine: name.clone(),
                    reason: EndReason::Orphan,
                    detail: String::new(),
                    provider_id: id.clone(),
                    node: self.drain.as_ref().map(|it| it.node.clone()).unwrap_or_default(),
                    age: view.facts.since(vm.created.unwrap_or(self.orphan.first_seen)),
                    driver: driver.map(|it| it.driver.clone()).unwrap_or_default(),
                }));
            }
            Err(error) if error.throttled => {
                self.next_call = now + error.retry_after.unwrap_or_default().max(PAUSE)
            }
            Err(error) if error.code != Code::NotFound => {
                // The state may name disks that no later listing would show.
                self.state = error.state.clone().or(self.state.take());
                self.next_call = now + view.second_look();
                if self.state.is_none() {
                    // The next sweep takes it up again. Its Node stays cordoned meanwhile.
                    (self.step, self.drain) = (Step::Spare, None);
                }
                let message = format!("Cannot delete orphaned VM {}: {error}", vm.provider_id);
                view.warn(&self.class, "SweepFailed", message, plan);
            }
            _ => {
                self.step = if self.step == Step::AwaitEnd { Step::RemoveNode } else { Step::Spare }
            }
        }
    }
}

fn list_machines(now: Timestamp, plan: &mut Plan) {
    let purpose = Purpose::ListMachines { asked_at: now };
    if !plan.steps().iter().any(|step| step.purpose == purpose) {
        plan.act(purpose, Action::ListMachines, Cause::LiveClaims.to_string());
    }
}
