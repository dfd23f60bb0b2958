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

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetSpec {
    pub replicas: i32,
    pub selector: Option<Selector>,
    pub template: MachineTemplate,
    /// Unused: the template names the class.
    pub machine_class: ClassReference,
    /// Stored, with no effect on availability.
    pub min_ready_seconds: i32,
    /// How many failed Machines are preserved unasked.
    pub auto_preserve_failed_machine_max: i32,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetStatus {
    pub replicas: i32,
    pub fully_labeled_replicas: i32,
    pub ready_replicas: i32,
    pub available_replicas: i32,
    pub preserved_failed_replicas: i32,
    pub auto_preserve_failed_machine_count: i32,
    pub observed_generation: i64,
    #[serde(rename = "machineSetCondition")]
    pub conditions: Vec<SetCondition>,
    pub last_operation: LastOperation,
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
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FailedMachine {
    pub name: String,
    #[serde(rename = "providerID")]
    pub provider_id: String,
    pub last_operation: LastOperation,
    /// The name of its set.
    pub owner_ref: String,
}
