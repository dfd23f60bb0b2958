//! Making a Machine's VM: **one-vm**.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{SecretBytes, keys};

use crate::driver::{Answer, Code, Error, Progress, Request, VmState};
use crate::machine::class::{self, Admission, Capacity, ClassState};
use crate::machine::vm::{CREATE, INITIALIZE, KnownVm, Launches, token};
use crate::machine::{Draft, StageResult, View};
use crate::wait::{Cause, text};
use crate::{Edit, Purpose, Stage, Subject, Turn};

/// Allows for the API server's clock being ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_mins(1);
/// A class that is ready sooner is not worth a status write.
const QUICK_VALIDATION: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Launch {
    /// It may launch although its class is out of capacity.
    pub is_probe: bool,
}

/// Sets the finalizer. A Machine that cannot have a VM goes without until it can launch, so that it
/// can be deleted even if its class never works.
pub fn begin(view: &View, launches: &mut Launches, draft: &mut Draft) -> Turn {
    let has_past = view.machine.provider_id().is_some()
        || view.machine.node_name().is_some()
        || view.meta().annotations.contains_key(keys::BEGUN);
    let mut edit = view.edit();
    if !has_past {
        if !view.awaits_vm() || obstacle(view).is_some() {
            return Turn::Needless;
        }
        edit = mark(view, view.class);
        (launches.begun_here, launches.begun_at) = (true, view.facts.now);
    }
    draft.plan.write(edit.finalizer(keys::FINALIZER, true).action(), "its VM must not outlive it")
}

impl Launch {
    pub fn advance(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        capacity: &mut Capacity,
        draft: &mut Draft,
    ) -> StageResult {
        let facts = view.facts;
        let slow_from = view.meta().created().max(facts.took_over) + QUICK_VALIDATION;
        match obstacle(view) {
            Some(StageResult::Waiting(_)) if draft.defer_until(slow_from) => {
                return StageResult::Busy;
            }
            Some(obstacle) => return obstacle,
            None => {}
        }
        if view.is_restored() {
            vm.look_up(view, draft);
            return StageResult::Waiting(Cause::VmOfNode.into());
        }
        let unsafe_until = vm.launches.repeat_is_unsafe_until(view);
        if let Some(until) = other_launch_possible_until(view, &vm.launches)
            .max(unsafe_until)
            .filter(|until| draft.defer_until(*until))
        {
            vm.look_up(view, draft);
            return StageResult::Waiting(Cause::EarlierLaunch.until(until));
        }
        if !view.is_marked() || has_spec_changed(view) {
            draft.plan.write(mark(view, view.class).action(), "no earlier launch can still appear");
            return StageResult::Busy;
        }
        match if self.is_probe { Admission::Free } else { capacity.admit(facts) } {
            Admission::Free => {}
            Admission::Probe => (self.is_probe, vm.calls.retry.at) = (true, facts.now),
            Admission::Refused { error, until } => {
                draft.plan.wake_at(until);
                if vm.launches.last.is_some() {
                    vm.look_up(view, draft);
                }
                return StageResult::failing(error.code, text::launch_failed(&error.to_string()));
            }
        }
        if !draft.defer_until(vm.calls.retry.at)
            && let Err(fault) = send(view, vm, draft)
        {
            return StageResult::failing(Code::Unavailable, fault);
        }
        vm.calls.result(view, text::launch_failed)
    }

    /// Returns whether the launch is over.
    pub fn answered(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        capacity: &mut Capacity,
        answer: Result<Answer, Error>,
        draft: &mut Draft,
    ) -> bool {
        let facts = view.facts;
        let (progress, made, state) = match answer {
            Ok(Answer::Created { progress, vm, state }) => (progress, vm, state),
            Ok(_) => return false,
            Err(error) => {
                if error.code == Code::ResourceExhausted && !error.throttled {
                    capacity.lacking(facts, &error);
                }
                self.is_probe &= error.throttled;
                vm.calls.fail(facts, CREATE, error);
                return false;
            }
        };
        vm.calls.keep_step_state(CREATE, state, progress != Progress::Done);
        let is_alive = made.as_ref().is_some_and(|made| made.state != VmState::Terminal);
        if let Some(made) = made {
            vm.evidence.postpone(facts);
            vm.learn(view, made);
        }
        if let Progress::Again(delay) = progress {
            vm.calls.wait(facts.now, delay, Cause::Launch);
            return false;
        }
        vm.calls.succeed();
        if is_alive {
            // Only a probe ends a shortage: another launch may have been granted before it began.
            if self.is_probe && capacity.found() {
                let machines = facts.cache.machines_of_class(&view.machine.spec.class.name);
                let waiting = machines.filter(|machine| machine.provider_id().is_none());
                draft
                    .plan
                    .nudges
                    .extend(waiting.map(|machine| Subject::Machine(machine.metadata.name.clone())));
            }
            draft.report_stage(Stage::Create, view.meta().created());
        }
        true
    }
}

/// Whether the objects show that a launch has ended, although this process did not see it.
pub fn is_over(view: &View, vm: &KnownVm) -> bool {
    vm.calls.is_amid(view, INITIALIZE) || view.is_restored()
}

/// Follows a launch to its end. With the provider ID stored, this call never launches.
pub fn follow(view: &View, vm: &KnownVm, draft: &mut Draft) -> StageResult {
    if view.class.is_some() && !draft.defer_until(vm.calls.retry.at) {
        let request = Request::Create {
            machine: vm.calls.machine(view, &[CREATE]),
            user_data: SecretBytes::default(),
            known_absent: false,
            bootstrap_secret: SecretBytes::default(),
        };
        let reason = "its launch may not have ended";
        draft.call(Purpose::Launch { may_make_vm: false }, request, reason);
    }
    vm.calls.result(view, text::launch_failed)
}

fn obstacle(view: &View) -> Option<StageResult> {
    let invalid = |cause: String| Some(StageResult::failing(Code::InvalidArgument, cause));
    let reference = &view.machine.spec.class;
    if let Some(defect) = &view.meta().defect {
        return invalid(defect.clone());
    }
    if reference.kind.is_empty() {
        return invalid("spec.class.kind: required".to_owned());
    }
    let (Some(class), Some(state)) = (view.facts.cache.classes.get(&reference.name), view.class)
    else {
        return invalid(view.class_not_found());
    };
    // Its driver is still being loaded, which is no fault of the class.
    if let Some(Err(Error { code: Code::Unavailable, message, .. })) = &state.validation {
        return Some(StageResult::Waiting(Cause::Retry(message.clone()).into()));
    }
    if let Some((code, cause)) = state.fault(class) {
        return Some(StageResult::failing(code, cause));
    }
    let held = class.metadata.has_finalizer(keys::FINALIZER);
    if !held && class.metadata.is_deleting() {
        return invalid(format!("MachineClass {:?} is being deleted", reference.name));
    }
    let unready = || StageResult::Waiting(Cause::ClassUnready(reference.name.clone()).into());
    (!held || state.validation.is_none()).then(unready)
}

/// The end of the time in which a VM may surface that this Machine's key would not find.
fn other_launch_possible_until(view: &View, launches: &Launches) -> Option<Timestamp> {
    let (meta, took_over, window) =
        (view.meta(), view.facts.took_over, class::deletion_window(view.class));
    if !view.is_marked() {
        let is_ours_alone =
            meta.created() > took_over + CLOCK_SKEW && !meta.annotations.contains_key(keys::BEGUN);
        return (!is_ours_alone).then(|| took_over.max(meta.created()) + window);
    }
    let last_launch = launches.last.or((!launches.begun_here).then_some(took_over))?;
    has_spec_changed(view).then(|| last_launch + window)
}

/// Records with what it is about to be launched.
pub fn mark<'a>(view: &View<'a>, class: Option<&ClassState>) -> Edit<'a> {
    let mut edit = view.edit();
    edit.annotate(keys::BEGUN, Some(&view.meta().uid));
    if let Some(blueprint) = class.and_then(|class| class.blueprint.as_ref()) {
        // A repeated key may yet be answered with a VM that has the earlier tags.
        let earlier = view.meta().annotation(keys::TAGS);
        let tags = blueprint.tags.as_deref();
        let tags = tags.map(|tags| class::tags_in_doubt(earlier.unwrap_or(tags), tags));
        edit.annotate(keys::LAUNCH_SPEC, Some(&blueprint.hash))
            .annotate(keys::LAUNCH_FIELDS, Some(&blueprint.fields))
            .annotate(keys::TAGS, tags.as_deref());
    }
    edit
}

/// A cloud may honour the key only within one zone, which the class names.
fn has_spec_changed(view: &View) -> bool {
    let stored = view.meta().annotation(keys::LAUNCH_SPEC);
    stored.zip(view.blueprint()).is_some_and(|(stored, blueprint)| stored != blueprint.hash)
}

/// Plans the next request on the way to a launch: the token, a lookup, or the launch itself.
fn send(view: &View, vm: &mut KnownVm, draft: &mut Draft) -> Result<(), String> {
    let mut credentials = None;
    if view.has_target_cluster() {
        credentials = vm.token.ensure(view, &vm.launches, &mut draft.plan);
        if credentials.is_none() {
            return vm.token.fault().map_or(Ok(()), Err);
        }
    }
    // The host merges lookups, so asking here is cheaper than leaving it to each launch.
    let lacks_proof =
        vm.launches.repeat_is_unsafe_until(view).is_some_and(|until| !vm.is_absent_since(until));
    if lacks_proof && vm.lookup.is_some() {
        vm.calls.wait(view.facts.now, view.facts.settings.witness_period, Cause::EarlierLaunch);
        draft.plan.wake_at(vm.calls.retry.at);
        return Ok(());
    }
    if lacks_proof || (vm.lookup.is_none() && !vm.calls.is_amid(view, CREATE)) {
        let reason = "it may have a VM already";
        draft.call(Purpose::FindVm, Request::Status(vm.calls.machine(view, &[])), reason);
        return Ok(());
    }
    let template = view.class.and_then(|state| state.class.secret.get(keys::USER_DATA));
    let mut user_data =
        token::fill_in(template.map_or(&[], |data| &data.0), "MACHINE_NAME", view.name());
    if let Some((id, secret)) = &credentials {
        user_data = token::fill_in(&user_data, "BOOTSTRAP_TOKEN", &format!("{id}.{secret}"));
    }
    let request = Request::Create {
        machine: vm.calls.machine(view, &[CREATE]),
        user_data: SecretBytes(user_data),
        known_absent: vm.is_absent_since(Timestamp::MIN),
        bootstrap_secret: SecretBytes(credentials.unwrap_or_default().1.into_bytes()),
    };
    draft.call(Purpose::Launch { may_make_vm: true }, request, "it has no VM");
    Ok(())
}
