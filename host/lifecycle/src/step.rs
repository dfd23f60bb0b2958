//! One request of a plan, with the purpose that comes back beside its outcome.

use jiff::Timestamp;

use crate::gate::Cut;
use crate::{Action, Cluster, Outcome, Target};

#[derive(Clone, Debug)]
pub struct Step {
    pub purpose: Purpose,
    pub action: Action,
    /// For people: logs, dry runs and simulation traces.
    pub reason: String,
}

impl Step {
    /// The object that it changes.
    pub fn written(&self) -> Option<&Target> {
        self.action.target().filter(|_| !self.action.only_reads())
    }
}

#[derive(Debug)]
pub struct Finished {
    pub step: Step,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    /// Brings an object in line. The cache shows whether it did.
    Upkeep,
    /// Writes the subject's own status.
    Status,

    // Machines.
    NodeTemplate,
    Token(TokenStep),
    /// Looks a VM up by name.
    FindVm,
    /// Asks about a VM by its provider ID.
    Witness,
    /// With the provider ID stored, it only carries a launch on.
    Launch {
        may_make_vm: bool,
    },
    Initialize,
    ListSigningRequests,
    /// With the record that the Machine is to have afterwards.
    SetTags {
        record: String,
    },
    Drain {
        node: String,
        step: DrainStep,
    },
    EndVm {
        asked_at: Timestamp,
    },

    // Classes, the sweep and the API servers.
    Validate {
        epoch: u64,
    },
    /// With the hash of the `providerSpec` that the VMs are compared with.
    Survey {
        spec: String,
    },
    ListNotices {
        scope: String,
    },
    ListVms {
        class: String,
        asked_at: Timestamp,
    },
    ListMachines {
        asked_at: Timestamp,
    },
    EndOrphan {
        provider_id: String,
    },
    Probe(Cluster),

    // Sets and deployments.
    /// Reads an object that the cache may show wrongly.
    Reread,
    CreateMachine,
    CreateSet,
    Cut(Cut),
    /// Orders or cancels a Machine's successor, or deletes it for one.
    Replace,
    /// Locked to this version of the set.
    Resize {
        version: String,
    },
    VoidResize,
    /// Once it has succeeded, the step's reason becomes the message of an Event.
    Announced {
        warning: bool,
        reason: &'static str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenStep {
    Read,
    Create,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DrainStep {
    Cordon,
    ListPods,
    /// Also the deletion of a pod that keeps its grace period.
    Evict,
    /// Deletes a pod or a VolumeAttachment.
    Force,
    ReadClaim,
    ReadVolume,
    /// Asks the driver for the IDs of the volumes with these specs.
    IdentifyVolumes(Vec<String>),
}
