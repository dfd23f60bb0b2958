//! A driver's answers in lifecycle's types. Nothing passes that breaks the interface's rules.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rootstock_api::Address;
use rootstock_lifecycle::driver::{
    Answer, Code, Deletion, Error, ListedVm, Notice, Origin, Progress, Vm, VmState,
};
use rootstock_lifecycle::vm_key;
use rootstock_sandbox::{CallError, Fault, FaultKind, NoticeListing, types};

pub(super) const CLUSTER_MARK: &str = "cluster-mark";
const MAX_STATE_BYTES: usize = 16 << 10;
const MAX_ID_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 253;
const MAX_ITEMS: usize = 100;
const MIN_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(600);
/// A notice ends up in an annotation.
const MAX_NOTICE_BYTES: usize = 300;
/// The year 2000. An earlier creation time is a placeholder, and would make a new VM seem old.
const EARLIEST_TIME: i64 = 946_684_800;

type Result<T> = std::result::Result<T, Failure>;

/// Why a call has no answer. The planner gets it as an [`Error`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("{}: {}", .0.code, .0.message)]
    Driver(Error),
    #[error(transparent)]
    Fault(Fault),
    #[error("the driver's answer is invalid: {0}")]
    Invalid(&'static str),
    #[error("the driver's answer is invalid: it names another VM than the Machine's")]
    OtherVm(String),
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Driver(error) => driver_error(error),
            CallError::Fault(fault) => Self::Fault(fault),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let fault = match failure {
            Failure::Driver(error) => return error,
            Failure::Fault(fault) => fault,
            // The driver may have acted before it answered so, which leaves the outcome unknown.
            invalid => return Self::new(Code::Unknown, invalid.to_string()),
        };
        let code = match fault.kind {
            FaultKind::Timeout => Code::DeadlineExceeded,
            FaultKind::Fenced => Code::Aborted,
            _ if fault.request_sent => Code::Unknown,
            _ => Code::Internal,
        };
        Self { nothing_done: !fault.request_sent, ..Self::new(code, fault.message) }
    }
}

pub(super) fn extension<'a>(extensions: &'a [(String, String)], key: &str) -> Option<&'a str> {
    extensions.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

pub fn created(asked: &types::Machine, step: types::CreateStep) -> Result<Answer> {
    let progress = progress(step.progress);
    let vm = step.vm.map(|found| vm(asked, found)).transpose()?;
    let state = match (&vm, progress) {
        (None, Progress::Done) => {
            return Err(Failure::Invalid("it is done with creating but names no VM"));
        }
        (None, _) => state(step.state)?,
        // State may be lost; a new VM's ID must not be.
        (Some(_), _) => state(step.state).unwrap_or_default(),
    };
    Ok(Answer::Created { progress, vm, state })
}

pub fn initialized(step: types::InitializeStep) -> Result<Answer> {
    Ok(Answer::Initialized {
        progress: progress(step.progress),
        addresses: addresses(step.addresses),
        state: state(step.state)?,
    })
}

/// One result for each Machine that was asked about.
pub fn statuses(
    asked: &[types::Machine],
    answers: Vec<types::MachineStatus>,
) -> Result<Vec<Result<Option<Vm>>>> {
    same_count(asked.len(), answers.len())?;
    let result = |(asked, answer)| match answer {
        types::MachineStatus::Absent => Ok(None),
        types::MachineStatus::Found(found) => vm(asked, found).map(Some),
        types::MachineStatus::Failed(error) => Err(driver_error(error)),
    };
    Ok(asked.iter().zip(answers).map(result).collect())
}

pub fn deleted(asked: &types::Machine, step: types::DeleteStep) -> Result<Answer> {
    let progress = match step.progress {
        types::Deletion::Again(after) => Deletion::Again(delay(after)),
        types::Deletion::NothingFound => Deletion::NothingFound,
        types::Deletion::Deleted(ids) if ids.len() > MAX_ITEMS => {
            return Err(Failure::Invalid("it deleted more than 100 VMs for one Machine"));
        }
        // The Nodes of these IDs are removed next.
        types::Deletion::Deleted(ids) => {
            Deletion::Deleted(ids.into_iter().map(|id| id_of(asked, id)).collect::<Result<_>>()?)
        }
    };
    Ok(Answer::Deleted { progress, state: state(step.state)? })
}

/// `mark` is what the driver was told to put on this cluster's VMs.
pub fn listed(
    machines: Vec<types::ListedMachine>,
    mark: &str,
    now: Timestamp,
) -> Result<Vec<ListedVm>> {
    let plausible = EARLIEST_TIME..=(now + SignedDuration::from_hours(24)).as_second();
    let convert = |machine: types::ListedMachine| {
        let created = machine.created_at.and_then(|seconds| i64::try_from(seconds).ok());
        let created = created.filter(|seconds| plausible.contains(seconds));
        Ok(ListedVm {
            origin: match extension(&machine.extensions, CLUSTER_MARK) {
                None | Some("") => Origin::Unmarked,
                Some(found) if found == mark => Origin::Here,
                Some(_) => Origin::Elsewhere,
            },
            provider_id: provider_id(machine.provider_id)?,
            // An entry without a name is left alone.
            machine_name: Some(machine.machine_name).filter(|it| is_name(it)).unwrap_or_default(),
            state: vm_state(machine.state),
            created: created.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        })
    };
    machines.into_iter().map(convert).collect()
}

/// A notice without a usable ID concerns no Machine.
pub fn notices(listing: NoticeListing) -> Answer {
    let notices = listing.notices.into_iter().filter_map(|it| {
        // A placeholder would have the Machine drained at once.
        let seconds = it.deadline.and_then(|seconds| i64::try_from(seconds).ok());
        let seconds = seconds.filter(|seconds| *seconds >= EARLIEST_TIME);
        let deadline = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
        Some(Notice { deadline, ..notice(provider_id(it.provider_id).ok()?, &it.reason) })
    });
    let refusals = listing.refusals.into_iter().map(|error| driver_error(error).into());
    Answer::Notices { notices: notices.collect(), refusals: refusals.collect() }
}

fn notice(provider_id: String, reason: &str) -> Notice {
    let reason = reason[..reason.floor_char_boundary(MAX_NOTICE_BYTES)].to_owned();
    Notice { provider_id, reason, deadline: None }
}

pub fn volume_ids(asked: usize, ids: Vec<Option<String>>) -> Result<Answer> {
    same_count(asked, ids.len())?;
    let usable = |id: &String| (1..=MAX_ID_BYTES).contains(&id.len());
    Ok(Answer::VolumeIds(ids.into_iter().map(|id| id.filter(usable)).collect()))
}

fn driver_error(error: types::Error) -> Failure {
    let ids = error.provider_ids.into_iter().filter_map(|id| provider_id(id).ok());
    Failure::Driver(Error {
        code: Code::from_number(error.code),
        message: error.message,
        throttled: error.throttled,
        nothing_done: error.nothing_done,
        retry_after: error.retry_after.map(delay),
        state: state(error.state).unwrap_or_default(),
        provider_ids: ids.take(MAX_ITEMS).collect(),
    })
}

fn same_count(asked: usize, answered: usize) -> Result<()> {
    match asked == answered {
        true => Ok(()),
        false => Err(Failure::Invalid(
            "it has not exactly one result for each item that was asked about",
        )),
    }
}

fn vm(asked: &types::Machine, vm: types::Vm) -> Result<Vm> {
    let node_name = vm.node_name.filter(|name| !name.is_empty());
    if node_name.as_ref().is_some_and(|name| !is_name(name)) {
        tracing::warn!(machine = asked.name, "the driver gave a node name that no Node can have");
    }
    let provider_id = id_of(asked, vm.provider_id)?;
    let drift = vm.extensions.iter().filter(|(key, field)| key == "drift" && is_plain(field));
    let reason = extension(&vm.extensions, "notice").filter(|reason| !reason.is_empty());
    Ok(Vm {
        drift: drift.map(|(_, field)| field.clone()).collect(),
        notice: reason.map(|reason| notice(provider_id.clone(), reason)),
        provider_id,
        node_name: node_name.filter(|name| is_name(name)),
        addresses: addresses(vm.addresses),
        state: vm_state(vm.state),
        reason: vm.reason,
        reason_code: vm.reason_code.map(Code::from_number),
        initialized: vm.initialized,
        launched_by: None,
    })
}

/// Another VM's state must never count for this Machine.
fn id_of(asked: &types::Machine, id: String) -> Result<String> {
    let id = provider_id(id)?;
    match &asked.provider_id {
        Some(own) if vm_key(own) != vm_key(&id) => Err(Failure::OtherVm(id)),
        _ => Ok(id),
    }
}

fn provider_id(id: String) -> Result<String> {
    if id.rsplit('/').next().is_none_or(|last| last.trim().is_empty()) {
        Err(Failure::Invalid("a provider ID is empty or ends in a slash"))
    } else if id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        Err(Failure::Invalid("a provider ID is too long or holds a control character"))
    } else {
        Ok(id)
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'))
}

fn is_plain(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len()) && text.chars().all(|c| c.is_ascii_graphic())
}

fn addresses(addresses: Vec<types::Address>) -> Vec<Address> {
    let usable = addresses.into_iter().filter(|it| is_plain(&it.kind) && is_plain(&it.address));
    usable.take(MAX_ITEMS).map(|it| Address { kind: it.kind, address: it.address }).collect()
}

fn state(state: Option<String>) -> Result<Option<String>> {
    match state {
        Some(state) if state.len() > MAX_STATE_BYTES => {
            Err(Failure::Invalid("its state is over 16 KiB"))
        }
        state => Ok(state),
    }
}

pub(super) fn progress(progress: types::Progress) -> Progress {
    match progress {
        types::Progress::Done => Progress::Done,
        types::Progress::Again(after) => Progress::Again(delay(after)),
    }
}

fn delay(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds).clamp(MIN_DELAY, MAX_DELAY)
}

fn vm_state(state: types::VmState) -> VmState {
    match state {
        types::VmState::Starting => VmState::Starting,
        types::VmState::Running => VmState::Running,
        types::VmState::Stopped => VmState::Stopped,
        types::VmState::Terminal => VmState::Terminal,
    }
}
