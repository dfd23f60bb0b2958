//! Takes the outcomes of a Machine's last plan into its record. Decisions read only the record,
//! so that an answer is not lost when the write that stores it fails.

use std::time::Duration;

use super::capacity;
use super::pass::Pass;
use super::progress::{CREATE, DELETE, INITIALIZE, keep_step_state};
use super::{deletion, token, upkeep, witness};
use crate::action::{Action, Finished, Outcome, Part};
use crate::driver::{Answer, Call, Code, Deletion, Error, Progress, Request, Vm, VmState};
use crate::object::Kind;
use crate::plan::Stage;

/// How long a deletion waits for a throttled lookup, without which the VM would go undrained.
const LOOKUP_PATIENCE: Duration = Duration::from_mins(5);

pub(super) fn absorb(pass: &mut Pass, finished: Vec<Finished>) {
    for step in finished {
        let drain = pass.record.draining.as_ref().and_then(|node| pass.memory.drains.get_mut(node));
        if drain.is_some_and(|drain| drain.absorb(pass.facts, &step)) {
            continue;
        }
        let kind = step.action.target().map(|target| target.kind);
        match (step.action, step.outcome) {
            (Action::Driver(call), Outcome::Driver(answer)) => driver_answered(pass, &call, answer),
            (action, outcome) if kind == Some(Kind::Token) => token::absorb(pass, &action, outcome),
            (action, Outcome::Failed(error)) if !error.is_conflict() && !error.is_not_found() => {
                pass.after_failure = true;
                if kind == Some(Kind::Node) && error.status == 422 {
                    upkeep::template_refused(pass);
                }
                if let Action::Patch { part: Part::Main, .. } = action
                    && kind == Some(Kind::Machine)
                {
                    pass.refused_patch = Some(format!("cannot change the Machine: {error}"));
                }
                if let Some(target) = action.target() {
                    pass.plan.warn(
                        pass.target(),
                        "WriteFailed",
                        format!("Cannot change {target}: {error}"),
                    );
                }
            }
            _ => {}
        }
    }
}

fn driver_answered(pass: &mut Pass, call: &Call, answer: Result<Answer, Error>) {
    match &call.request {
        Request::Status(machine) if machine.provider_id.is_some() => match answer {
            Ok(Answer::Status(Some(vm))) => learn(pass, vm),
            Ok(Answer::Status(None)) => witness::saw_nothing(pass),
            _ => pass.record.evidence.break_streak(),
        },
        Request::Status(_) => looked_up(pass, answer),
        Request::Create { machine, .. } => created(pass, machine.provider_id.is_none(), answer),
        Request::Initialize(_) => initialized(pass, answer),
        Request::Delete(_) => deleted(pass, answer),
        Request::Validate | Request::List | Request::VolumeIds(_) => {}
    }
}

fn learn(pass: &mut Pass, vm: Vm) {
    witness::saw(pass, &vm);
    let record = &mut *pass.record;
    record.provider_id = Some(vm.provider_id);
    record.node_name = vm.node_name.or(record.node_name.take());
    if !pass.facts.settings.has_target_cluster && pass.machine.status.addresses.is_empty() {
        record.addresses.extend(vm.addresses);
    }
}

fn failed(pass: &mut Pass, operation: &str, error: Error) {
    if error.state.is_some() {
        keep_step_state(pass, operation, error.state.clone(), true);
    }
    if error.throttled {
        pass.record.last_throttled = Some(pass.facts.now);
    }
    pass.record.retry.fail(pass.facts.now, error, pass.memory.entropy.number());
}

fn looked_up(pass: &mut Pass, answer: Result<Answer, Error>) {
    let deleted_at = pass.machine.metadata.deletion_timestamp;
    let deleting = deleted_at.is_some();
    match answer {
        Ok(Answer::Status(Some(vm))) => {
            learn(pass, vm);
            pass.record.retry.succeed();
        }
        Ok(answer) => pass.just_looked = Some(answer == Answer::Status(None)),
        Err(error) if !error.provider_ids.is_empty() => {
            // The sweep removes the others. A deletion by name removes all, but drains none.
            let has_node = |id: &&String| pass.facts.cache.nodes_of_vm(id).next().is_some();
            let any = error.provider_ids.iter().min().filter(|_| !deleting);
            pass.record.provider_id = error.provider_ids.iter().find(has_node).or(any).cloned();
            pass.just_looked = Some(false);
            pass.warn_once(
                "SeveralVMs",
                format!("Several VMs bear its name: {}", error.provider_ids.join(", ")),
            );
        }
        Err(error)
            if error.throttled && deleted_at.is_some_and(|at| pass.since(at) < LOOKUP_PATIENCE) =>
        {
            failed(pass, DELETE, error);
        }
        Err(error) if deleting || matches!(error.code, Code::Unimplemented | Code::NotFound) => {
            pass.just_looked = Some(false);
        }
        Err(error) => failed(pass, CREATE, error),
    }
}

fn created(pass: &mut Pass, may_launch: bool, answer: Result<Answer, Error>) {
    let now = pass.facts.now;
    if may_launch && !answer.as_ref().is_err_and(|error| error.nothing_done) {
        pass.record.last_launch = Some(now);
    }
    match answer {
        Ok(Answer::Created { progress, vm, state }) => {
            keep_step_state(pass, CREATE, state, progress != Progress::Done);
            let alive = vm.as_ref().is_some_and(|vm| vm.state != VmState::Terminal);
            if let Some(vm) = vm {
                pass.record.evidence.postpone(pass.facts);
                learn(pass, vm);
            }
            match progress {
                Progress::Again(delay) => {
                    pass.record.retry.wait(now, delay, "waiting for the cloud to make the VM")
                }
                Progress::Done => {
                    pass.record.retry.succeed();
                    pass.record.created_at = Some(now);
                    if alive {
                        capacity::found(pass);
                        pass.report_stage(Stage::Create, pass.machine.metadata.created());
                    }
                }
            }
        }
        Ok(_) => {}
        Err(error) => {
            if error.code == Code::ResourceExhausted && !error.throttled {
                capacity::lacking(pass, &error);
            }
            pass.record.is_probe &= error.throttled;
            failed(pass, CREATE, error);
        }
    }
}

fn initialized(pass: &mut Pass, answer: Result<Answer, Error>) {
    let now = pass.facts.now;
    match answer {
        Ok(Answer::Initialized { progress, addresses, state }) => {
            keep_step_state(pass, INITIALIZE, state, progress != Progress::Done);
            if !pass.facts.settings.has_target_cluster {
                pass.record.addresses.extend(addresses);
            }
            if let Progress::Again(delay) = progress {
                return pass.record.retry.wait(now, delay, "waiting for the VM to be initialized");
            }
        }
        Err(error) if error.code == Code::Unimplemented => {}
        Err(error) if error.code == Code::NotFound && witness::may_be_invisible(pass) => {
            let delay = (pass.since(witness::launched_by(pass)) / 4)
                .clamp(witness::SOON, witness::SOON * 10);
            return pass.record.retry.wait(now, delay, "waiting for the cloud to show the new VM");
        }
        Err(error) => return failed(pass, INITIALIZE, error),
        Ok(_) => return,
    }
    pass.record.initialized = true;
    pass.record.retry.succeed();
    if let Some(created) = pass.record.created_at {
        pass.report_stage(Stage::Initialize, created);
    }
}

fn deleted(pass: &mut Pass, answer: Result<Answer, Error>) {
    match answer {
        Ok(Answer::Deleted { progress, state }) => {
            keep_step_state(pass, DELETE, state, matches!(progress, Deletion::Again(_)));
            match progress {
                Deletion::Again(delay) => {
                    pass.record.retry.wait(
                        pass.facts.now,
                        delay,
                        "waiting for the cloud to delete the VM",
                    );
                }
                Deletion::Deleted(provider_ids) => pass.record.deleted = Some(provider_ids),
                Deletion::NothingFound => deletion::found_nothing(pass),
            }
        }
        Err(error) if error.code == Code::NotFound => deletion::found_nothing(pass),
        Err(error) => failed(pass, DELETE, error),
        Ok(_) => {}
    }
}
