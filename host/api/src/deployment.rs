//! A MachineDeployment: a pool of Machines that rolls from one template to the next.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{is_default, resource};
use crate::word::word_enum;
use crate::{FailedMachine, IntOrString, MachineTemplate, Meta, Selector};

/// A pool of Machines that rolls from one template to the next.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineDeployment {
    pub metadata: Meta,
    /// What is wanted.
    pub spec: MachineDeploymentSpec,
    /// What the controller has found.
    pub status: MachineDeploymentStatus,
}
resource!(MachineDeployment);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineDeploymentSpec {
    /// How many Machines there are to be.
    #[serde(default)]
    pub replicas: i32,
    /// Selects its sets and Machines, and must match the template's labels.
    pub selector: Option<Selector>,
    /// What Machines are made from. A new class, label or annotation begins a rollout.
    pub template: MachineTemplate,
    /// How a rollout goes. Unset rolls one Machine at a time, the new one first.
    #[serde(default)]
    pub strategy: Strategy,
    /// Copied to the current set, with no effect on availability.
    #[serde(default)]
    pub min_ready_seconds: i32,
    /// How many empty old sets are kept. Unset keeps all.
    pub revision_history_limit: Option<i32>,
    /// Stops rollouts, and replacements for age and drift. Scaling and repairs go on.
    #[serde(default)]
    pub paused: bool,
    /// Asks for the template of an earlier revision. The controller removes it.
    pub rollback_to: Option<Rollback>,
    /// How long a rollout may make no progress before its status says so. Unset is for ever.
    pub progress_deadline_seconds: Option<i32>,
    /// How many failed Machines of a set are preserved unasked.
    #[serde(default)]
    pub auto_preserve_failed_machine_max: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    /// `RollingUpdate`, `InPlaceUpdate` or `Recreate`.
    #[serde(rename = "type")]
    pub kind: StrategyType,
    /// The bounds of a rolling update, which also hold for replacements.
    pub rolling_update: Option<RollingUpdate>,
    /// The bounds of an update that keeps the VMs.
    pub in_place_update: Option<InPlaceUpdate>,
}

word_enum! {
    StrategyType { Recreate, RollingUpdate, InPlaceUpdate }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    /// How many Machines there may be beyond `replicas`: a count, or a percentage rounded up.
    pub max_surge: Option<IntOrString>,
    /// How many of `replicas` may be unavailable: a count, or a percentage rounded down.
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InPlaceUpdate {
    /// How many Machines there may be beyond `replicas`: a count, or a percentage rounded up.
    pub max_surge: Option<IntOrString>,
    /// How many of `replicas` may be unavailable: a count, or a percentage rounded down.
    pub max_unavailable: Option<IntOrString>,
    /// Who selects the Nodes: `Auto` for the controller, `Manual` for you.
    pub orchestration_type: Orchestration,
}

word_enum! {
    Orchestration { Auto, Manual }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollback {
    /// 0 means the one before the current.
    pub revision: i64,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineDeploymentStatus {
    /// The generation that the controller has taken up.
    pub observed_generation: i64,
    /// All its Machines, also those that have failed or are being deleted.
    pub replicas: i32,
    /// Those that have the present template.
    pub updated_replicas: i32,
    /// Those that are `Running`.
    pub ready_replicas: i32,
    /// Those that are `Running` or `Available`.
    pub available_replicas: i32,
    /// How many its sets want beyond those that are available.
    pub unavailable_replicas: i32,
    /// Those that have failed and are kept for inspection.
    pub preserved_failed_replicas: i32,
    /// Its availability and progress, and any hold, replacement, drift, outage or freeze.
    pub conditions: Vec<DeploymentCondition>,
    /// How often the name for a new set was taken.
    pub collision_count: Option<i32>,
    /// Those whose last operation has failed.
    pub failed_machines: Vec<FailedMachine>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentCondition {
    /// What it is about.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why, in one word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// When it was last written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_update_time: Option<Timestamp>,
    /// When the status last changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_transition_time: Option<Timestamp>,
}
