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
    pub spec: MachineDeploymentSpec,
    pub status: MachineDeploymentStatus,
}
resource!(MachineDeployment);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineDeploymentSpec {
    #[serde(default)]
    pub replicas: i32,
    pub selector: Option<Selector>,
    pub template: MachineTemplate,
    #[serde(default)]
    pub strategy: Strategy,
    /// Copied to the current set, with no effect on availability.
    #[serde(default)]
    pub min_ready_seconds: i32,
    /// How many empty old sets are kept. Unset keeps all.
    pub revision_history_limit: Option<i32>,
    #[serde(default)]
    pub paused: bool,
    pub rollback_to: Option<Rollback>,
    pub progress_deadline_seconds: Option<i32>,
    /// How many failed Machines of a set are preserved unasked.
    #[serde(default)]
    pub auto_preserve_failed_machine_max: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    #[serde(rename = "type")]
    pub kind: StrategyType,
    pub rolling_update: Option<RollingUpdate>,
    pub in_place_update: Option<InPlaceUpdate>,
}

word_enum! {
    StrategyType { Recreate, RollingUpdate, InPlaceUpdate }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    pub max_surge: Option<IntOrString>,
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InPlaceUpdate {
    pub max_surge: Option<IntOrString>,
    pub max_unavailable: Option<IntOrString>,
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
    pub observed_generation: i64,
    pub replicas: i32,
    pub updated_replicas: i32,
    pub ready_replicas: i32,
    pub available_replicas: i32,
    pub unavailable_replicas: i32,
    pub preserved_failed_replicas: i32,
    pub conditions: Vec<DeploymentCondition>,
    pub collision_count: Option<i32>,
    pub failed_machines: Vec<FailedMachine>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_update_time: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_transition_time: Option<Timestamp>,
}
