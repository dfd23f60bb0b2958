//! Having the driver end a Machine's VM.

use jiff::Timestamp;

use super::drain::is_forced_by_label;
use crate::Purpose;
use crate::driver::{Answer, Code, Deletion, Error, Request};
use crate::gate::{self, VmPermit, VmSign};
use crate::machine::vm::{CREATE, DELETE, INITIALIZE, KnownVm};
use crate::machine::{Draft, StageResult, View, class};
use crate::wait::{Cause, text};

pub fn sign<'a>(view: &View<'a>, vm: &'a KnownVm) -> VmSign<'a> {
    let id = view.machine.provider_id().or(vm.provider_id.as_deref());
    let shown_by = vm.launches.sent_by(view) + class::deletion_window(view.class);
    let has_none =
        id.is_none() && (vm.launches.is_none_possible(view) || vm.is_absent_since(shown_by));
    if has_none || vm.evidence.is_conclusive() { VmSign::Lifeless } else { VmSign::MayRun(id) }
}

pub fn end(view: &View, vm: &KnownVm, permit: VmPermit, draft: &mut Draft) -> StageResult {
    let Some(class) = view.class else {
        let text = format!(
            "The VM cannot be deleted until its class is restored: {}.",
            view.class_not_found()
        );
        return StageResult::Failing(text.into());
    };
    if !draft.calls_driver() && !draft.defer_until(vm.calls.retry.at) {
        let mut machine = vm.calls.machine(view, &[CREATE, INITIALIZE, DELETE]);
        machine.provider_id = machine.provider_id.or(vm.provider_id.clone());
        if machine.provider_id.is_none() && vm.lookup.is_none() {
            let reason = "it may have a VM with pods on it";
            draft.call(Purpose::FindVm, Request::Status(machine), reason);
        } else if let Some(driver) = class.driver() {
            let purpose = Purpose::EndVm { asked_at: view.facts.now };
            let reason = "the Machine is being deleted";
            draft.plan.destroy(purpose, permit.call(driver, machine), reason);
        }
    }
    vm.calls.result(view, text::deletion_failed)
}

/// The provider IDs of the VMs that have ended, once none is left.
pub fn answered(
    view: &View,
    vm: &mut KnownVm,
    asked_at: Timestamp,
    answer: Result<Answer, Error>,
) -> Option<Vec<String>> {
    match answer {
        Ok(Answer::Deleted { progress, state }) => {
            vm.calls.keep_step_state(DELETE, state, matches!(progress, Deletion::Again(_)));
            match progress {
                Deletion::Again(delay) => vm.calls.wait(view.facts.now, delay, Cause::VmDeletion),
                Deletion::Deleted(provider_ids) => return Some(provider_ids),
                Deletion::NothingFound => return found_nothing(view, vm, asked_at),
            }
        }
        Err(error) if error.code == Code::NotFound => return found_nothing(view, vm, asked_at),
        Err(error) => vm.calls.fail(view.facts, DELETE, error),
        Ok(_) => {}
    }
    None
}

/// The answer speaks of the moment at which it was asked for.
fn found_nothing(view: &View, vm: &mut KnownVm, asked_at: Timestamp) -> Option<Vec<String>> {
    if let Err(wait) =
        gate::trust_absence(view.facts, view.machine, view.node, is_forced_by_label(view))
    {
        vm.calls.wait(view.facts.now, view.facts.settings.witness_period, wait);
        return None;
    }
    let never_launched = vm.launches.is_none_possible(view);
    let window_end = vm.launches.sent_by(view) + class::deletion_window(view.class);
    if never_launched || asked_at >= window_end {
        return Some(Vec::new());
    }
    let left = window_end.duration_since(view.facts.now).try_into().unwrap_or_default();
    let delay = view.facts.settings.witness_period.min(left);
    vm.calls.wait(view.facts.now, delay, Cause::LaunchInvisible.until(window_end));
    None
}
