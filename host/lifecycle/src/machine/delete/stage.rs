//! The steps of a deletion, in order.

use jiff::Timestamp;
use rootstock_api::{OperationType, Phase, keys};

use super::drain::{self, Draining};
use super::reason::Reason;
use super::{hooks, vm};
use crate::driver::{Answer, Error};
use crate::gate::{self, Deletion, VmSign};
use crate::machine::vm::{KnownVm, identity};
use crate::machine::{Draft, Drains, Listings, Shared, StageResult, View};
use crate::wait::text::{self, DeletionStep};
use crate::{Cause, Purpose, Stage, Turn, Wait};

pub struct Deleting {
    step: Step,
    reason: Reason,
    draining: Draining,
    may_have_token: bool,
    /// Only the finalizer is left.
    pub is_done: bool,
    /// Since when a Ready Node that may be on its VM has held it up.
    pub in_doubt_since: Option<Timestamp>,
}

enum Step {
    /// The drain, and then the VM. A Node that surfaces late sends it back to the drain.
    EndVm,
    /// What a forced drain has left, and then the Node. `ended` has the IDs of the deleted VMs.
    RemoveNode { ended: Vec<String> },
}

impl Deleting {
    /// What held up its creation is no reason to wait now.
    pub fn begin(view: &View, vm: &mut KnownVm) -> Self {
        vm.calls.succeed();
        vm.token.forget_failures();
        Self {
            step: Step::EndVm,
            reason: Reason::of(view),
            draining: Draining::new(view),
            // Its token went before it first ran.
            may_have_token: !(view.is_marked() && *view.phase() == Phase::Running),
            is_done: false,
            in_doubt_since: None,
        }
    }

    pub fn advance(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        shared: &mut Shared,
        draft: &mut Draft,
    ) {
        let Shared { drains, listings, .. } = shared;
        if !view.meta().has_finalizer(keys::FINALIZER) {
            return;
        }
        let view = &View { node: view.node.or_else(|| vm.unstored_node(view)), ..*view };
        if matches!(&self.step, Step::RemoveNode { ended } if ended.is_empty())
            && gate::trust_absence(
                view.facts,
                view.machine,
                view.node,
                drain::is_forced_by_label(view),
            )
            .is_err()
        {
            self.step = Step::EndVm;
        }
        if matches!(self.step, Step::EndVm) && identity::store(view, vm, draft) == Turn::Awaited {
            return;
        }
        if *view.phase() != Phase::Terminating {
            self.reason.store(view, draft);
            draft.set_phase(Phase::Terminating);
            draft.preserve_until(None);
            let next = if view.machine.node_name().is_some() {
                DeletionStep::Drain
            } else {
                DeletionStep::Lookup
            };
            draft.show_progress(OperationType::Delete, next.after(""));
        }
        let awaits_token = self.may_have_token && vm.remove_token(view, draft) == Turn::Awaited;
        let draining = &mut self.draining;
        let (step, result) = match &self.step {
            Step::EndVm if gate::heir(view.facts, view.machine).is_some() => {
                (DeletionStep::Finalizer, StageResult::Done)
            }
            Step::EndVm => end_vm(view, vm, draining, drains, draft),
            Step::RemoveNode { ended } => match draining.clear(view, vm, drains, draft) {
                StageResult::Done => (
                    DeletionStep::Node,
                    remove_node(view, ended, draining.has_drained(), listings, draft),
                ),
                result => (DeletionStep::Node, result),
            },
        };
        let is_in_doubt = matches!(&result, StageResult::Waiting(Wait { cause, .. })
            if matches!(cause, Cause::LivingNode | Cause::UnpairedNode(_)));
        self.in_doubt_since = is_in_doubt.then(|| self.in_doubt_since.unwrap_or(view.facts.now));
        match result {
            StageResult::Done if !awaits_token => {
                self.is_done = true;
                let reason = "its VM and Node are gone";
                draft.plan.write(view.edit().finalizer(keys::FINALIZER, false).action(), reason);
                draft.report_stage(Stage::Delete, hooks::deleted_at(view));
                self.reason.report(view, draft);
            }
            StageResult::Done | StageResult::Busy => {}
            StageResult::Waiting(wait) => {
                draft.show_progress(OperationType::Delete, step.after(&text::deleting(&wait)));
            }
            StageResult::Failing(fault) => {
                draft.show_fault(OperationType::Delete, step.after(&fault.text).into())
            }
        }
    }

    pub fn answered(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        asked_at: Timestamp,
        answer: Result<Answer, Error>,
    ) {
        if let Some(ended) = vm::answered(view, vm, asked_at, answer) {
            self.step = Step::RemoveNode { ended };
        }
    }
}

fn end_vm(
    view: &View,
    vm: &mut KnownVm,
    draining: &mut Draining,
    drains: &mut Drains,
    draft: &mut Draft,
) -> (DeletionStep, StageResult) {
    if let Err(wait) = gate::begin_drain(view.facts, &evidence(view, false, draft)) {
        if matches!(wait.cause, Cause::Hook(_)) {
            hooks::record_pre_drain(view, true, draft);
            view.node.into_iter().for_each(|node| draining.mark_terminating(view, node, draft));
        }
        return (DeletionStep::Drain, obey(wait, draft));
    }
    hooks::record_pre_drain(view, false, draft);
    let drain = draining.advance(view, vm, drains, draft);
    if !matches!(drain, StageResult::Done) {
        return (DeletionStep::Drain, drain);
    }
    let deletion =
        Deletion { vm: vm::sign(view, vm), ..evidence(view, draining.has_drained(), draft) };
    match gate::end_vm(view.facts, &deletion) {
        Ok(permit) => (DeletionStep::Vm, vm::end(view, vm, permit, draft)),
        Err(wait) => {
            match wait.cause {
                Cause::Hook(_) => hooks::record_pre_terminate(view, draft),
                Cause::UnpairedNode(_) => {
                    vm.recover_lost_id(view, draft);
                    vm.ask_if_silent(view, draft);
                }
                _ => {}
            }
            (DeletionStep::Drain, obey(wait, draft))
        }
    }
}

fn evidence<'a>(view: &View<'a>, drained: bool, draft: &Draft) -> Deletion<'a> {
    let forced = drain::is_forced_by_label(view);
    // Nobody could remove a hook from a Machine that has gone.
    let obeys_hooks = !forced && draft.plan.arbiter.gone.is_none();
    Deletion {
        machine: view.machine,
        node: view.node,
        drained,
        forced,
        hooks_from: obeys_hooks.then(|| hooks::starts(view)),
        drain_deadline: hooks::drain_deadline(view),
        vm: VmSign::Lifeless,
    }
}

fn obey(wait: Wait, draft: &mut Draft) -> StageResult {
    wait.until.into_iter().for_each(|until| draft.plan.wake_at(until));
    StageResult::Waiting(wait)
}

fn remove_node(
    view: &View,
    ended: &[String],
    drained: bool,
    listings: &mut Listings,
    draft: &mut Draft,
) -> StageResult {
    let removal = gate::remove_node(view.facts, &evidence(view, drained, draft), ended);
    let Ok(Some(permit)) = removal else {
        listings.vms_ended(ended, view.facts.now);
        return removal.map_or_else(|wait| obey(wait, draft), |_| StageResult::Done);
    };
    if draft.plan.destroy(Purpose::Upkeep, permit, "its VM is deleted") == Turn::Refused {
        let text = "The VM is deleted, but its Node cannot be removed; see the Events.";
        return StageResult::Failing(text.to_owned().into());
    }
    StageResult::Busy
}
