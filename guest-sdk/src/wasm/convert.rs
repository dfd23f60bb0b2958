//! Between the interface's records and the SDK's types.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use super::bindings::wit;
use crate::*;

pub fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn status(status: Result<Option<Vm>>) -> wit::MachineStatus {
    match status {
        Ok(None) => wit::MachineStatus::Absent,
        Ok(Some(vm)) => wit::MachineStatus::Found(vm.into()),
        Err(error) => wit::MachineStatus::Failed(error.into()),
    }
}

/// Inserts one by one, as `collect` would bring a sort into every component.
fn map<V>(pairs: Vec<(String, V)>) -> BTreeMap<String, V> {
    let mut map = BTreeMap::new();
    map.extend(pairs);
    map
}

pub fn seconds(time: Option<SystemTime>) -> Option<u64> {
    Some(time?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs())
}

pub fn each<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

impl From<wit::Class> for Class {
    fn from(class: wit::Class) -> Self {
        Self {
            name: class.name,
            provider_spec: class.provider_spec,
            secret: Secret(map(class.secret)),
            extensions: map(class.extensions),
        }
    }
}

impl From<wit::Machine> for Machine {
    fn from(machine: wit::Machine) -> Self {
        Self {
            name: machine.name,
            uid: machine.uid,
            idempotency_key: machine.idempotency_key,
            provider_id: machine.provider_id,
            labels: map(machine.labels),
            annotations: map(machine.annotations),
            node_template: machine.node_template,
            state: machine.state.and_then(step_state),
            extensions: map(machine.extensions),
        }
    }
}

fn step_state(state: wit::StepState) -> Option<StepState> {
    let operation = match state.operation.as_str() {
        "create" => Operation::Create,
        "initialize" => Operation::Initialize,
        "delete" => Operation::Delete,
        _ => return None,
    };
    Some(StepState { operation, data: state.data })
}

impl From<wit::Launch> for Launch {
    fn from(launch: wit::Launch) -> Self {
        Self {
            user_data: launch.user_data,
            known_absent: launch.known_absent,
            extensions: map(launch.extensions),
        }
    }
}

impl From<Error> for wit::Error {
    fn from(error: Error) -> Self {
        Self {
            code: error.code as u32,
            message: error.message,
            throttled: error.throttled,
            nothing_done: error.nothing_done,
            retry_after: error.retry_after.map(milliseconds),
            state: error.state,
            provider_ids: error.provider_ids,
            extensions: Vec::new(),
        }
    }
}

impl From<Description> for wit::Description {
    fn from(description: Description) -> Self {
        Self {
            provider: description.provider,
            version: description.version,
            hosts: description.hosts,
            max_batch: description.max_batch,
            absence_window: milliseconds(description.absence_window),
            deletion_window: milliseconds(description.deletion_window),
            extensions: vec![
                ("repeatable-launch".into(), description.repeatable_launch.to_string()),
                ("reads-per-second".into(), description.reads_per_second.to_string()),
                ("tags-field".into(), description.tags_field),
                ("http2".into(), description.http2.to_string()),
                ("access".into(), description.access),
            ],
        }
    }
}

impl From<Problem> for wit::Problem {
    fn from(problem: Problem) -> Self {
        Self { path: problem.path, message: problem.message, extensions: Vec::new() }
    }
}

impl From<Validation> for wit::Validation {
    fn from(validation: Validation) -> Self {
        Self {
            errors: each(validation.errors),
            warnings: each(validation.warnings),
            throttle_scope: validation.throttle_scope,
            list_scope: validation.list_scope,
            extensions: [
                vec![("notice-scope".into(), validation.notice_scope)],
                validation.other_extensions,
            ]
            .concat(),
        }
    }
}

impl From<Address> for wit::Address {
    fn from(address: Address) -> Self {
        Self { kind: address.kind, address: address.address, extensions: Vec::new() }
    }
}

impl From<VmState> for wit::VmState {
    fn from(state: VmState) -> Self {
        match state {
            VmState::Starting => Self::Starting,
            VmState::Running => Self::Running,
            VmState::Stopped => Self::Stopped,
            VmState::Terminal => Self::Terminal,
        }
    }
}

impl From<Vm> for wit::Vm {
    fn from(vm: Vm) -> Self {
        let mut extensions = vm.other_extensions;
        extensions.extend(vm.notice.map(|reason| ("notice".into(), reason)));
        extensions.extend(vm.drift.into_iter().map(|field| ("drift".into(), field)));
        Self {
            provider_id: vm.provider_id,
            node_name: vm.node_name,
            addresses: each(vm.addresses),
            state: vm.state.into(),
            reason: vm.reason,
            reason_code: vm.reason_code.map(|code| code as u32),
            initialized: vm.initialized,
            extensions,
        }
    }
}

impl From<Progress> for wit::Progress {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Done => Self::Done,
            Progress::Again(after) => Self::Again(milliseconds(after)),
        }
    }
}

impl From<CreateStep> for wit::CreateStep {
    fn from(step: CreateStep) -> Self {
        Self {
            progress: step.progress.into(),
            vm: step.vm.map(Into::into),
            state: step.state,
            extensions: Vec::new(),
        }
    }
}

impl From<InitializeStep> for wit::InitializeStep {
    fn from(step: InitializeStep) -> Self {
        Self {
            progress: step.progress.into(),
            addresses: each(step.addresses),
            state: step.state,
            extensions: Vec::new(),
        }
    }
}

impl From<DeleteStep> for wit::DeleteStep {
    fn from(step: DeleteStep) -> Self {
        let progress = match step.progress {
            Deletion::Again(after) => wit::Deletion::Again(milliseconds(after)),
            Deletion::Deleted(provider_ids) => wit::Deletion::Deleted(provider_ids),
            Deletion::NothingFound => wit::Deletion::NothingFound,
        };
        Self { progress, state: step.state, extensions: Vec::new() }
    }
}

impl From<ListedMachine> for wit::ListedMachine {
    fn from(listed: ListedMachine) -> Self {
        let mut extensions = listed.other_extensions;
        extensions.extend(listed.cluster_mark.map(|mark| ("cluster-mark".into(), mark)));
        Self {
            provider_id: listed.provider_id,
            machine_name: listed.machine_name,
            state: listed.state.into(),
            created_at: seconds(listed.created_at),
            extensions,
        }
    }
}
