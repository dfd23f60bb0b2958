//! Asking a class's driver what it makes of the class.

use std::sync::Arc;
use std::time::Duration;

use rootstock_api::MachineClass;

use super::blueprint::Blueprint;
use super::state::ClassState;
use crate::action::{Callee, Target};
use crate::driver::{Answer, Error, Request, misspelt_placeholders};
use crate::policy::annotation_faults;
use crate::policy::fallback::Chain;
use crate::{Facts, Kind, Object, Plan, Purpose, Subject, doubling};

pub fn validate(facts: Facts, state: &ClassState, plan: &mut Plan) {
    if state.awaits_secret
        || state.valid().is_some()
        || plan.defer_until(state.validate_again_at, facts.now)
    {
        return;
    }
    let action = Callee { class: &state.class, throttle_scope: "" }.call(Request::Validate);
    let reason = "the class, its Secrets or its driver are new";
    plan.act(Purpose::Validate { epoch: state.epoch }, action, reason);
}

pub fn validated(
    facts: Facts,
    state: &mut ClassState,
    class: &MachineClass,
    answer: Result<Answer, Error>,
    plan: &mut Plan,
) {
    let validation = match answer {
        Ok(Answer::Validated(validation)) => {
            let about = Target::of(Kind::Class, &class.metadata);
            let mut warnings = validation.warnings.clone();
            warnings.extend(misspelt_placeholders(&state.class));
            if !warnings.is_empty() {
                plan.warn(about.clone(), "ClassWarning", warnings.join("; "));
            }
            if !validation.errors.is_empty() {
                plan.warn(about, "InvalidClass", state.explain(&validation.errors.join("; ")));
            }
            let blueprint =
                Blueprint::new(&state.class.provider_spec, validation.tags_field.as_deref());
            state.blueprint = Some(Arc::new(blueprint));
            Ok(validation)
        }
        Ok(_) => return,
        Err(error) => {
            let wait =
                doubling(Duration::from_secs(1), state.validation_failures, Duration::from_mins(1));
            state.validate_again_at = facts.now + wait;
            state.validation_failures += 1;
            Err(error)
        }
    };
    if state.validation.as_ref() != Some(&validation) {
        state.validation = Some(validation);
        let name = || class.metadata.name.clone();
        plan.nudges.extend([Subject::Sweep, Subject::Survey(name()), Subject::Notices(name())]);
        let machines = facts.cache.machines_of_class(&class.metadata.name);
        plan.nudges.extend(machines.map(|machine| Subject::Machine(machine.metadata.name.clone())));
    }
}

pub fn check_annotations(
    facts: Facts,
    state: &mut ClassState,
    class: &Arc<MachineClass>,
    plan: &mut Plan,
) {
    let mut faults = annotation_faults(&Object::Class(Arc::clone(class)), facts.settings);
    faults.extend(Chain::of(facts.cache, class).skipped.iter().map(ToString::to_string));
    for fault in faults.iter().filter(|fault| !state.annotation_faults.contains(fault)) {
        plan.warn(Target::of(Kind::Class, &class.metadata), "InvalidAnnotation", fault);
    }
    state.annotation_faults = faults;
}
