//! Turns waits into status text and back. Upstream's phrases stand here, and nowhere else.

use super::cause::{Cause, Wait};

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
