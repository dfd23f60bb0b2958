//! What a decision tells people and metrics.

use std::fmt;
use std::time::Duration;

use crate::Target;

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
    Ended(End),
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

/// A Machine, or a VM without one, has gone.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    pub machine: String,
    pub reason: EndReason,
    /// More about the reason, or nothing.
    pub detail: String,
    pub provider_id: String,
    pub node: String,
    pub age: Duration,
    /// Its name and version.
    pub driver: String,
}

impl End {
    /// The reason of the Event that tells of an unusual one.
    pub const EVENT: &str = "Ended";

    /// The Node that such an Event's message names.
    pub fn node_in(message: &str) -> Option<&str> {
        let (_, rest) = message.split_once(", Node ")?;
        rest.split([',', ' ']).next().map(|name| name.trim_end_matches('.'))
    }
}

impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let age = rootstock_api::duration::format(Duration::from_secs(self.age.as_secs()));
        write!(out, "It went because {}. Age {age}", self.reason.words())?;
        let facts = [("VM", &self.provider_id), ("Node", &self.node), ("driver", &self.driver)];
        for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            write!(out, ", {name} {value}")?;
        }
        if self.detail.is_empty() { Ok(()) } else { write!(out, ". Cause: {}", self.detail) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "kebab-case")]
pub enum EndReason {
    Rollout,
    ScaleDown,
    Autoscaler,
    PoolDeleted,
    Deleted,
    NodeDeleted,
    Unhealthy,
    NeverJoined,
    Request,
    Notice,
    Outage,
    Drift,
    Age,
    Orphan,
}

impl EndReason {
    #[rustfmt::skip]
    pub const ALL: [Self; 14] = [
        Self::Rollout, Self::ScaleDown, Self::Autoscaler, Self::PoolDeleted, Self::Deleted,
        Self::NodeDeleted, Self::Unhealthy, Self::NeverJoined, Self::Request, Self::Notice,
        Self::Outage, Self::Drift, Self::Age, Self::Orphan,
    ];

    pub fn is_usual(self) -> bool {
        matches!(self, Self::Rollout | Self::ScaleDown | Self::Autoscaler | Self::PoolDeleted)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Rollout => "a rollout replaced it",
            Self::ScaleDown => "its pool was scaled down",
            Self::Autoscaler => "the autoscaler removed it",
            Self::PoolDeleted => "its pool was deleted",
            Self::Deleted => "somebody deleted it",
            Self::NodeDeleted => "its Node was deleted",
            Self::Unhealthy => "it failed",
            Self::NeverJoined => "it never joined",
            Self::Request => "its replacement was requested",
            Self::Notice => "the cloud gave notice",
            Self::Outage => "it was silent in a wide outage",
            Self::Drift => "it differed from its class",
            Self::Age => "it reached its pool's maximum age",
            Self::Orphan => "no Machine claimed its VM",
        }
    }
}
