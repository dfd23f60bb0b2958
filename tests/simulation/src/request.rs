//! What the host asked for and what came of it.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_lifecycle::driver::{self, Answer};
use rootstock_lifecycle::{Action, Cluster, Kind, Outcome, Part, Subject};

use crate::cloud::Vm;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Create,
    Patch,
    PatchStatus,
    Delete,
    Evict,
    Read,
    ListPods,
    ListMachines,
    ListSigningRequests,
    Probe,
    // Driver calls.
    Validate,
    CreateVm,
    InitializeVm,
    VmStatus,
    Survey,
    Notices,
    SetTags,
    DeleteVm,
    ListVms,
    VolumeIds,
}

impl Verb {
    pub(crate) fn of(action: &Action) -> Self {
        match action {
            Action::Create { .. } => Self::Create,
            Action::Patch { part: Part::Main, .. } => Self::Patch,
            Action::Patch { part: Part::Status, .. } => Self::PatchStatus,
            Action::Delete { .. } => Self::Delete,
            Action::Evict(_) => Self::Evict,
            Action::Read(_) => Self::Read,
            Action::ListPods { .. } => Self::ListPods,
            Action::ListMachines => Self::ListMachines,
            Action::ListSigningRequests => Self::ListSigningRequests,
            Action::Probe(_) => Self::Probe,
            Action::Driver(call) => match call.request {
                driver::Request::Validate => Self::Validate,
                driver::Request::Create { .. } => Self::CreateVm,
                driver::Request::Initialize(_) => Self::InitializeVm,
                driver::Request::Status(_) => Self::VmStatus,
                driver::Request::Survey(_) => Self::Survey,
                driver::Request::Notices => Self::Notices,
                driver::Request::SetTags(..) => Self::SetTags,
                driver::Request::Delete(_) => Self::DeleteVm,
                driver::Request::List => Self::ListVms,
                driver::Request::VolumeIds(_) => Self::VolumeIds,
            },
        }
    }

    pub fn is_driver_call(self) -> bool {
        self >= Self::Validate
    }
}

/// What befalls a request.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Has no effect, and ends so.
    Answer(Box<Outcome>),
    LoseReply,
    Delay(Duration),
    SlowReply(Duration),
    LandLate(Duration),
    /// With the time until the next host starts.
    Crash(Duration),
}

impl Fault {
    fn name(&self) -> &'static str {
        match self {
            Self::Answer(_) => "injected",
            Self::LoseReply => "reply lost",
            Self::Delay(_) => "delayed",
            Self::SlowReply(_) => "slow reply",
            Self::LandLate(_) => "landed after the host gave up",
            Self::Crash(_) => "the host dies before the reply",
        }
    }
}

/// One request of the host's, to an API server or a driver.
#[derive(Clone, Debug)]
pub struct Request {
    pub sent: Timestamp,
    /// When it arrived.
    pub at: Timestamp,
    /// Differs for each start of the host.
    pub term: u64,
    /// What the watches had yet to tell the host when it sent this.
    pub(crate) backlogs: Vec<Backlog>,
    pub subject: Subject,
    pub verb: Verb,
    pub action: Action,
    pub reason: String,
    /// The true one, even if the reply was lost.
    pub outcome: Outcome,
    pub fault: Option<Fault>,
}

/// The changes that one watch has not delivered.
#[derive(Clone, Debug)]
pub(crate) struct Backlog {
    pub kind: Kind,
    /// When the oldest happened.
    pub since: Timestamp,
    /// The host has been told that the watch is broken.
    pub is_known: bool,
}

impl Request {
    /// Whether the host knew some watch to be broken when it sent this.
    pub fn while_stale(&self) -> bool {
        self.backlogs.iter().any(|backlog| backlog.is_known)
    }

    /// When it sent this, the host had been told of every change of this kind before that time.
    pub(crate) fn told_until(&self, kind: Kind) -> Timestamp {
        self.backlogs.iter().find(|it| it.kind == kind).map_or(self.sent, |it| it.since)
    }

    /// The same for a decision that must wait for a broken watch: what that hides is no excuse.
    pub(crate) fn excused_from(&self, kind: Kind) -> Timestamp {
        let is_broken = self.backlogs.iter().any(|it| it.kind == kind && it.is_known);
        if is_broken { self.sent } else { self.told_until(kind) }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.action.target().map(|target| target.kind)
    }

    /// Of the API object; for a driver call of the Machine, or else of the class.
    pub fn name(&self) -> &str {
        match &self.action {
            Action::Driver(call) => {
                self.machine().map_or(&call.class.name, |machine| &machine.name)
            }
            Action::ListPods { node } => node,
            action => action.target().map_or("", |target| &target.name),
        }
    }

    pub fn call(&self) -> Option<&driver::Call> {
        if let Action::Driver(call) = &self.action { Some(call) } else { None }
    }

    /// The Machine as the driver got it.
    pub fn machine(&self) -> Option<&driver::Machine> {
        use driver::Request::{Create, Delete, Initialize, SetTags, Status};
        match &self.call()?.request {
            Create { machine, .. }
            | Initialize(machine)
            | Status(machine)
            | SetTags(machine, _)
            | Delete(machine) => Some(machine),
            _ => None,
        }
    }

    /// Whether it is a driver call that names this VM, by ID or else by its Machine's name.
    pub(crate) fn is_about(&self, vm: &Vm) -> bool {
        self.machine().is_some_and(|machine| {
            machine
                .provider_id
                .as_ref()
                .map_or(machine.name == vm.machine_name, |id| *id == vm.provider_id)
        })
    }

    pub fn is_api_write(&self) -> bool {
        self.verb <= Verb::Evict
    }

    /// Whether it took effect after the host had given up on it.
    pub(crate) fn landed_late(&self) -> bool {
        matches!(self.fault, Some(Fault::LandLate(_)))
    }

    pub fn succeeded(&self) -> bool {
        !matches!(self.outcome, Outcome::Failed(_) | Outcome::Driver(Err(_)) | Outcome::Withheld)
    }
}

/// `None` for a driver call.
pub(crate) fn cluster_of(action: &Action) -> Option<Cluster> {
    match action {
        Action::Probe(cluster) => Some(*cluster),
        Action::ListPods { .. } | Action::ListSigningRequests => Some(Cluster::Target),
        Action::ListMachines => Some(Cluster::Control),
        action => action.target().map(|target| target.kind.cluster()),
    }
}

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.verb)?;
        if let Some(kind) = self.kind() {
            write!(out, " {kind:?}")?;
        }
        write!(out, " {}: {:.150}", self.name(), self.reason)?;
        match &self.outcome {
            Outcome::Failed(error) => write!(out, " -> {} {error}", error.status)?,
            Outcome::Driver(Err(error)) => write!(out, " -> {}: {}", error.code, error.message)?,
            Outcome::Driver(Ok(answer)) => write!(out, " -> {}", gist(answer))?,
            _ => {}
        }
        self.fault.as_ref().map_or(Ok(()), |fault| write!(out, " ({})", fault.name()))
    }
}

fn gist(answer: &Answer) -> String {
    let of_vm = |vm: &Option<driver::Vm>| {
        vm.as_ref().map_or("no VM".to_owned(), |vm| format!("{} {:?}", vm.provider_id, vm.state))
    };
    match answer {
        Answer::Validated(validation) => format!("{} errors", validation.errors.len()),
        Answer::Created { progress, vm, .. } => format!("{progress:?}, {}", of_vm(vm)),
        Answer::Initialized { progress, .. } => format!("{progress:?}"),
        Answer::Status(vm) => of_vm(vm),
        Answer::Surveyed(answers) => format!("{} answers", answers.len()),
        Answer::Notices { notices, .. } => format!("{} notices", notices.len()),
        Answer::Tagged(progress) => format!("{progress:?}"),
        Answer::Deleted { progress, .. } => format!("{progress:?}"),
        Answer::Listed(vms) => format!("{} VMs", vms.len()),
        Answer::VolumeIds(ids) => format!("{ids:?}"),
    }
}
