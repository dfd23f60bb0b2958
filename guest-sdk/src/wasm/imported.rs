//! The driver below an overlay, as the component imports it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::bindings::{below::rootstock::driver::machines as import, wit};
use super::convert::each;
use crate::*;

pub(crate) struct ImportedDriver;

impl Driver for ImportedDriver {
    fn describe() -> Description {
        let description = import::describe();
        Description::new(description.provider, description.version)
    }

    fn validate(_: &Context, class: &Class) -> Validation {
        import::validate_class(&class.into()).into()
    }

    fn create(
        _: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        let (user_data, extensions) = (launch.user_data.clone(), pairs(&launch.extensions));
        let launch = wit::Launch { user_data, known_absent: launch.known_absent, extensions };
        let step = import::create_machine(&class.into(), &machine.into(), &launch)?;
        Ok(CreateStep {
            progress: step.progress.into(),
            vm: step.vm.map(Vm::from),
            state: step.state,
        })
    }

    fn initialize(_: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        let step = import::initialize_machine(&class.into(), &machine.into())?;
        let (progress, addresses) = (step.progress.into(), each(step.addresses));
        Ok(InitializeStep { progress, addresses, state: step.state })
    }

    fn status(_: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
        let answers = import::get_machine_status(&class.into(), &[machine.into()])?;
        let [answer] = answers
            .try_into()
            .map_err(|_| Error::internal("the driver below gave not one answer"))?;
        status(answer)
    }

    fn delete(_: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        let step = import::delete_machine(&class.into(), &machine.into())?;
        let progress = match step.progress {
            wit::Deletion::Again(after) => Deletion::Again(Duration::from_millis(after)),
            wit::Deletion::Deleted(provider_ids) => Deletion::Deleted(provider_ids),
            wit::Deletion::NothingFound => Deletion::NothingFound,
        };
        Ok(DeleteStep { progress, state: step.state })
    }

    fn list(_: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        Ok(each(import::list_machines(&class.into())?))
    }
}

pub(crate) fn status(status: wit::MachineStatus) -> Result<Option<Vm>> {
    match status {
        wit::MachineStatus::Absent => Ok(None),
        wit::MachineStatus::Found(vm) => Ok(Some(vm.into())),
        wit::MachineStatus::Failed(error) => Err(error.into()),
    }
}

fn pairs(map: &BTreeMap<String, String>) -> Vec<(String, String)> {
    map.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Leaves the extensions that the SDK does not know, so that they pass through an overlay.
fn take(extensions: &mut Vec<(String, String)>, key: &str) -> Vec<String> {
    extensions.extract_if(.., |(name, _)| name == key).map(|(_, value)| value).collect()
}

impl From<&Class> for wit::Class {
    fn from(class: &Class) -> Self {
        let (name, provider_spec) = (class.name.clone(), class.provider_spec.clone());
        // The host gives the driver the real one.
        Self { name, provider_spec, secret: Vec::new(), extensions: pairs(&class.extensions) }
    }
}

impl From<&Machine> for wit::Machine {
    fn from(machine: &Machine) -> Self {
        let state = |state: StepState| {
            let operation = match state.operation {
                Operation::Create => "create",
                Operation::Initialize => "initialize",
                Operation::Delete => "delete",
            };
            wit::StepState { operation: operation.into(), data: state.data, extensions: Vec::new() }
        };
        Self {
            name: machine.name.clone(),
            uid: machine.uid.clone(),
            idempotency_key: machine.idempotency_key.clone(),
            provider_id: machine.provider_id.clone(),
            labels: pairs(&machine.labels),
            annotations: pairs(&machine.annotations),
            node_template: machine.node_template.clone(),
            state: machine.state.clone().map(state),
            extensions: pairs(&machine.extensions),
        }
    }
}

impl From<wit::Error> for Error {
    fn from(error: wit::Error) -> Self {
        Self {
            code: Code::from_number(error.code),
            message: error.message,
            throttled: error.throttled,
            nothing_done: error.nothing_done,
            retry_after: error.retry_after.map(Duration::from_millis),
            state: error.state,
            provider_ids: error.provider_ids,
        }
    }
}

impl From<wit::Problem> for Problem {
    fn from(problem: wit::Problem) -> Self {
        Self { path: problem.path, message: problem.message }
    }
}

impl From<wit::Validation> for Validation {
    fn from(mut found: wit::Validation) -> Self {
        Self {
            errors: each(found.errors),
            warnings: each(found.warnings),
            throttle_scope: found.throttle_scope,
            list_scope: found.list_scope,
            notice_scope: take(&mut found.extensions, "notice-scope").pop().unwrap_or_default(),
            other_extensions: found.extensions,
            unreadable: Vec::new(),
        }
    }
}

impl From<wit::Address> for Address {
    fn from(address: wit::Address) -> Self {
        Self::new(address.kind, address.address)
    }
}

impl From<wit::VmState> for VmState {
    fn from(state: wit::VmState) -> Self {
        match state {
            wit::VmState::Starting => Self::Starting,
            wit::VmState::Running => Self::Running,
            wit::VmState::Stopped => Self::Stopped,
            wit::VmState::Terminal => Self::Terminal,
        }
    }
}

impl From<wit::Vm> for Vm {
    fn from(mut vm: wit::Vm) -> Self {
        Self {
            provider_id: vm.provider_id,
            node_name: vm.node_name,
            addresses: each(vm.addresses),
            state: vm.state.into(),
            reason: vm.reason,
            reason_code: vm.reason_code.map(Code::from_number),
            initialized: vm.initialized,
            drift: take(&mut vm.extensions, "drift"),
            notice: take(&mut vm.extensions, "notice").pop(),
            other_extensions: vm.extensions,
        }
    }
}

impl From<wit::Progress> for Progress {
    fn from(progress: wit::Progress) -> Self {
        match progress {
            wit::Progress::Done => Self::Done,
            wit::Progress::Again(after) => Self::Again(Duration::from_millis(after)),
        }
    }
}

impl From<wit::ListedMachine> for ListedMachine {
    fn from(mut listed: wit::ListedMachine) -> Self {
        let time = |seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
        Self {
            provider_id: listed.provider_id,
            machine_name: listed.machine_name,
            state: listed.state.into(),
            created_at: listed.created_at.and_then(time),
            cluster_mark: take(&mut listed.extensions, "cluster-mark").pop(),
            other_extensions: listed.extensions,
        }
    }
}
