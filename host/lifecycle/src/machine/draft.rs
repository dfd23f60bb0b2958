//! All that comes out of a decision about one Machine: its next status, requests and Events.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{
    Address, LastOperation, MachineStatus, NodeCondition, OperationState, OperationType, Phase,
    keys, whole_seconds,
};

use super::stage_result::Fault;
use super::view::View;
use crate::driver::Request;
use crate::gate::FailurePermit;
use crate::wait::{Cause, Wait, text};
use crate::{Action, Edit, Kind, Plan, Purpose, Report, Stage, Target};

const WAIT_WORTH_AN_EVENT: Duration = Duration::from_mins(1);

/// What Events have said of a Machine already.
#[derive(Default)]
pub struct Told {
    waiting_since: Option<Timestamp>,
    wait: Option<String>,
    /// The reason of each, by its message.
    warnings: BTreeMap<String, &'static str>,
}

impl Told {
    /// So that the next outage raises its Events again.
    pub fn forget_outage(&mut self) {
        self.warnings.retain(|_, reason| !matches!(*reason, "Frozen" | "WatchStale"));
    }
}

pub struct Draft<'a> {
    pub plan: Plan,
    /// Why the gate keeps a Machine that would otherwise fail, if a person must settle that.
    pub kept_because: Option<Wait>,
    view: &'a View<'a>,
    status: MachineStatus,
    told: &'a mut Told,
}

impl<'a> Draft<'a> {
    pub fn new(view: &'a View<'a>, plan: Plan, told: &'a mut Told) -> Self {
        Self { plan, kept_because: None, view, status: view.machine.status.clone(), told }
    }

    /// Plans again at `time`, unless that has come. Returns whether it is still ahead.
    pub fn defer_until(&mut self, time: Timestamp) -> bool {
        self.plan.defer_until(time, self.view.facts.now)
    }

    /// Does nothing until the class is ready for a call.
    pub fn call(&mut self, purpose: Purpose, request: Request, reason: &str) {
        if let Some(driver) = self.view.driver() {
            self.plan.act(purpose, driver.call(request), reason);
        }
    }

    pub fn calls_driver(&self) -> bool {
        self.plan.steps().iter().any(|step| matches!(step.action, Action::Driver(_)))
    }

    /// Whether a write to its Node is planned that is worth waiting for.
    pub fn awaits_node(&self) -> bool {
        let node = self.view.node.map(|node| Target::of(Kind::Node, &node.metadata));
        node.is_some_and(|node| self.plan.arbiter.awaits(&node))
    }

    pub fn phase(&self) -> &Phase {
        &self.status.current_status.phase
    }

    pub fn differs(&self) -> bool {
        self.status != self.view.machine.status
    }

    pub fn set_phase(&mut self, phase: Phase) {
        assert!(phase != Phase::Failed, "only the gate may fail a Machine");
        self.enter(phase);
    }

    pub fn fail(&mut self, _: FailurePermit, kind: OperationType, fault: Fault) {
        self.enter(Phase::Failed);
        self.show_fault(kind, fault);
    }

    /// Keeps the failure that is stored, with `cause` before it.
    pub fn fail_as_stored(&mut self, _: FailurePermit, cause: &str) {
        self.enter(Phase::Failed);
        let stored = &self.view.machine.status.last_operation;
        self.status.last_operation.description = format!("{cause} {}", stored.description);
    }

    fn enter(&mut self, phase: Phase) {
        let current = &mut self.status.current_status;
        if current.phase != phase {
            current.timeout_active = phase == Phase::Pending;
            current.last_update_time = Some(whole_seconds(self.view.facts.now));
            current.phase = phase;
        }
    }

    pub fn set_phase_since(&mut self, time: Timestamp) {
        self.status.current_status.last_update_time = Some(time);
    }

    pub fn show_progress(&mut self, kind: OperationType, text: String) {
        self.show(kind, OperationState::Processing, text.into());
    }

    pub fn show_success(&mut self, kind: OperationType, text: impl Into<String>) {
        self.show(kind, OperationState::Successful, text.into().into());
    }

    pub fn show_fault(&mut self, kind: OperationType, fault: Fault) {
        self.show(kind, OperationState::Failed, fault);
    }

    /// Its Node is unhealthy or missing, and the health timeout begins.
    pub fn doubt(&mut self) {
        self.enter(Phase::Unknown);
        let View { facts, limits, .. } = self.view;
        self.show_unhealthy(
            limits.health.map(|timeout| Cause::Recovery.until(facts.now + timeout)),
        );
    }

    pub fn show_unhealthy(&mut self, wait: Option<Wait>) {
        let description = text::unhealthy(self.view.name(), self.view.ailments(), wait);
        self.show_progress(OperationType::HealthCheck, description);
    }

    fn show(&mut self, kind: OperationType, state: OperationState, Fault { code, text }: Fault) {
        let stored = &self.view.machine.status.last_operation;
        let error_code = code.map(|code| code.to_string()).unwrap_or_default();
        let mut operation = LastOperation { kind, state, description: text, error_code, ..*stored };
        if operation != *stored {
            operation.last_update_time = Some(whole_seconds(self.view.facts.now));
        }
        self.status.last_operation = operation;
    }

    pub fn preserve_until(&mut self, expiry: Option<Timestamp>) {
        self.status.current_status.preserve_expiry_time = expiry;
    }

    pub fn add_addresses(&mut self, new: impl Iterator<Item = Address>) {
        let addresses = &mut self.status.addresses;
        addresses.extend(new);
        addresses.sort_by_key(|address| format!("{}{}", address.kind, address.address));
        addresses.dedup();
    }

    pub fn set_last_known_state(&mut self, state: String) {
        self.status.last_known_state = state;
    }

    /// Heartbeats and messages alone cause no write.
    pub fn copy_conditions(&mut self) {
        let Some(node) = self.view.node else { return };
        let same = |new: &NodeCondition, old: &NodeCondition| {
            new.kind == old.kind
                && new.status == old.status
                && (new.kind != keys::IN_PLACE_UPDATE || new.reason == old.reason)
        };
        let (new, old) = (&node.status.conditions, &mut self.status.conditions);
        if new.len() != old.len() || !new.iter().all(|new| old.iter().any(|old| same(new, old))) {
            old.clone_from(new);
        }
    }

    /// Leaves them to a status write that is about to follow anyway.
    pub fn postpone_conditions(&mut self) {
        self.status.conditions.clone_from(&self.view.machine.status.conditions);
    }

    pub fn warn_once(&mut self, reason: &'static str, message: &str) {
        if self.told.warnings.insert(message.to_owned(), reason).is_none() {
            self.plan.warn(self.view.target(), reason, message);
        }
    }

    pub fn report_stage(&mut self, stage: Stage, began: Timestamp) {
        let (place, duration) = (self.view.place(), self.view.facts.since(began));
        self.plan.reports.push(Report::Took { stage, place, duration });
    }

    pub fn finish(mut self) -> Plan {
        let (view, status) = (self.view, &self.status);
        let mut edit = Edit::status(Kind::Machine, view.meta());
        if let Some(action) = edit.change(&["status"], &view.machine.status, status).action() {
            let phase = Some(self.phase().as_str()).filter(|phase| !phase.is_empty());
            let phase = phase.unwrap_or("being created");
            let reason = format!("{phase}: {}", status.last_operation.description);
            self.plan.act(Purpose::Status, action, reason);
        }
        // Not for a status that has to wait for the next plan.
        if self.plan.arbiter.write_to(&view.target()).is_none_or(|it| it.purpose == Purpose::Status)
        {
            self.announce();
        }
        self.plan
    }

    /// Raises an Event for an operation that has just failed, or has been waiting for a minute.
    fn announce(&mut self) {
        let (view, operation) = (self.view, &self.status.last_operation);
        if operation.state != OperationState::Processing {
            (self.told.waiting_since, self.told.wait) = (None, None);
        }
        match operation.state {
            OperationState::Failed if *operation != view.machine.status.last_operation => {
                let reason = match operation.kind {
                    OperationType::Create => "FailedCreate",
                    OperationType::Delete => "FailedDelete",
                    OperationType::HealthCheck => "FailedHealthCheck",
                    _ => "FailedUpdate",
                };
                self.plan.warn(view.target(), reason, &operation.description);
            }
            OperationState::Processing => {
                let began = operation.last_update_time.unwrap_or(view.facts.now);
                // Time behind the host's other work is no news of this Machine.
                let since = self.told.waiting_since.get_or_insert(began);
                *since = view.facts.now.min(*since + view.facts.since(view.facts.queued_at));
                let due = *since + WAIT_WORTH_AN_EVENT;
                let is_news = self.told.wait.as_ref() != Some(&operation.description);
                if is_news && !self.plan.defer_until(due, view.facts.now) {
                    self.plan.note(view.target(), "Waiting", &operation.description);
                    self.told.wait = Some(operation.description.clone());
                }
            }
            _ => {}
        }
    }
}
