//! Turns waits into status text and back. Upstream's phrases stand here, and nowhere else.

use rootstock_api::duration;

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

    fn words(self) -> &'static str {
        match self {
            Self::Lookup => "Looking for its VM",
            Self::Drain => "Draining its Node",
            Self::Attachments | Self::Vm => "Deleting its VM",
            Self::Node | Self::Finalizer => "Its VM is gone",
        }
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
    Wait { cause: Cause::Stated(plain(&description)), until }
}

pub fn creating(wait: &Wait) -> String {
    format!("Creating machine on cloud provider: {wait}")
}

pub fn deleting(wait: &Wait) -> String {
    match &wait.cause {
        Cause::Retry(error) => deletion_failed(error),
        Cause::UnseenNode => format!("{}.", wait.cause),
        Cause::Drain { .. } | Cause::LaunchInvisible | Cause::Held(_) => format!("{wait}."),
        Cause::Hook(_) | Cause::HostAwaitsSuccessor | Cause::HostAwaitsNode => {
            format!("Deleting the Machine: {wait}.")
        }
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

/// Upstream's phrases, and what people are shown in their place.
const PLAINER: [(&str, &str); 14] = [
    ("Creating machine on cloud provider", "Being created"),
    ("Deleting machine from cloud provider", "Deleting its VM"),
    ("Cloud provider message - ", "The launch failed: "),
    ("Provider error: ", "Its initialization failed: "),
    (". Initialize VM Instance", ""),
    ("Drain failed due to - ", "The drain failed: "),
    ("VM deletion failed due to - ", "The deletion of its VM failed: "),
    ("Will retry in next sync.", "It is tried again."),
    ("However, will re-try in the next resync.", "It is tried again."),
    (" - changing MachinePhase to Unknown", ""),
    (" Updating machine phase to Failed.", ""),
    ("health checks failing since last", "has been unhealthy for"),
    ("Node object went missing", "Its Node is missing"),
    ("VM using old node obj", "Another VM's Node has the name that its Node needs"),
];

/// A stored description, for people.
pub fn plain(description: &str) -> String {
    let step = DeletionStep::read(description);
    let text = description.replace(DELETION_PHRASES[step as usize].1, "");
    if text.is_empty() && !description.is_empty() {
        return step.words().to_owned();
    }
    let text = PLAINER.iter().fold(text, |text, (phrase, plainer)| text.replace(phrase, plainer));
    let text = without_wrong_units(&without_code_frame(text.trim_end()));
    match text.strip_prefix("Draining node ").and_then(|_| text.rsplit_once(", until ")) {
        Some((wait, time)) => format!("{wait}. It is forced at {}", time.trim_end_matches('.')),
        None => text,
    }
}

fn without_code_frame(text: &str) -> String {
    let unframed = || {
        let (before, rest) = text.split_once("machine codes error: code = [")?;
        let (code, rest) = rest.split_once("] message = [")?;
        let (message, after) = rest.rsplit_once(']').unwrap_or((rest, ""));
        Some(format!("{before}{} ({code}){after}", without_code_frame(message)))
    };
    unframed().unwrap_or_else(|| text.to_owned())
}

/// As in `30s minutes`.
fn without_wrong_units(text: &str) -> String {
    let ends_in_duration = |text: &&str| {
        text.rsplit(' ').next().is_some_and(|word| word != "0" && duration::parse(word).is_ok())
    };
    let parts = text.split_inclusive(" minutes");
    parts.map(|it| it.strip_suffix(" minutes").filter(ends_in_duration).unwrap_or(it)).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::{Code, Error};
    use crate::wait::DrainCause;

    #[test]
    fn people_are_spared_upstreams_phrases() {
        let error = Error::new(Code::ResourceExhausted, "none in [a, b]").to_string();
        let cause = DrainCause::Exit { pod: "a/b".to_owned() };
        let drain = Cause::Drain { node: "n".to_owned(), cause }.until(jiff::Timestamp::UNIX_EPOCH);
        let cases = [
            (
                format!(
                    "Machine m failed to join the cluster in 30s minutes. {}",
                    launch_failed(&error)
                ),
                "Machine m failed to join the cluster in 30s. The launch failed: none in [a, b] (ResourceExhausted)",
            ),
            (
                DeletionStep::Vm.after(&deletion_failed(&error)),
                "The deletion of its VM failed: none in [a, b] (ResourceExhausted). It is tried again.",
            ),
            (
                DeletionStep::Drain.after(&deleting(&drain)),
                "Draining node n: waiting for pod a/b to end. It is forced at 1970-01-01T00:00:00Z",
            ),
            (DeletionStep::Drain.after(""), "Draining its Node"),
            (unhealthy("m", None, None), "Its Node is missing. Machine m is unhealthy"),
            ("try again in 5 minutes".to_owned(), "try again in 5 minutes"),
        ];
        for (stored, shown) in cases {
            assert_eq!(plain(&stored), shown);
        }
    }
}
