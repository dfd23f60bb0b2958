//! What goes into a decision and what comes out.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::action::{Action, Target};
use crate::cache::Cache;
use crate::settings::Settings;

/// What a decision is about. One subject has one plan in flight at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Deployment(String),
    Set(String),
    Machine(String),
    Class(String),
    Secret(String),
    /// A Node that may have no Machine.
    Node(String),
    Sweep,
    ApiServers,
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deployment(name) => write!(formatter, "MachineDeployment/{name}"),
            Self::Set(name) => write!(formatter, "MachineSet/{name}"),
            Self::Machine(name) => write!(formatter, "Machine/{name}"),
            Self::Class(name) => write!(formatter, "MachineClass/{name}"),
            Self::Secret(name) => write!(formatter, "Secret/{name}"),
            Self::Node(name) => write!(formatter, "Node/{name}"),
            Self::Sweep => formatter.write_str("orphan sweep"),
            Self::ApiServers => formatter.write_str("API server check"),
        }
    }
}

/// The facts that every decision reads.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub cache: &'a Cache,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// When this process, as the leader, had first listed everything.
    pub took_over: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// For people: logs, dry runs and simulation traces.
    pub reason: String,
}

/// The steps run side by side. When all have ended, the subject is planned again, with their
/// outcomes and with a cache that shows what they wrote.
#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// With no steps: when to plan again if nothing happens first.
    pub wake: Option<Timestamp>,
    /// Others that should be planned again.
    pub nudges: Vec<Subject>,
    pub reports: Vec<Report>,
}

impl Plan {
    pub fn act(&mut self, action: Action, reason: impl Into<String>) {
        self.steps.push(Step { action, reason: reason.into() });
    }

    /// Keeps the earliest of the times given.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn note(&mut self, about: Target, reason: &'static str, message: impl Into<String>) {
        let event = Event { about, warning: false, reason, message: message.into() };
        self.reports.push(Report::Event(event));
    }

    pub fn warn(&mut self, about: Target, reason: &'static str, message: impl Into<String>) {
        let event = Event { about, warning: true, reason, message: message.into() };
        self.reports.push(Report::Event(event));
    }
}

/// Something for people or metrics, on which no decision waits.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Event(Event),
    /// How long a stage of a Machine's life took.
    Took {
        stage: Stage,
        place: Place,
        duration: Duration,
    },
    FailedToJoin(Place),
    /// A set deleted a Machine that had failed its health check.
    StaleMachineDeleted,
}

/// A Kubernetes Event in the control cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub about: Target,
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Create,
    Initialize,
    Join,
    Drain,
    Delete,
    /// From a Machine's first sign of death until a successor in its pool runs.
    Replace,
}

/// Where a Machine belongs, for metric labels. What is unknown is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub deployment: String,
    pub instance_type: String,
    pub zone: String,
}
