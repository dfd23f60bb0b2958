//! What the fake cloud holds, and what it records.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The cloud's calls. Each is a POST of JSON to its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Launch,
    Describe,
    Initialize,
    Terminate,
    List,
}

/// `providerSpec.faults` of a fake class.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Faults {
    pub lag_seconds: u32,
    pub lost_replies: u32,
    pub failed_initializations: u32,
    pub no_capacity: bool,
    pub no_capacity_after_launch: bool,
    pub fail_after_nic: bool,
    pub never_joins: bool,
    pub die_after_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum VmState {
    Running,
    Stopped,
    Terminated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Visibility {
    From(Instant),
    Hidden,
    /// Alternates with each `describe` that names the VM.
    Flapping {
        shown: bool,
    },
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Vm {
    pub id: String,
    pub cluster: String,
    pub machine: String,
    /// The launch's idempotency key; empty for a planted VM.
    pub key: String,
    pub size: String,
    pub node_name: String,
    pub address: String,
    pub state: VmState,
    pub reason: Option<String>,
    pub reason_code: Option<u32>,
    pub initialized: bool,
    #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
    pub created_at: Timestamp,
    #[serde(skip)]
    pub user_data: String,
    /// The cloud refuses to terminate it.
    #[serde(skip)]
    pub protected: bool,
    #[serde(skip)]
    pub(super) visibility: Visibility,
    #[serde(skip)]
    pub(super) dies_at: Option<Instant>,
    #[serde(skip)]
    pub(super) lost_replies: u32,
    #[serde(skip)]
    pub(super) failed_initializations: u32,
}

impl Vm {
    /// IDs and Node names are random, so that several clouds can share a cluster.
    pub(super) fn new(cluster: &str, machine: &str) -> Self {
        let suffix = random_suffix();
        Self {
            id: format!("vm-{suffix}"),
            cluster: cluster.into(),
            machine: machine.into(),
            key: String::new(),
            size: String::new(),
            node_name: format!("node-{suffix}"),
            address: format!(
                "10.{}.{}.{}",
                fastrand::u8(..),
                fastrand::u8(..),
                fastrand::u8(2..255)
            ),
            state: VmState::Running,
            reason: None,
            reason_code: None,
            initialized: false,
            created_at: Timestamp::now(),
            user_data: String::new(),
            protected: false,
            visibility: Visibility::From(Instant::now()),
            dies_at: None,
            lost_replies: 0,
            failed_initializations: 0,
        }
    }

    /// As its Machine has it.
    pub fn provider_id(&self) -> String {
        format!("fake:///local/{}", self.id)
    }

    /// As its Node has it: with the zone in place of the region.
    pub fn node_provider_id(&self) -> String {
        format!("fake:///local-a/{}", self.id)
    }

    pub fn is_live(&self) -> bool {
        self.state != VmState::Terminated
    }

    pub(super) fn is_visible(&self) -> bool {
        match self.visibility {
            Visibility::From(moment) => moment <= Instant::now(),
            Visibility::Hidden => false,
            Visibility::Flapping { shown } => shown,
        }
    }
}

/// A NIC without a VM.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leftover {
    pub id: String,
    pub cluster: String,
    pub machine: String,
    #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
    pub created_at: Timestamp,
}

impl Leftover {
    pub(super) fn new(cluster: &str, machine: &str, age: Duration) -> Self {
        let id = format!("nic-{}", random_suffix());
        Self { id, cluster: cluster.into(), machine: machine.into(), created_at: ago(age) }
    }
}

pub(super) fn ago(age: Duration) -> Timestamp {
    Timestamp::now().checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH)
}

fn random_suffix() -> String {
    format!("{:010x}", fastrand::u64(..1 << 40))
}

/// A request as it arrived, whatever became of it.
#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub operation: Operation,
    /// The Machines that it named.
    pub machines: Vec<String>,
    pub throttled: bool,
}

/// A launch or a termination.
#[derive(Clone, Debug)]
pub struct Change {
    pub at: Instant,
    pub kind: ChangeKind,
    pub vm: String,
    pub machine: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Launched,
    /// At a driver's request.
    Terminated,
    /// By a fault, or through the cloud's handle.
    Died,
}

/// An error as the fake driver passes it on.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failure {
    pub code: u32,
    pub message: String,
    pub throttled: bool,
    pub nothing_done: bool,
}

impl Failure {
    pub const INVALID_ARGUMENT: u32 = 3;
    pub const RESOURCE_EXHAUSTED: u32 = 8;
    pub const FAILED_PRECONDITION: u32 = 9;
    pub const INTERNAL: u32 = 13;
    pub const UNAVAILABLE: u32 = 14;

    pub fn refusal(code: u32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), throttled: false, nothing_done: true }
    }
}
