//! The steps of a creation, in order: **initialized-first**.

use jiff::Timestamp;
use rootstock_api::{Address, Node, OperationType, Phase, keys};

use super::fallback::{Choice, Fallback};
use super::launch::{self, Launch};
use super::{initialize, join, timeout};
use crate::driver::{Answer, Error};
use crate::gate::Failure;
use crate::machine::vm::{KnownVm, identity};
use crate::machine::{Capacity, Draft, Drains, Failures, Goal, Shared, StageResult, Terms, View};
use crate::wait::{Cause, text};
use crate::{Purpose, Stage, Turn};

pub struct Creating {
    step: Step,
    /// Its Node has lost the pods that came before the start-up taint.
    is_cleared: bool,
    fallback: Fallback,
}

enum Step {
    Launch(Launch),
    Initialize { launched_at: Timestamp },
    Join,
}

impl Default for Creating {
    fn default() -> Self {
        Self {
            step: Step::Launch(Launch::default()),
            is_cleared: false,
            fallback: Fallback::default(),
        }
    }
}

impl Creating {
    pub fn advance(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        shared: &mut Shared,
        draft: &mut Draft,
    ) {
        if view.awaits_vm() {
            return self.make_vm(view, vm, shared, draft);
        }
        if !view.has_target_cluster() {
            return;
        }
        vm.recover_lost_id(view, draft);
        let is_pending = *view.phase() == Phase::Pending;
        // A joining Node is about to change, and one status write can then cover both steps.
        if is_pending && draft.awaits_node() {
            return;
        }
        draft.copy_conditions();
        if is_pending {
            // Upstream can reach Pending with initialization skipped.
            let is_initialized = view.is_marked() || self.initialize(view, vm, draft);
            let result = join::advance(view, vm, shared, is_initialized, draft);
            show(view, result, draft);
        } else if view.is_healthy()
            && view.machine.provider_id().is_some()
            && self.initialize(view, vm, draft)
            && join::holding_taint(view).is_none()
        {
            join::run(view, vm, &mut shared.failures, draft);
        }
        if *draft.phase() != Phase::Failed {
            vm.ask_if_silent(view, draft);
        }
    }

    fn make_vm(&mut self, view: &View, vm: &mut KnownVm, shared: &mut Shared, draft: &mut Draft) {
        // Until the ID and the Node's name are stored, its Node may only seem to be missing.
        let is_unstored = (view.machine.provider_id().is_none() && vm.provider_id.is_some())
            || (view.node.is_none() && vm.unstored_node(view).is_some());
        if (!is_unstored && shared.failures.fail_if_vm_is_gone(view, vm, draft))
            || timeout::fail_if_due(view, vm, &mut shared.failures, draft)
            || fail_if_name_is_taken(view, vm, &mut shared.failures, draft)
        {
            return;
        }
        self.evict_early_pods(view, vm, &mut shared.drains, draft);
        match (view.machine.provider_id(), &mut self.step) {
            (None, step) => {
                if vm.provider_id.is_none() {
                    let mut launch =
                        if let Step::Launch(launch) = step { *launch } else { Launch::default() };
                    let result = match self.fallback.advance(view, vm, &shared.capacities, draft) {
                        Choice::Leave(result) => result,
                        choice => {
                            launch.is_probe |= matches!(choice, Choice::Finish);
                            launch.advance(view, vm, shared.capacity(view), draft)
                        }
                    };
                    show(view, result, draft);
                    *step = Step::Launch(launch);
                }
                show_if_refused(view, vm, &mut shared.failures, draft);
            }
            (Some(_), Step::Launch(_)) if !launch::is_over(view, vm) => {
                show(view, launch::follow(view, vm, draft), draft);
            }
            (Some(_), _) => {
                if self.initialize(view, vm, draft) {
                    conclude(view, vm, draft);
                }
            }
        }
        vm.ask_if_silent(view, draft);
    }

    fn evict_early_pods(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        drains: &mut Drains,
        draft: &mut Draft,
    ) {
        let is_due = !self.is_cleared && self.startup_taint(view) == Some(true);
        // A preserved Node is drained of all its pods anyway.
        let is_shut = |node: &&Node| {
            node.has_taint(keys::STARTUP_TAINT) && !node.has_taint(keys::PRESERVED_TAINT)
        };
        if let Some(node) = view.node.filter(is_shut).filter(|_| is_due) {
            // No timeout forces it: the creation's own ends in a deletion, with a drain.
            let terms = Terms { began: view.facts.now, forced: None, goal: Goal::Initialization };
            let result = drains.advance_for_machine(view, node, terms, vm, draft);
            self.is_cleared = matches!(result, StageResult::Done);
        }
    }

    /// Returns whether that is done.
    fn initialize(&self, view: &View, vm: &KnownVm, draft: &mut Draft) -> bool {
        let is_done = matches!(self.step, Step::Join);
        if !is_done {
            show(view, initialize::advance(view, vm, draft), draft);
        }
        is_done
    }

    pub fn launch_answered(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        capacity: &mut Capacity,
        answer: Result<Answer, Error>,
        draft: &mut Draft,
    ) {
        if let Step::Launch(launch) = &mut self.step
            && launch.answered(view, vm, capacity, answer, draft)
        {
            self.step = Step::Initialize { launched_at: view.facts.now };
        }
    }

    pub fn initialize_answered(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        answer: Result<Answer, Error>,
        draft: &mut Draft,
    ) {
        if initialize::answered(view, vm, answer)
            && let Step::Initialize { launched_at } = std::mem::replace(&mut self.step, Step::Join)
        {
            draft.report_stage(Stage::Initialize, launched_at);
        }
    }

    /// Whether the Node is to have the start-up taint. `None` leaves it as it is.
    pub fn startup_taint(&self, view: &View) -> Option<bool> {
        let is_initialized = matches!(self.step, Step::Join);
        if view.awaits_vm() {
            // Only a stored phase survives a restart, so the taint stays until then.
            (!is_initialized && !view.is_restored()).then_some(true)
        } else {
            (is_initialized || (*view.phase() == Phase::Pending && view.is_marked()))
                .then_some(false)
        }
    }
}

pub fn add_finalizer(
    view: &View,
    vm: &mut KnownVm,
    failures: &mut Failures,
    draft: &mut Draft,
) -> Turn {
    let turn = launch::begin(view, &mut vm.launches, draft);
    if turn.is_wanted() {
        show_if_refused(view, vm, failures, draft);
    }
    turn
}

fn show(view: &View, result: StageResult, draft: &mut Draft) {
    match result {
        StageResult::Waiting(wait) if *view.phase() != Phase::Failed => {
            draft.show_progress(OperationType::Create, text::creating(&wait));
        }
        StageResult::Failing(fault) => {
            if view.awaits_vm() {
                draft.set_phase(Phase::CrashLoopBackOff);
            }
            draft.show_fault(OperationType::Create, fault);
        }
        _ => {}
    }
}

/// A Machine that cannot be changed gets no further, but still says why and times out.
fn show_if_refused(view: &View, vm: &KnownVm, failures: &mut Failures, draft: &mut Draft) {
    if let Some((step, error)) = draft.plan.arbiter.refusal(&view.target()).cloned()
        && step.purpose != Purpose::Status
        && view.awaits_vm()
        && !timeout::fail_if_due(view, vm, failures, draft)
    {
        show(view, StageResult::Waiting(Cause::MachineRefused(error.message).into()), draft);
    }
}

/// Its kubelet would take over the other's Node, with that Node's pods and identity.
fn fail_if_name_is_taken(
    view: &View,
    vm: &KnownVm,
    failures: &mut Failures,
    draft: &mut Draft,
) -> bool {
    let is_leaving = |node: &Node| {
        node.metadata.is_deleting()
            || view.facts.cache.machine_of(node).is_some_and(|owner| owner.metadata.is_deleting())
    };
    if identity::namesake(view, vm).is_none_or(is_leaving) {
        return false;
    }
    let Ok(permit) = failures.ask(view, Failure::NameTaken, draft) else { return false };
    draft.fail(permit, OperationType::Create, "VM using old node obj".to_owned().into());
    true
}

fn conclude(view: &View, vm: &KnownVm, draft: &mut Draft) {
    if view.has_target_cluster() {
        draft.set_phase(Phase::Pending);
        return show(view, StageResult::Waiting(join::wait(view, vm)), draft);
    }
    let host = vm.node_name.clone().map(|address| Address { kind: "Hostname".to_owned(), address });
    draft.add_addresses(vm.addresses.iter().cloned().chain(host));
    draft.set_phase(Phase::Available);
    draft.show_success(OperationType::Create, "Created machine on cloud provider");
}
