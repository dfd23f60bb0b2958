//! Asking the cloud about a VM, and keeping its answers. Decisions read only what is kept here, so
//! that an answer is not lost when the write that stores it fails.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Address, Node, Phase};

use super::calls::{CREATE, Calls, DELETE, INITIALIZE};
use super::evidence::Evidence;
use super::launches::Launches;
use super::token::Token;
use crate::driver::{Answer, Code, Error, Request, Vm};
use crate::machine::{Capacity, Draft, View};
use crate::{Purpose, Turn};

/// How long a deletion waits for a throttled lookup, without which the VM would go undrained.
const LOOKUP_PATIENCE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct KnownVm {
    /// These four may not be stored yet.
    pub provider_id: Option<String>,
    pub launched_by: Option<String>,
    pub node_name: Option<String>,
    pub addresses: Vec<Address>,
    pub launches: Launches,
    /// Set if the last plan looked the VM up by name, and found none.
    pub lookup: Option<Lookup>,
    pub evidence: Evidence,
    pub calls: Calls,
    pub token: Token,
    /// The time and the class's epoch of the last plan, whose questions are answered now.
    asked: (Timestamp, u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    Absent { asked_at: Timestamp },
    Inconclusive,
}

impl KnownVm {
    pub fn begin_pass(&mut self, view: &View, capacity: &Capacity) {
        self.lookup = None;
        self.calls
            .retry_if_changed((view.class_epoch(), capacity.recoveries), view.meta().generation);
    }

    pub fn end_pass(&mut self, view: &View, draft: &mut Draft) {
        self.asked = (view.facts.now, view.class_epoch());
        self.calls.store_step_state(view, draft);
    }

    /// Whether the last plan's lookup, asked at `time` or later, found no VM.
    pub fn is_absent_since(&self, time: Timestamp) -> bool {
        matches!(self.lookup, Some(Lookup::Absent { asked_at }) if asked_at >= time)
    }

    /// The Node that it would have if all that is known were stored.
    pub fn unstored_node<'a>(&self, view: &View<'a>) -> Option<&'a Node> {
        view.facts.cache.node_of_unstored(self.provider_id.as_ref()?, self.node_name.as_deref())
    }

    pub fn remove_token(&mut self, view: &View, draft: &mut Draft) -> Turn {
        self.token.remove(view, &self.launches, &mut draft.plan)
    }

    /// Looks for a VM by name, once in each round.
    pub fn look_up(&mut self, view: &View, draft: &mut Draft) {
        self.ask(view, Purpose::FindVm, "it may have a VM already", draft);
    }

    /// A replaced spec can lose the provider ID of a running Machine. It is looked up, never launched.
    pub fn recover_lost_id(&mut self, view: &View, draft: &mut Draft) {
        if view.machine.provider_id().is_none() && *view.phase() != Phase::Failed {
            self.look_up(view, draft);
        }
    }

    pub fn ask_if_silent(&mut self, view: &View, draft: &mut Draft) {
        if view.machine.provider_id().is_none() {
            return;
        }
        if !view.is_kubelet_silent() {
            // A VM whose kubelet speaks has not ended, whatever the cloud said.
            if view.node.is_some() {
                self.evidence = Evidence::default();
            }
        } else if !self.evidence.is_conclusive() {
            self.ask(view, Purpose::Witness, "its kubelet is silent", draft);
        }
    }

    fn ask(&mut self, view: &View, purpose: Purpose, reason: &str, draft: &mut Draft) {
        if view.driver().is_some()
            && !draft.calls_driver()
            && !draft.defer_until(self.evidence.ask_at)
        {
            self.evidence.postpone(view.facts);
            draft.call(
                purpose,
                Request::Status(self.calls.machine(view, &[CREATE, INITIALIZE])),
                reason,
            );
        }
    }

    pub fn learn(&mut self, view: &View, vm: Vm) {
        self.evidence.saw(&vm);
        self.provider_id = Some(vm.provider_id);
        self.launched_by = self
            .launched_by
            .take()
            .or(vm.launched_by)
            .filter(|_| view.machine.provider_id().is_none());
        self.node_name = vm.node_name.or(self.node_name.take());
        if !view.has_target_cluster() && view.machine.status.addresses.is_empty() {
            self.addresses.extend(vm.addresses);
        }
    }

    pub fn witnessed(&mut self, view: &View, answer: Result<Answer, Error>) {
        match answer {
            Ok(Answer::Status(Some(vm))) => self.learn(view, vm),
            Ok(Answer::Status(None)) => self.evidence.saw_nothing(view, &self.launches),
            _ => self.evidence.break_streak(),
        }
    }

    pub fn looked_up(&mut self, view: &View, answer: Result<Answer, Error>, draft: &mut Draft) {
        let (facts, deleted_at) = (view.facts, view.meta().deletion_timestamp);
        match answer {
            Ok(Answer::Status(Some(vm))) => {
                self.learn(view, vm);
                self.calls.succeed();
            }
            // The class may have been looking elsewhere.
            Ok(Answer::Status(None)) if self.asked.1 != view.class_epoch() => {}
            Ok(Answer::Status(None)) => {
                self.lookup = Some(Lookup::Absent { asked_at: self.asked.0 })
            }
            Err(Error { provider_ids: ids, .. }) if !ids.is_empty() => {
                // The sweep removes the others. A deletion by name removes all, but drains none.
                let has_node = |id: &&String| facts.cache.nodes_of_vm(id).next().is_some();
                let any = ids.iter().min().filter(|_| deleted_at.is_none());
                self.provider_id = ids.iter().find(has_node).or(any).cloned();
                self.lookup = Some(Lookup::Inconclusive);
                let message = format!("Several VMs bear its name: {}", ids.join(", "));
                draft.warn_once("SeveralVMs", &message);
            }
            Err(error)
                if error.throttled
                    && deleted_at.is_some_and(|at| facts.since(at) < LOOKUP_PATIENCE) =>
            {
                self.calls.fail(facts, DELETE, error);
            }
            Err(error)
                if deleted_at.is_none()
                    && !matches!(error.code, Code::Unimplemented | Code::NotFound) =>
            {
                self.calls.fail(facts, CREATE, error);
            }
            _ => self.lookup = Some(Lookup::Inconclusive),
        }
    }
}
