//! A MachineClass: what kind of VM to make, and with which credentials.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::meta::{is_default, resource};
use crate::{IntOrString, Meta};

/// What kind of VM to make, and with which credentials.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineClass {
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Meta,
    /// Selects the driver, ignoring case.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: String,
    /// Read by the driver alone.
    #[serde(skip_serializing_if = "is_default")]
    pub provider_spec: Value,
    /// Holds `userData`, and perhaps credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_ref: Option<SecretReference>,
    /// Its keys win over those of `secretRef`.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials_secret_ref: Option<SecretReference>,
    /// What the autoscaler assumes of a Node of this class.
    #[serde(skip_serializing_if = "is_default")]
    pub node_template: Option<ClassNodeTemplate>,
}
resource!(MachineClass);

impl MachineClass {
    /// In the order in which their data is laid over each other.
    pub fn secret_refs(&self) -> impl Iterator<Item = &SecretReference> {
        self.secret_ref.iter().chain(&self.credentials_secret_ref)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretReference {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassNodeTemplate {
    pub capacity: BTreeMap<String, IntOrString>,
    /// Added to the capacity of each Node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub virtual_capacity: BTreeMap<String, IntOrString>,
    pub instance_type: String,
    pub region: String,
    pub zone: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub architecture: Option<String>,
}
