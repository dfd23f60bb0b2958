//! A Node, without the bulky parts that the host never reads, and a Machine's template for one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{bounded_time, is_default, resource};
use crate::{IntOrString, Meta, TemplateMeta};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub metadata: Meta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}
resource!(Node);

impl Node {
    pub fn condition(&self, kind: &str) -> Option<&NodeCondition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn readiness_changed_at(&self) -> Option<Timestamp> {
        self.condition("Ready")?.last_transition_time
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == "True")
    }

    /// Its kubelet has stopped reporting.
    pub fn is_silent(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == "Unknown")
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == key)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSpec {
    #[serde(rename = "providerID")]
    pub provider_id: String,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub conditions: Vec<NodeCondition>,
    pub capacity: BTreeMap<String, IntOrString>,
    pub volumes_attached: Vec<AttachedVolume>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AttachedVolume {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// What a toleration names.
    pub key: String,
    /// What a toleration may ask for besides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
    /// When it was put on the Node.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "bounded_time")]
    pub time_added: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeCondition {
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
    /// When the kubelet had last reported, at the time of this copy.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "bounded_time")]
    pub last_heartbeat_time: Option<Timestamp>,
    /// When the status last changed.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "bounded_time")]
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// Such as `InternalIP` or `Hostname`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The address or name.
    pub address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTemplate {
    /// Labels and annotations that are kept on the Node.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: TemplateMeta,
    /// A Node's spec, of which only the taints are applied.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: NodeTemplateSpec,
}

/// A Node's spec, of which only the taints are applied.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTemplateSpec {
    /// Kept on the Node. Those of others are left.
    pub taints: Vec<Taint>,
    /// Not applied.
    pub unschedulable: bool,
    /// Not applied.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Not applied.
    #[serde(rename = "externalID")]
    pub external_id: String,
    /// Not applied.
    #[serde(rename = "podCIDR")]
    pub pod_cidr: String,
    /// Not applied.
    #[serde(rename = "podCIDRs")]
    pub pod_cidrs: Vec<String>,
    /// Not applied.
    pub config_source: Option<ConfigSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigSource {
    /// Not applied.
    #[serde(skip_serializing_if = "is_default")]
    pub config_map: Option<ConfigMapSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigMapSource {
    /// Not applied.
    pub namespace: String,
    /// Not applied.
    pub name: String,
    /// Not applied.
    pub kubelet_config_key: String,
    /// Not applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: String,
    /// Not applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_version: String,
}
