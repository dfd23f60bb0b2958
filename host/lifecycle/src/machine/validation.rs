//! Asking a class's driver what it makes of the class.

use std::sync::Arc;
use std::time::Duration;

use rootstock_api::MachineClass;

use super::memory::Memory;
use crate::action::{Action, Target};
use crate::backoff::doubling;
use crate::driver::{Answer, Call, Error, Request};
use crate::object::Kind;
use crate::plan::{Facts, Plan, Subject};

pub(super) fn validate(facts: Facts, memory: &mut Memory, name: &str, plan: &mut Plan) {
    let Some(state) = memory.classes.get_mut(name) else { return };
    if state.awaits_secret || state.valid().is_some() {
        return;
    }
    if facts.now < state.validate_again_at {
        return plan.wake_at(state.validate_again_at);
    }
    state.validating_epoch = state.epoch;
    let call = Call {
        class: Arc::clone(&state.class),
        throttle_scope: String::new(),
        request: Request::Validate,
    };
    plan.act(Action::Driver(Box::new(call)), "the class, its Secrets or its driver are new");
}

pub(super) fn validated(
    facts: Facts,
    memory: &mut Memory,
    class: &MachineClass,
    answer: Result<Answer, Error>,
    plan: &mut Plan,
) {
    let name = &class.metadata.name;
    let Some(state) =
        memory.classes.get_mut(name).filter(|state| state.validating_epoch == state.epoch)
    else {
        return;
    };
    let validation = match answer {
        Ok(Answer::Validated(validation)) => {
            if !validation.errors.is_empty() {
                let about = Target::of(Kind::Class, &class.metadata);
                plan.warn(about, "InvalidClass", state.explain(&validation.errors.join("; ")));
            }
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
        plan.nudges.push(Subject::Sweep);
        let machines = facts.cache.machines_of_class(name);
        plan.nudges.extend(machines.map(|machine| Subject::Machine(machine.metadata.name.clone())));
    }
}
