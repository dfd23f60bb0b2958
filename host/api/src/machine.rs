//! A Machine: one VM and the Node on it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::meta::{bounded_time, is_default, resource};
use crate::word::word_enum;
use crate::{Address, Meta, NodeCondition, NodeTemplate, TemplateMeta, keys};

/// One VM and the Node on it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub metadata: Meta,
    pub spec: MachineSpec,
    pub status: MachineStatus,
}
resource!(Machine);

impl Machine {
    pub fn phase(&self) -> &Phase {
        &self.status.current_status.phase
    }

    pub fn provider_id(&self) -> Option<&str> {
        Some(self.spec.provider_id.as_str()).filter(|id| !id.is_empty())
    }

    pub fn node_name(&self) -> Option<&str> {
        self.metadata.label(keys::NODE_LABEL).filter(|name| !name.is_empty())
    }
}

/// Timeouts are Go durations such as `20m`, and override the controller's flags.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    #[serde(skip_serializing_if = "is_default")]
    pub class: ClassReference,
    /// The cloud's name for the VM, set by the controller.
    #[serde(rename = "providerID", skip_serializing_if = "is_default")]
    pub provider_id: String,
    /// Labels, annotations and taints that are kept on the Node.
    #[serde(skip_serializing_if = "is_default")]
    pub node_template: NodeTemplate,
    #[serde(skip_serializing_if = "is_default")]
    pub creation_timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub health_timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub drain_timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub in_place_update_timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub machine_preserve_timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub disable_health_timeout: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_evict_retries: Option<i32>,
    /// The Node conditions that mean ill health, separated by commas.
    #[serde(skip_serializing_if = "is_default")]
    pub node_conditions: Option<String>,
    /// Fields of newer CRDs, kept so that a copy of a template is whole.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassReference {
    #[serde(skip_serializing_if = "is_default")]
    pub api_group: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

/// What a set makes its Machines from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineTemplate {
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: TemplateMeta,
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub current_status: CurrentStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub last_operation: LastOperation,
    /// A copy of the Node's conditions.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<NodeCondition>,
    /// The driver's step state.
    #[serde(skip_serializing_if = "is_default")]
    pub last_known_state: String,
    #[serde(skip_serializing_if = "is_default")]
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CurrentStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// When the phase last changed.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "bounded_time")]
    pub last_update_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_active: bool,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "bounded_time")]
    pub preserve_expiry_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LastOperation {
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: OperationType,
    #[serde(skip_serializing_if = "is_default")]
    pub state: OperationState,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub error_code: String,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "bounded_time")]
    pub last_update_time: Option<Timestamp>,
}

word_enum! {
    /// Unset while the VM is being made.
    Phase {
        CrashLoopBackOff, Pending, Available, Running, Unknown, Failed, Terminating,
        InPlaceUpdating, InPlaceUpdateSuccessful, InPlaceUpdateFailed,
    }
}

word_enum! {
    OperationType { Create, Update, HealthCheck, Delete, InPlaceUpdate, DrainNode }
}

word_enum! {
    OperationState { Processing, Successful, Failed }
}
