//! Having the driver finish a VM that it has launched.

use std::time::Duration;

use crate::Purpose;
use crate::driver::{Answer, Code, Error, Progress, Request};
use crate::machine::vm::{CREATE, INITIALIZE, KnownVm};
use crate::machine::{Draft, StageResult, View};
use crate::wait::{Cause, text};

pub fn advance(view: &View, vm: &KnownVm, draft: &mut Draft) -> StageResult {
    if view.class.is_some() && !draft.defer_until(vm.calls.retry.at) {
        let request = Request::Initialize(vm.calls.machine(view, &[CREATE, INITIALIZE]));
        draft.call(Purpose::Initialize, request, "its VM is not initialized");
    }
    vm.calls.result(view, text::initialization_failed)
}

/// Returns whether the VM is initialized.
pub fn answered(view: &View, vm: &mut KnownVm, answer: Result<Answer, Error>) -> bool {
    let now = view.facts.now;
    match answer {
        Ok(Answer::Initialized { progress, addresses, state }) => {
            vm.calls.keep_step_state(INITIALIZE, state, progress != Progress::Done);
            if !view.has_target_cluster() {
                vm.addresses.extend(addresses);
            }
            match progress {
                Progress::Again(delay) => vm.calls.wait(now, delay, Cause::Initialization),
                Progress::Done => vm.calls.succeed(),
            }
            return progress == Progress::Done;
        }
        Err(error) if error.code == Code::Unimplemented => {
            vm.calls.succeed();
            return true;
        }
        Err(error) if error.code == Code::NotFound && vm.launches.may_be_invisible(view) => {
            let age = view.facts.since(vm.launches.sent_by(view));
            let delay = (age / 4).clamp(Duration::from_secs(1), Duration::from_secs(10));
            vm.calls.wait(now, delay, Cause::NewVmInvisible);
        }
        Err(error) => vm.calls.fail(view.facts, INITIALIZE, error),
        Ok(_) => {}
    }
    false
}
