//! Emptying the Node of a deleted Machine, from wherever a predecessor left off.

use jiff::Timestamp;
use rootstock_api::{Node, OperationType, Phase, keys};

use super::hooks::{drain_began as began, drain_deadline};
use crate::gate::DrainLimit;
use crate::machine::{Draft, Drains, Goal, KnownVm, StageResult, Terms, View};
use crate::node_edit::{self, Condition};
use crate::wait::text::DeletionStep;
use crate::{Kind, Stage, Target};

const CONDITION_TRIES: u8 = 3;

pub struct Draining {
    /// The UID of the Node that has been drained.
    drained: Option<String>,
    /// That drain was not forced, and so has left no pod behind.
    is_empty: bool,
    /// When that Node's readiness had last changed. A change since may void what forced the drain.
    changed_at: Option<Timestamp>,
    was_failed: bool,
    condition_tries: u8,
}

impl Draining {
    pub fn new(view: &View) -> Self {
        Self {
            drained: None,
            is_empty: false,
            changed_at: None,
            was_failed: *view.phase() == Phase::Failed,
            condition_tries: 0,
        }
    }

    pub fn has_drained(&self) -> bool {
        self.drained.is_some()
    }

    pub fn advance(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        drains: &mut Drains,
        draft: &mut Draft,
    ) -> StageResult {
        let Some(node) = view.node else { return StageResult::Done };
        let (began, stored) = (began(view), stored_step(view));
        if !node.spec.unschedulable && stored > DeletionStep::Drain && !self.has_drained() {
            // The Node has surfaced late. Once cordoned it would pass for drained, so the step is
            // stored first, unless the drain is forced anyway.
            draft.show_progress(OperationType::Delete, DeletionStep::Drain.after(""));
            let is_forced = is_forced_by_label(view) || !draft.defer_until(drain_deadline(view));
            if !(is_forced && draft.plan.arbiter.refusal(&view.target()).is_some()) {
                return StageResult::Busy;
            }
        }
        let resumed = if node.spec.unschedulable { stored } else { DeletionStep::Drain };
        let was_done = self.drained.as_ref() == Some(&node.metadata.uid);
        // A forced drain leaves the pods, and its Node may recover while the cloud refuses.
        let changed_at = node.readiness_changed_at();
        let has_lived = node.is_ready() || (was_done && changed_at != self.changed_at);
        let may_have_pods = has_lived && !(was_done && self.is_empty && node.spec.unschedulable);
        if resumed > DeletionStep::Vm
            || ((was_done || resumed == DeletionStep::Vm) && !may_have_pods)
        {
            return StageResult::Done;
        }
        let forced = is_forced_by_label(view) || resumed == DeletionStep::Attachments;
        let forced = forced.then_some(DrainLimit::Ordered);
        let terms = Terms { began, forced, goal: Goal::Deletion };
        let result = drains.advance_for_machine(view, node, terms, vm, draft);
        self.mark_terminating(view, node, draft);
        self.drained = matches!(result, StageResult::Done).then(|| node.metadata.uid.clone());
        self.changed_at = changed_at;
        self.is_empty = self.has_drained() && !drains.is_forced(&node.metadata.name);
        if self.has_drained() && !was_done && resumed < DeletionStep::Vm {
            draft.report_stage(Stage::Drain, began);
        }
        result
    }

    /// Once the VM has ended, removes the pods and attachments that a forced drain has left.
    pub fn clear(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        drains: &mut Drains,
        draft: &mut Draft,
    ) -> StageResult {
        let Some(node) = view.node.filter(|_| !self.is_empty) else { return StageResult::Done };
        let forced = Some(DrainLimit::VmEnded);
        let terms = Terms { began: began(view), forced, goal: Goal::Deletion };
        let result = drains.advance_for_machine(view, node, terms, vm, draft);
        self.is_empty = matches!(result, StageResult::Done);
        result
    }

    pub fn mark_terminating(&mut self, view: &View, node: &Node, draft: &mut Draft) {
        // A Machine that was restored in mid-deletion has left the mark of a scale-down.
        let is_marked = node.condition(keys::TERMINATING).is_some_and(|condition| {
            condition.status == "True"
                && !(self.was_failed && condition.reason == keys::SCALED_DOWN)
        });
        let is_busy =
            draft.plan.arbiter.write_to(&Target::of(Kind::Node, &node.metadata)).is_some();
        if is_marked || is_busy || self.condition_tries >= CONDITION_TRIES {
            return;
        }
        self.condition_tries += 1;
        let (reason, message) = if self.was_failed {
            ("Unhealthy", "Machine Controller is terminating failed machine")
        } else {
            (keys::SCALED_DOWN, "Machine Controller is scaling down machine")
        };
        let condition = Condition { kind: keys::TERMINATING, holds: true, reason, message };
        let reason = "its Node is about to go";
        draft.plan.write(node_edit::set_condition(node, &condition, view.facts.now), reason);
    }
}

pub fn is_forced_by_label(view: &View) -> bool {
    matches!(
        view.meta().label(keys::FORCE_DELETION),
        Some("1" | "t" | "T" | "true" | "True" | "TRUE")
    )
}

fn stored_step(view: &View) -> DeletionStep {
    match view.phase() {
        Phase::Terminating => DeletionStep::read(&view.machine.status.last_operation.description),
        _ => DeletionStep::Lookup,
    }
}
