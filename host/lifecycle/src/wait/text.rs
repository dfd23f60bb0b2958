//! Turns waits into status text and back. Upstream's phrases stand here, and nowhere else.

use std::fmt;

use rootstock_api::whole_seconds;
use serde::{Serialize, Serializer};

use super::cause::{Cause, DrainCause, Wait};

/// Upstream finds its place in a deletion by these words in the description, so each description
/// ends with those of the step still to do, and holds no others.
const DELETION_PHRASES: [(DeletionStep, &str); 6] = [
    (DeletionStep::Lookup, "Set machine status to termination. Now, getting VM Status"),
    (DeletionStep::Drain, "Initiate node drain"),
    (DeletionStep::Attachments, "Delete Volume Attachments"),
    (DeletionStep::Vm, "Initiate VM deletion"),
    (DeletionStep::Node, "Initiate node object deletion"),
    (DeletionStep::Finalizer, "Initiate machine object finalizer removal"),
];

/// The step of a deletion that is still to do.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum DeletionStep {
    Lookup,
    Drain,
    Attachments,
    Vm,
    Node,
    Finalizer,
}

impl DeletionStep {
    pub fn after(self, text: &str) -> String {
        let harmless =
            |text: String, (_, phrase): &(Self, &str)| text.replace(phrase, &phrase.to_lowercase());
        let text = DELETION_PHRASES.iter().fold(text.to_owned(), harmless);
        format!("{text} {}", DELETION_PHRASES[self as usize].1).trim_start().to_owned()
    }

    pub fn read(description: &str) -> Self {
        let found = DELETION_PHRASES.iter().find(|(_, phrase)| description.contains(phrase));
        found.map_or(Self::Lookup, |(step, _)| *step)
    }
}

/// Whoever wrote the description, a deadline stands in it as `until <RFC 3339 time>`.
pub fn read(description: String) -> Wait {
    let until = description.split("until ").skip(1).find_map(|rest| {
        rest.split_whitespace().next()?.trim_end_matches(['.', ',', ';', ')']).parse().ok()
    });
    Wait { cause: Cause::Stated(description), until }
}

pub fn creating(wait: &Wait) -> String {
    format!("Creating machine on cloud provider: {wait}")
}

pub fn deleting(wait: &Wait) -> String {
    match &wait.cause {
        Cause::Retry(error) => deletion_failed(error),
        Cause::UnseenNode => format!("{}.", wait.cause),
        Cause::Drain { .. } | Cause::LaunchInvisible => format!("{wait}."),
        _ => format!("Deleting machine from cloud provider: {wait}."),
    }
}

/// `ailments` is `None` if the Node is missing.
pub fn unhealthy(machine: &str, ailments: Option<Vec<String>>, wait: Option<Wait>) -> String {
    let unhealthy = format!("Machine {machine} is unhealthy - changing MachinePhase to Unknown");
    let wait = wait.map(|wait| format!(". {wait}")).unwrap_or_default();
    match ailments {
        Some(ailments) => format!("{unhealthy}. Node conditions: {}{wait}", ailments.join(", ")),
        None => format!("Node object went missing. {unhealthy}{wait}"),
    }
}

pub fn launch_failed(error: &str) -> String {
    format!("Cloud provider message - {error}")
}

pub fn initialization_failed(error: &str) -> String {
    format!("Provider error: {error}. Initialize VM Instance")
}

pub fn drain_failed(cause: &str) -> String {
    format!("Drain failed due to - {cause}. Will retry in next sync.")
}

pub fn deletion_failed(cause: &str) -> String {
    format!("VM deletion failed due to - {cause}. However, will re-try in the next resync.")
}

impl fmt::Display for Wait {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(out)?;
        self.until.map_or(Ok(()), |until| write!(out, ", until {}", whole_seconds(until)))
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Launch => "waiting for the cloud to make the VM",
            Self::Initialization => "waiting for the VM to be initialized",
            Self::NewVmInvisible => "waiting for the cloud to show the new VM",
            Self::VmDeletion => "waiting for the cloud to delete the VM",
            Self::LaunchInvisible => {
                "VM not found, but a recent launch may not be visible yet: looking again"
            }
            Self::RateLimit => "waiting for the cloud's rate limit",
            Self::Retry(error) => return write!(out, "retrying after {error}"),
            Self::ClassUnready(class) => {
                return write!(
                    out,
                    "waiting for MachineClass {class:?} to be validated and given its finalizer"
                );
            }
            Self::VmOfNode => "looking for the VM of its Node",
            Self::EarlierLaunch => "looking for a VM from an earlier launch",
            Self::MachineRefused(error) => {
                return write!(out, "cannot change the Machine: {error}");
            }
            Self::NoNode => "waiting for its Node to join",
            Self::UnhealthyNode(ailments) => {
                return write!(out, "waiting for its Node to be healthy ({})", ailments.join(", "));
            }
            Self::Taint(key) => return write!(out, "waiting for its Node to lose the taint {key}"),
            Self::Joined => "its Node has joined",
            Self::Recovery => "Waiting for it to recover",
            Self::InPlaceUpdate { machine } => {
                return write!(out, "Machine {machine} is undergoing an in-place update");
            }
            Self::Drain { node, cause } => return write!(out, "Draining node {node}: {cause}"),
            Self::Deadline => "its time is not up",
            Self::StaleWatch(kind) => {
                return write!(out, "the watch on {} is broken", kind.plural());
            }
            Self::RepairTurn => "Waiting for its turn: a pool replaces one Machine at a time",
            Self::UnseenNode => {
                "Waiting for the watch on Nodes to recover, since it may have one by now"
            }
            Self::ReadyNode => "its Node is Ready",
            Self::Stated(text) => text,
            Self::Undrained => "its Node is not drained",
            Self::LiveClaims => "the cache alone must not condemn a VM",
        })
    }
}

impl fmt::Display for DrainCause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Budget { budget, pod } => {
                write!(
                    out,
                    "waiting for pod disruption budget {budget} to allow the eviction of pod {pod}"
                )
            }
            Self::Eviction { pod } => write!(out, "retrying the eviction of pod {pod}"),
            Self::Exit { pod } => write!(out, "waiting for pod {pod} to end"),
            Self::Detachment { volume, pod } => {
                write!(out, "waiting for volume {volume} of pod {pod} to detach")
            }
            Self::Reattachment { volume, pod } => {
                write!(out, "waiting for volume {volume} of pod {pod} to attach elsewhere")
            }
        }
    }
}
