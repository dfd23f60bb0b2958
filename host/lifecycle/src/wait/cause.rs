//! Everything that a planner can wait for, each with the words that a status shows for it.

use derive_more::Display;
use jiff::Timestamp;
use rootstock_api::{keys, whole_seconds};
use serde::Serialize;

use crate::Kind;

#[derive(Clone, Debug, PartialEq, Serialize, Display)]
#[display("{cause}{}", until.map(|it| format!(", until {}", whole_seconds(it))).unwrap_or_default())]
pub struct Wait {
    pub cause: Cause,
    /// When the waiting ends, even if the cause is still there.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Display, serde_with::SerializeDisplay)]
pub enum Cause {
    // The cloud.
    #[display("waiting for the cloud to make the VM")]
    Launch,
    #[display("waiting for the VM to be initialized")]
    Initialization,
    #[display("waiting for the cloud to show the new VM")]
    NewVmInvisible,
    #[display("waiting for the cloud to delete the VM")]
    VmDeletion,
    #[display("VM not found, but a recent launch may not be visible yet: looking again")]
    LaunchInvisible,
    #[display("waiting for the cloud's rate limit")]
    RateLimit,
    /// An error that is likely to pass.
    #[display("retrying after {_0}")]
    Retry(String),

    // Creation.
    #[display("waiting for MachineClass {_0:?} to be validated and given its finalizer")]
    ClassUnready(String),
    #[display("looking for the VM of its Node")]
    VmOfNode,
    #[display("looking for a VM from an earlier launch")]
    EarlierLaunch,
    #[display("cannot change the Machine: {_0}")]
    MachineRefused(String),
    #[display("waiting for its Node to join")]
    NoNode,
    #[display("waiting for its Node to join: {_0}")]
    LateNode(JoinObstacle),
    #[display("waiting for its Node to be healthy ({})", _0.join(", "))]
    UnhealthyNode(Vec<String>),
    #[display("waiting for its Node to lose the taint {_0}")]
    Taint(String),
    #[display("its Node has joined")]
    Joined,

    // Service and deletion.
    #[display("Waiting for it to recover")]
    Recovery,
    #[display("Machine {machine} is undergoing an in-place update")]
    InPlaceUpdate { machine: String },
    #[display("Draining node {node}: {cause}")]
    Drain { node: String, cause: DrainCause },

    // The gate.
    #[display("{_0}")]
    Held(String),
    #[display("waiting for the hook {_0} to be removed")]
    Hook(String),
    #[display("waiting for the window to open")]
    WindowClosed,
    #[display("the window cannot be read, and so is closed")]
    WindowUnreadable,
    #[display("the deployment is paused")]
    Paused,
    #[display("waiting for a successor to join")]
    Successor,
    #[display("waiting for more of the pool to be available")]
    Availability,
    #[display("Much of its pool is silent, so its VM is kept until a new Node has joined")]
    WideOutage,
    #[display("its time is not up")]
    Deadline,
    #[display("the watch on {} is broken", _0.plural())]
    StaleWatch(Kind),
    #[display("Waiting for its turn: a pool replaces one Machine at a time")]
    RepairTurn,
    #[display(
        "the cloud finds no such VM, but its Node is Ready. Check that the class's keys and region \
         are those of the VM; the label force-deletion=true lets the Machine go without it"
    )]
    LivingNode,
    #[display("Machine {_0} has the same VM, so this one leaves it alone")]
    OtherClaimant(String),
    #[display(
        "the Ready Node {_0} has no Machine and may be on this VM, so the VM is kept. \
         If it is, label the Node {}=MACHINE; if not, delete this Machine with the label \
         force-deletion=true",
        keys::MACHINE_NAME
    )]
    UnpairedNode(String),
    #[display("Waiting for the watch on Nodes to recover, since it may have one by now")]
    UnseenNode,
    #[display("rootstock launched it for another cluster")]
    OtherCluster,
    #[display("its Node {_0} has never been a Machine's")]
    JoinedByHand(String),
    #[display("the Ready Node {_0} has no Machine and may be on it")]
    StrayNode(String),
    #[display("its Node is Ready")]
    ReadyNode,
    #[display("its Node is not drained")]
    Undrained,
    #[display("rootstock needs this Node to run on, until another Machine of its own pool runs")]
    HostAwaitsSuccessor,
    #[display(
        "rootstock needs this Node to run on, as no other Node can take it. Add one, or move rootstock"
    )]
    HostAwaitsNode,
    #[display("the cache alone must not condemn a VM")]
    LiveClaims,

    /// As read back from a status, with its deadline.
    Stated(String),
}

/// What is known of a Node that is late. All but the last are about a CertificateSigningRequest.
#[derive(Clone, Debug, PartialEq, Display)]
pub enum JoinObstacle {
    #[display(
        "no certificate was asked for with its bootstrap token. Check the user data, and that the \
         VM reaches the API server"
    )]
    NotAsked,
    #[display("its CertificateSigningRequest {_0} is not approved")]
    NotApproved(String),
    #[display("its CertificateSigningRequest {_0} is approved, but nothing signs it")]
    NotSigned(String),
    #[display("its CertificateSigningRequest {_0} was refused")]
    Refused(String),
    #[display("its kubelet has the certificate {_0}, but no Node pairs with it")]
    NotRegistered(String),
    #[display(
        "the Node {_0} has come, but pairs with no Machine. Give the kubelet its provider ID, or \
         label the Node {}=MACHINE",
        keys::MACHINE_NAME
    )]
    Unpaired(String),
}

/// Pods and budgets are named with their namespace.
#[derive(Clone, Debug, PartialEq, Display)]
pub enum DrainCause {
    #[display("waiting for pod disruption budget {budget} to allow the eviction of pod {pod}")]
    Budget { budget: String, pod: String },
    #[display("retrying the eviction of pod {pod}")]
    Eviction { pod: String },
    #[display("waiting for pod {pod} to end")]
    Exit { pod: String },
    #[display("waiting for volume {volume} of pod {pod} to detach")]
    Detachment { volume: String, pod: String },
    #[display("waiting for volume {volume} of pod {pod} to attach elsewhere")]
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
