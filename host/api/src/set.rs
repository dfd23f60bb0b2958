//! A MachineSet: a number of Machines from one template.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{is_default, resource};
use crate::{ClassReference, LastOperation, MachineTemplate, Meta, Selector};

/// A number of Machines from one template.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSet {
    pub metadata: Meta,
    pub spec: MachineSetSpec,
    pub status: MachineSetStatus,
}
resource!(MachineSet);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetSpec {
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<Selector>,
    #[serde(skip_serializing_if = "is_default")]
    pub template: MachineTemplate,
    /// Unused: the template names the class.
    #[serde(skip_serializing_if = "is_default")]
    pub machine_class: ClassReference,
    /// Stored, with no effect on availability.
    #[serde(skip_serializing_if = "is_default")]
    pub min_ready_seconds: i32,
    /// How many failed Machines are preserved unasked.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_preserve_failed_machine_max: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub fully_labeled_replicas: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub ready_replicas: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub available_replicas: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub preserved_failed_replicas: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub auto_preserve_failed_machine_count: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    #[serde(rename = "machineSetCondition", skip_serializing_if = "is_default")]
    pub conditions: Vec<SetCondition>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_operation: LastOperation,
    #[serde(skip_serializing_if = "is_default")]
    pub failed_machines: Vec<FailedMachine>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_transition_time: Option<Timestamp>,
}

/// A Machine whose last operation failed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FailedMachine {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(rename = "providerID", skip_serializing_if = "is_default")]
    pub provider_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub last_operation: LastOperation,
    /// The name of its set.
    #[serde(skip_serializing_if = "is_default")]
    pub owner_ref: String,
}
