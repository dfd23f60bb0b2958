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
    /// What is wanted.
    pub spec: MachineSetSpec,
    /// What the controller has found.
    pub status: MachineSetStatus,
}
resource!(MachineSet);

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetSpec {
    /// How many Machines there are to be.
    pub replicas: i32,
    /// Selects its Machines, and must match the template's labels.
    pub selector: Option<Selector>,
    /// What Machines are made from.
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
    /// All its Machines, also those that have failed or are being deleted.
    pub replicas: i32,
    /// Those that have all labels of the template.
    pub fully_labeled_replicas: i32,
    /// Those that are `Running`.
    pub ready_replicas: i32,
    /// Those that are `Running` or `Available`.
    pub available_replicas: i32,
    /// Those that have failed and are kept for inspection.
    pub preserved_failed_replicas: i32,
    /// Those that the set has preserved unasked.
    pub auto_preserve_failed_machine_count: i32,
    /// The generation that the controller has taken up.
    pub observed_generation: i64,
    /// Any freeze, and any refusal to create or delete a Machine.
    #[serde(rename = "machineSetCondition")]
    pub conditions: Vec<SetCondition>,
    /// Why replacements back off, if they do.
    pub last_operation: LastOperation,
    /// Those whose last operation has failed.
    pub failed_machines: Vec<FailedMachine>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetCondition {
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
    /// When the status last changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_transition_time: Option<Timestamp>,
}

/// A Machine whose last operation failed.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FailedMachine {
    /// The Machine's name.
    pub name: String,
    /// The cloud's name for its VM.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// What has failed.
    pub last_operation: LastOperation,
    /// The name of its set.
    pub owner_ref: String,
}
