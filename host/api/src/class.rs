//! A MachineClass: what kind of VM to make, and with which credentials.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::meta::resource;
use crate::{IntOrString, Meta};

/// What kind of VM to make, and with which credentials.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineClass {
    pub metadata: Meta,
    /// Selects the driver, ignoring case.
    pub provider: String,
    /// Read by the driver alone.
    pub provider_spec: Value,
    /// Holds `userData`, and perhaps credentials.
    pub secret_ref: Option<SecretReference>,
    /// Its keys win over those of `secretRef`.
    pub credentials_secret_ref: Option<SecretReference>,
    /// What the autoscaler assumes of a Node of this class.
    pub node_template: Option<ClassNodeTemplate>,
}
resource!(MachineClass);

impl MachineClass {
    /// In the order in which their data is laid over each other.
    pub fn secret_refs(&self) -> impl Iterator<Item = &SecretReference> {
        self.secret_ref.iter().chain(&self.credentials_secret_ref)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretReference {
    /// The Secret's name.
    pub name: String,
    /// Empty, or the class's own.
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassNodeTemplate {
    /// Its resources, of which `cpu`, `gpu` and `memory` are required.
    pub capacity: BTreeMap<String, IntOrString>,
    /// Added to the capacity of each Node.
    #[serde(default)]
    pub virtual_capacity: BTreeMap<String, IntOrString>,
    /// The cloud's name for the size of the VM.
    pub instance_type: String,
    /// The VM's region.
    pub region: String,
    /// The VM's zone.
    pub zone: String,
    /// The processor's, such as `amd64` or `arm64`.
    pub architecture: Option<String>,
}
