//! What the host asked for and what came of it, and a trace for people.

use std::fmt;

use jiff::Timestamp;
use rootstock_lifecycle::driver::{self, Answer};
use rootstock_lifecycle::{Action, Cluster, Kind, Outcome, Part, Report, Subject};

use crate::World;
use crate::world::START;

#[derive(Default)]
pub(crate) struct Journal {
    /// In the order in which they arrived.
    pub requests: Vec<Request>,
    pub reports: Vec<(Timestamp, Report)>,
    /// With the number of requests that came before each.
    notes: Vec<(usize, Timestamp, String)>,
    pub requests_forgotten: usize,
    pub reports_forgotten: usize,
}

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
    Probe,
    // Driver calls.
    Validate,
    CreateVm,
    InitializeVm,
    VmStatus,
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
            Action::Probe(_) => Self::Probe,
            Action::Driver(call) => match call.request {
                driver::Request::Validate => Self::Validate,
                driver::Request::Create { .. } => Self::CreateVm,
                driver::Request::Initialize(_) => Self::InitializeVm,
                driver::Request::Status(_) => Self::VmStatus,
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

/// One request of the host's, to an API server or a driver.
#[derive(Clone, Debug)]
pub struct Request {
    pub sent: Timestamp,
    /// When it arrived.
    pub at: Timestamp,
    /// Differs for each start of the host.
    pub term: u64,
    /// Sent while the host knew a watch to be broken.
    pub while_stale: bool,
    pub subject: Subject,
    pub verb: Verb,
    pub action: Action,
    pub reason: String,
    /// The true one, even if the reply was lost.
    pub outcome: Outcome,
    pub fault: Option<&'static str>,
}

impl Request {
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
        use driver::Request::{Create, Delete, Initialize, Status};
        match &self.call()?.request {
            Create { machine, .. } | Initialize(machine) | Status(machine) | Delete(machine) => {
                Some(machine)
            }
            _ => None,
        }
    }

    pub fn is_api_write(&self) -> bool {
        self.verb <= Verb::Evict
    }

    pub fn succeeded(&self) -> bool {
        !matches!(self.outcome, Outcome::Failed(_) | Outcome::Driver(Err(_)) | Outcome::Withheld)
    }
}

/// `None` for a driver call.
pub(crate) fn cluster_of(action: &Action) -> Option<Cluster> {
    match action {
        Action::Probe(cluster) => Some(*cluster),
        Action::ListPods { .. } => Some(Cluster::Target),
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
        self.fault.map_or(Ok(()), |fault| write!(out, " ({fault})"))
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
        Answer::Deleted { progress, .. } => format!("{progress:?}"),
        Answer::Listed(vms) => format!("{} VMs", vms.len()),
        Answer::VolumeIds(ids) => format!("{ids:?}"),
    }
}

impl World {
    /// Adds a line to the trace.
    pub fn note(&mut self, text: impl Into<String>) {
        self.journal.notes.push((self.journal.requests.len(), self.now(), text.into()));
    }

    /// The last `lines` things that happened and that `keep` accepts. Repeats are merged, and the
    /// host's probes left out.
    pub fn trace(&self, lines: usize, keep: impl Fn(&str) -> bool) -> String {
        let notes = self
            .journal
            .notes
            .iter()
            .map(|(after, at, text)| (2 * after, *at, format!("* {text}")));
        let requests = self
            .journal
            .requests
            .iter()
            .enumerate()
            .filter(|(_, request)| request.verb != Verb::Probe);
        let requests =
            requests.map(|(index, request)| (2 * index + 1, request.at, format!("  {request}")));
        let mut entries: Vec<_> = notes.chain(requests).filter(|(_, _, text)| keep(text)).collect();
        entries.sort_by_key(|(order, ..)| *order);
        let merged: Vec<String> = (entries.chunk_by(|a, b| a.2 == b.2))
            .map(|run| match run {
                [(_, first, text), .., (_, last, _)] => {
                    format!("{} {text} (x{} until {})", clock(*first), run.len(), clock(*last))
                }
                _ => format!("{} {}", clock(run[0].1), run[0].2),
            })
            .collect();
        format!(
            "{}\n{} now",
            merged[merged.len().saturating_sub(lines)..].join("\n"),
            clock(self.now())
        )
    }
}

pub(crate) fn clock(time: Timestamp) -> String {
    let millis = time.duration_since(START).as_millis();
    format!(
        "{}:{:02}:{:02}.{:03}",
        millis / 3_600_000,
        millis / 60_000 % 60,
        millis / 1000 % 60,
        millis % 1000
    )
}
