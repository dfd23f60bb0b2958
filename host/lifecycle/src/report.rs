//! What a decision tells people and metrics.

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
