//! Questions for a cloud driver and its answers. They mirror `wit/driver.wit`, which has the rules.
//!
//! Answers have been checked: durations are bounded, and a create that is done has its VM.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use derive_more::{Display, TryFrom};
use jiff::Timestamp;
use rootstock_api::{Address, Labels, SecretBytes, duration, keys};
use sha2::{Digest, Sha256};

use crate::LifeStage;

/// A class with its Secrets' data merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Class {
    pub name: String,
    pub namespace: String,
    /// In lower case.
    pub provider: String,
    /// JSON.
    pub provider_spec: String,
    /// JSON.
    pub node_template: Option<String>,
    pub secret: BTreeMap<String, SecretBytes>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub name: String,
    pub uid: String,
    pub idempotency_key: String,
    pub provider_id: Option<String>,
    pub labels: Labels,
    pub annotations: Labels,
    /// JSON.
    pub node_template: String,
    pub state: Option<StepState>,
}

impl Machine {
    /// Without step state.
    pub fn of(machine: &rootstock_api::Machine) -> Self {
        let meta = &machine.metadata;
        let mut annotations = meta.annotations.clone();
        // By this drivers tell a failed launch from a later failure. Storing it would cost a write.
        if LifeStage::of(machine) == LifeStage::Serving {
            let settled = machine.status.current_status.last_update_time.unwrap_or_default();
            let took = meta.created().duration_until(settled).try_into().unwrap_or_default();
            annotations.entry(keys::JOIN_DURATION.into()).or_insert_with(|| duration::format(took));
        }
        Self {
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            idempotency_key: hex::encode(Sha256::digest(&meta.uid)),
            provider_id: machine.provider_id().map(str::to_owned),
            labels: meta.labels.clone(),
            annotations,
            node_template: serde_json::json!(machine.spec.node_template).to_string(),
            state: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StepState {
    /// `create`, `initialize` or `delete`.
    pub operation: String,
    pub data: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub class: Arc<Class>,
    /// From the class's validation; empty before it.
    pub throttle_scope: String,
    pub request: Request,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// `describe` and `validate-class`.
    Validate,
    Create {
        machine: Machine,
        user_data: SecretBytes,
        known_absent: bool,
        /// Part of `user_data`, to be redacted from whatever the driver says.
        bootstrap_secret: SecretBytes,
    },
    Initialize(Machine),
    Status(Machine),
    /// The status of up to [`Validation::max_batch`] Machines whose Nodes are well.
    Survey(Vec<Machine>),
    Notices,
    /// Gives the VM its class's tags, and removes these keys.
    SetTags(Machine, Vec<String>),
    Delete(Machine),
    List,
    /// PersistentVolume specs, as JSON.
    VolumeIds(Vec<String>),
}

impl Request {
    pub fn only_reads(&self) -> bool {
        !matches!(
            self,
            Self::Create { .. } | Self::Initialize(_) | Self::SetTags(..) | Self::Delete(_)
        )
    }
}

/// The variant that matches the request.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Validated(Validation),
    Created {
        progress: Progress,
        vm: Option<Vm>,
        state: Option<String>,
    },
    Initialized {
        progress: Progress,
        addresses: Vec<Address>,
        state: Option<String>,
    },
    /// `None` is *absent*.
    Status(Option<Vm>),
    /// One for each Machine.
    Surveyed(Vec<Result<Option<Vm>, Error>>),
    /// `refusals` are of the sources that could not be read.
    Notices {
        notices: Vec<Notice>,
        refusals: Vec<Error>,
    },
    Tagged(Progress),
    Deleted {
        progress: Deletion,
        state: Option<String>,
    },
    Listed(Vec<ListedVm>),
    VolumeIds(Vec<Option<String>>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Validation {
    /// Each as `path: message`.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub throttle_scope: String,
    pub list_scope: String,
    pub absence_window: Duration,
    pub deletion_window: Duration,
    /// A repeated launch makes no second VM, even while lookups do not show the first.
    pub repeatable_launch: bool,
    /// Its name and version.
    pub driver: String,
    pub max_batch: usize,
    /// The time between two reads at the rate that the cloud allows.
    pub read_gap: Duration,
    /// Equal for classes with the same notices. `None` if the driver reads none.
    pub notice_scope: Option<String>,
    /// The field of `providerSpec` whose tags the driver can change on a live VM.
    pub tags_field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Done,
    Again(Duration),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deletion {
    Again(Duration),
    Deleted(Vec<String>),
    NothingFound,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vm {
    pub provider_id: String,
    pub node_name: Option<String>,
    pub addresses: Vec<Address>,
    pub state: VmState,
    pub reason: Option<String>,
    pub reason_code: Option<Code>,
    pub initialized: bool,
    /// The fields of the class from which the cloud shows it to differ.
    pub drift: Vec<String>,
    pub notice: Option<Notice>,
    /// The driver and overlay that answered, if the Machine had no provider ID yet.
    pub launched_by: Option<String>,
}

/// The cloud's word that a VM is going to be disturbed, or that its host is failing.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub provider_id: String,
    pub reason: String,
    pub deadline: Option<Timestamp>,
}

impl Vm {
    pub(crate) fn explain(&self) -> String {
        self.reason.clone().unwrap_or_else(|| "no reason given".to_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VmState {
    Starting,
    Running,
    Stopped,
    Terminal,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListedVm {
    pub provider_id: String,
    pub machine_name: String,
    pub state: VmState,
    pub created: Option<Timestamp>,
    pub origin: Origin,
}

/// For which cluster rootstock launched a VM, by the mark that its driver left on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Here,
    Elsewhere,
    Unmarked,
}

/// Shown in upstream's form, from which Gardener reads the code.
#[derive(Clone, Debug, PartialEq, Display)]
#[display("machine codes error: code = [{code}] message = [{message}]")]
pub struct Error {
    pub code: Code,
    /// Already redacted.
    pub message: String,
    /// By the cloud, or by the host's pacing.
    pub throttled: bool,
    /// False means that the outcome is unknown.
    pub nothing_done: bool,
    pub retry_after: Option<Duration>,
    pub state: Option<String>,
    pub provider_ids: Vec<String>,
}

impl Error {
    /// An error that leaves the outcome unknown.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            throttled: false,
            nothing_done: false,
            retry_after: None,
            state: None,
            provider_ids: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, TryFrom)]
#[try_from(repr)]
#[repr(u32)]
pub enum Code {
    Canceled = 1,
    Unknown,
    InvalidArgument,
    DeadlineExceeded,
    NotFound,
    AlreadyExists,
    PermissionDenied,
    ResourceExhausted,
    FailedPrecondition,
    Aborted,
    OutOfRange,
    Unimplemented,
    Internal,
    Unavailable,
    DataLoss,
    Unauthenticated,
    Uninitialized,
}

impl Code {
    pub fn from_number(number: u32) -> Self {
        Self::try_from(number).unwrap_or(Self::Unknown)
    }

    /// Whether the fault is likely to pass by itself.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Unknown | Self::DeadlineExceeded | Self::Aborted | Self::Unavailable)
    }
}
