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
    /// What is wanted. Timeouts are Go durations such as `20m`, and override the flags.
    pub spec: MachineSpec,
    /// What the controller has found.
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

    /// Without the domain, as a kubelet that goes by its host name registers it.
    pub fn short_node_name(&self) -> Option<&str> {
        Some(self.node_name()?.split_once('.')?.0)
    }

    pub fn node_name(&self) -> Option<&str> {
        self.metadata.label(keys::NODE_LABEL).filter(|name| !name.is_empty())
    }
}

/// Timeouts are Go durations such as `20m`, and override the controller's flags.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    /// The MachineClass that its VM is made from.
    pub class: ClassReference,
    /// The cloud's name for the VM, set by the controller.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Labels, annotations and taints that are kept on the Node.
    pub node_template: NodeTemplate,
    /// How long its Node may take to join before it fails.
    pub creation_timeout: Option<String>,
    /// How long its Node may be unhealthy before it fails.
    pub health_timeout: Option<String>,
    /// How long a drain waits for pods and budgets before it is forced.
    pub drain_timeout: Option<String>,
    /// How long an in-place update may take.
    pub in_place_update_timeout: Option<String>,
    /// How long it is kept for inspection, once it is preserved.
    pub machine_preserve_timeout: Option<String>,
    /// Keeps it however long its Node is unhealthy.
    pub disable_health_timeout: Option<bool>,
    /// After this many refusals by a budget, 20 s apart, a pod is deleted.
    pub max_evict_retries: Option<i32>,
    /// The Node conditions that mean ill health, separated by commas.
    pub node_conditions: Option<String>,
    /// Fields of newer CRDs, kept so that a copy of a template is whole.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassReference {
    /// Unused.
    pub api_group: String,
    /// `MachineClass`.
    pub kind: String,
    /// The name of a class in the same namespace.
    pub name: String,
}

/// What a set makes its Machines from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineTemplate {
    /// The labels, annotations and finalizers of each Machine.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: TemplateMeta,
    /// The spec of each Machine. Timeouts are Go durations such as `20m`.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineSpec,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    /// Its phase.
    pub current_status: CurrentStatus,
    /// What was last done for it, or what it waits for.
    pub last_operation: LastOperation,
    /// A copy of the Node's conditions.
    pub conditions: Vec<NodeCondition>,
    /// The driver's step state.
    pub last_known_state: String,
    /// The VM's addresses, if the controller runs without a target cluster.
    pub addresses: Vec<Address>,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CurrentStatus {
    /// Where it is in its life, such as `Pending`, `Running` or `Unknown`. Empty at first.
    pub phase: Phase,
    /// When the phase last changed.
    #[serde(deserialize_with = "bounded_time")]
    pub last_update_time: Option<Timestamp>,
    /// Whether it waits for its Node to join.
    pub timeout_active: bool,
    /// Until when it is kept for inspection.
    #[serde(deserialize_with = "bounded_time")]
    pub preserve_expiry_time: Option<Timestamp>,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LastOperation {
    /// Such as `Create`, `HealthCheck` or `Delete`.
    #[serde(rename = "type")]
    pub kind: OperationType,
    /// `Processing`, `Successful` or `Failed`.
    pub state: OperationState,
    /// What has happened, or what is waited for and until when.
    pub description: String,
    /// The driver's code for a failure, such as `ResourceExhausted`.
    pub error_code: String,
    /// When it last changed.
    #[serde(deserialize_with = "bounded_time")]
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
