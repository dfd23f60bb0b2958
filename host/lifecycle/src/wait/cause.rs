//! Everything that a planner can wait for.

use jiff::Timestamp;
use serde::Serialize;

use crate::Kind;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Wait {
    pub cause: Cause,
    /// When the waiting ends, even if the cause is still there.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    // The cloud.
    Launch,
    Initialization,
    NewVmInvisible,
    VmDeletion,
    /// A deletion found nothing, but a recent launch may still surface.
    LaunchInvisible,
    RateLimit,
    /// An error that is likely to pass.
    Retry(String),

    // Creation.
    ClassUnready(String),
    VmOfNode,
    EarlierLaunch,
    MachineRefused(String),
    NoNode,
    UnhealthyNode(Vec<String>),
    Taint(String),
    Joined,

    // Service and deletion.
    Recovery,
    InPlaceUpdate {
        machine: String,
    },
    Drain {
        node: String,
        cause: DrainCause,
    },

    // The gate.
    Deadline,
    StaleWatch(Kind),
    RepairTurn,
    UnseenNode,
    ReadyNode,
    Undrained,
    LiveClaims,

    /// As read back from a status, with its deadline.
    Stated(String),
}

/// Pods and budgets are named with their namespace.
#[derive(Clone, Debug, PartialEq)]
pub enum DrainCause {
    Budget { budget: String, pod: String },
    Eviction { pod: String },
    Exit { pod: String },
    Detachment { volume: String, pod: String },
    Reattachment { volume: String, pod: String },
}

impl Cause {
    pub fn until(self, time: Timestamp) -> Wait {
        Wait { cause: self, until: Some(time) }
    }
}

impl From<Cause> for Wait {
    fn from(cause: Cause) -> Self {
        Self { cause, until: None }
    }
}
