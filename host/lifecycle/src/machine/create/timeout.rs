//! How long a creation may take.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{OperationState, OperationType, duration, keys};

use crate::Report;
use crate::gate::Failure;
use crate::machine::{Draft, Failures, Fault, KnownVm, View};
use crate::wait::text;

/// A shorter wait for the host is not worth recording.
const NOTABLE_WAIT: Duration = Duration::from_secs(1);

pub fn deadline(view: &View, vm: &KnownVm) -> Timestamp {
    view.less_holds(start(view, vm)) + view.limits.creation
}

/// Time spent behind the host's other work does not count.
pub fn excuse_wait(view: &View, vm: &mut KnownVm) {
    let waited = view.facts.since(view.facts.queued_at);
    if waited >= NOTABLE_WAIT {
        vm.calls.throttled_at = Some(view.facts.now.min(start(view, vm) + waited));
    }
}

fn start(view: &View, vm: &KnownVm) -> Timestamp {
    let created = view.meta().created();
    let stored = view.time_annotation(keys::THROTTLED_AT);
    let throttled = vm.calls.throttled_at.or(stored.filter(|time| *time <= view.facts.now));
    throttled.map_or(created, |throttled| throttled.max(created))
}

/// A restored Machine has no creation timeout; but one that can neither be initialized nor is well
/// must still go.
fn failure(view: &View, vm: &KnownVm) -> Option<Failure> {
    if !view.is_restored() {
        return Some(Failure::NeverJoined { deadline: deadline(view, vm) });
    }
    let ill_since = view.node.and_then(|node| node.readiness_changed_at());
    let deadline = view.less_holds(ill_since.unwrap_or_default().max(view.meta().created()))
        + view.limits.health?;
    (!view.is_healthy()).then_some(Failure::Unhealthy { deadline })
}

/// Returns whether it has.
pub fn fail_if_due(view: &View, vm: &KnownVm, failures: &mut Failures, draft: &mut Draft) -> bool {
    let Some(Ok(permit)) = failure(view, vm).map(|why| failures.ask(view, why, draft)) else {
        return false;
    };
    let timeout = duration::format(view.limits.creation);
    let timed_out =
        format!("Machine {} failed to join the cluster in {timeout} minutes.", view.name());
    // The autoscaler and Gardener read the provider's code and message from it.
    if view.machine.status.last_operation.state == OperationState::Failed {
        draft.fail_as_stored(permit, &timed_out);
    } else if let Some(error) = vm.calls.error() {
        let text = format!("{timed_out} {}", text::launch_failed(&error.to_string()));
        draft.fail(permit, OperationType::Create, Fault { code: Some(error.code), text });
    } else {
        draft.fail(permit, OperationType::Create, timed_out.into());
    }
    draft.plan.reports.push(Report::FailedToJoin(view.place()));
    true
}
