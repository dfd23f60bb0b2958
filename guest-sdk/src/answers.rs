//! What a driver answers.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::{Access, Code};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// Matches `MachineClass.provider`, ignoring case.
    pub provider: String,
    pub version: String,
    /// As `https://host[:port]`, where `*` stands for one label. Asking grants nothing.
    pub hosts: Vec<String>,
    /// The most Machines that one status call may name. By default 1.
    pub max_batch: u32,
    /// How long after its launch a live VM may be reported absent. By default five minutes.
    pub absence_window: Duration,
    /// How long after its launch a delete may miss a VM. By default five minutes.
    pub deletion_window: Duration,
    /// A repeated launch makes no second VM even while lookups do not show the first, as with an
    /// idempotency key or unique names. Otherwise, after a launch of unknown outcome, the host only
    /// looks the VM up until the absence window has passed.
    pub repeatable_launch: bool,
    /// What the cloud allows. The host asks about healthy Machines at a tenth of it. By default 1.
    pub reads_per_second: u32,
    /// The field of `providerSpec` that [`Tags`](crate::Tags) applies. By default `tags`.
    pub tags_field: String,
    /// Requests use HTTP/2 where a server offers it over TLS.
    pub http2: bool,
    /// The JSON of an [`Access`], or empty.
    pub access: String,
}

impl Description {
    pub fn new(provider: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            version: version.into(),
            hosts: Vec::new(),
            max_batch: 1,
            absence_window: Duration::from_mins(5),
            deletion_window: Duration::from_mins(5),
            repeatable_launch: false,
            reads_per_second: 1,
            tags_field: "tags".into(),
            http2: false,
            access: String::new(),
        }
    }

    /// Has the host hold the credentials. Without it, the driver gets the whole Secret.
    #[must_use]
    pub fn with_access(self, access: Access) -> Self {
        Self { access: serde_json::to_string(&access).expect("its keys are strings"), ..self }
    }

    #[must_use]
    pub fn with_http2(self) -> Self {
        Self { http2: true, ..self }
    }

    #[must_use]
    pub fn with_hosts(self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { hosts: hosts.into_iter().map(Into::into).collect(), ..self }
    }

    #[must_use]
    pub fn with_repeatable_launch(self) -> Self {
        Self { repeatable_launch: true, ..self }
    }

    #[must_use]
    pub fn with_reads_per_second(self, reads_per_second: u32) -> Self {
        Self { reads_per_second, ..self }
    }

    #[must_use]
    pub fn with_tags_field(self, field: impl Into<String>) -> Self {
        Self { tags_field: field.into(), ..self }
    }

    #[must_use]
    pub fn with_max_batch(self, max_batch: u32) -> Self {
        Self { max_batch, ..self }
    }

    #[must_use]
    pub fn with_absence_window(self, absence_window: Duration) -> Self {
        Self { absence_window, ..self }
    }

    #[must_use]
    pub fn with_deletion_window(self, deletion_window: Duration) -> Self {
        Self { deletion_window, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VmState {
    Starting,
    /// Also for any state that the driver does not know.
    Running,
    /// Can be started again.
    Stopped,
    /// Will never run again. The host replaces such a VM without waiting for a timeout.
    Terminal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Address {
    /// A Kubernetes node address type, such as `InternalIP`.
    pub kind: String,
    pub address: String,
}

impl Address {
    pub fn new(kind: impl Into<String>, address: impl Into<String>) -> Self {
        Self { kind: kind.into(), address: address.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vm {
    /// Its last segment, or all of it if it has no `/`, must equal,
    /// ignoring case, that of the Node's provider ID.
    pub provider_id: String,
    /// `None` while the cloud has not assigned one.
    pub node_name: Option<String>,
    pub addresses: Vec<Address>,
    pub state: VmState,
    /// The cloud's words for why the VM is in this state.
    pub reason: Option<String>,
    /// Set if the reason is a fault; `ResourceExhausted` for a launch that found no capacity.
    pub reason_code: Option<Code>,
    /// False while initialization has work to do. By default true.
    pub initialized: bool,
    /// The paths of the fields of `providerSpec` from which the cloud shows it to differ.
    pub drift: Vec<String>,
    /// Why it is going to be disturbed, if its status tells. See also [`Notices`](crate::Notices).
    pub notice: Option<String>,
    pub(crate) other_extensions: Vec<(String, String)>,
}

impl Vm {
    pub fn new(provider_id: impl Into<String>, state: VmState) -> Self {
        Self {
            provider_id: provider_id.into(),
            node_name: None,
            addresses: Vec::new(),
            state,
            reason: None,
            reason_code: None,
            initialized: true,
            drift: Vec::new(),
            notice: None,
            other_extensions: Vec::new(),
        }
    }

    /// An empty name counts as none.
    #[must_use]
    pub fn with_node_name(self, name: impl Into<String>) -> Self {
        Self { node_name: Some(name.into()).filter(|name| !name.is_empty()), ..self }
    }

    #[must_use]
    pub fn with_state(self, state: VmState) -> Self {
        Self { state, ..self }
    }

    #[must_use]
    pub fn with_addresses(self, addresses: Vec<Address>) -> Self {
        Self { addresses, ..self }
    }

    #[must_use]
    pub fn with_reason(self, reason: impl Into<String>, code: Option<Code>) -> Self {
        Self { reason: Some(reason.into()), reason_code: code, ..self }
    }

    #[must_use]
    pub fn with_initialized(self, initialized: bool) -> Self {
        Self { initialized, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Call again after this long.
    Again(Duration),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CreateStep {
    pub progress: Progress,
    pub vm: Option<Vm>,
    pub state: Option<String>,
}

impl CreateStep {
    /// Also for a launch that the cloud accepted and later gave up, with a terminal VM.
    pub fn done(vm: Vm) -> Self {
        Self { progress: Progress::Done, vm: Some(vm), state: None }
    }

    pub fn again(after: Duration) -> Self {
        Self { progress: Progress::Again(after), vm: None, state: None }
    }

    /// Give the VM as soon as the cloud has accepted the launch, so that the host stores its ID.
    #[must_use]
    pub fn with_vm(self, vm: Vm) -> Self {
        Self { vm: Some(vm), ..self }
    }

    /// Leaves `state` for the next step, as JSON in the Machine's status: at most 16 KiB, and no
    /// secrets. A step without state clears it.
    #[must_use]
    pub fn with_state(self, state: &impl Serialize) -> Self {
        Self { state: serde_json::to_string(state).ok(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InitializeStep {
    pub progress: Progress,
    pub addresses: Vec<Address>,
    pub state: Option<String>,
}

impl InitializeStep {
    pub fn done() -> Self {
        Self { progress: Progress::Done, addresses: Vec::new(), state: None }
    }

    /// Also for a VM that is not visible yet.
    pub fn again(after: Duration) -> Self {
        Self { progress: Progress::Again(after), ..Self::done() }
    }

    #[must_use]
    pub fn with_addresses(self, addresses: Vec<Address>) -> Self {
        Self { addresses, ..self }
    }

    /// See [`CreateStep::with_state`].
    #[must_use]
    pub fn with_state(self, state: &impl Serialize) -> Self {
        Self { state: serde_json::to_string(state).ok(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deletion {
    Again(Duration),
    /// The cloud has irrevocably accepted the end of these VMs, their NICs and their disks.
    Deleted(Vec<String>),
    /// Neither a VM nor a leftover was seen.
    NothingFound,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeleteStep {
    pub progress: Deletion,
    pub state: Option<String>,
}

impl DeleteStep {
    pub fn deleted(provider_ids: Vec<String>) -> Self {
        Self { progress: Deletion::Deleted(provider_ids), state: None }
    }

    pub fn nothing_found() -> Self {
        Self { progress: Deletion::NothingFound, state: None }
    }

    pub fn again(after: Duration) -> Self {
        Self { progress: Deletion::Again(after), state: None }
    }

    /// See [`CreateStep::with_state`].
    #[must_use]
    pub fn with_state(self, state: &impl Serialize) -> Self {
        Self { state: serde_json::to_string(state).ok(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedMachine {
    pub provider_id: String,
    /// The Machine that it was made for.
    pub machine_name: String,
    /// `Stopped` for leftovers without a VM.
    pub state: VmState,
    pub created_at: Option<SystemTime>,
    pub cluster_mark: Option<String>,
    pub(crate) other_extensions: Vec<(String, String)>,
}

impl ListedMachine {
    pub fn new(
        provider_id: impl Into<String>,
        machine_name: impl Into<String>,
        state: VmState,
    ) -> Self {
        let (provider_id, machine_name) = (provider_id.into(), machine_name.into());
        Self {
            provider_id,
            machine_name,
            state,
            created_at: None,
            cluster_mark: None,
            other_extensions: Vec::new(),
        }
    }

    /// The [`Class::cluster_mark`](crate::Class::cluster_mark) that the VM bears, if any.
    #[must_use]
    pub fn with_cluster_mark(self, mark: Option<&str>) -> Self {
        Self { cluster_mark: mark.map(str::to_owned), ..self }
    }

    #[must_use]
    pub fn with_created_at(self, time: impl Into<Option<SystemTime>>) -> Self {
        Self { created_at: time.into(), ..self }
    }
}
