//! A class's `providerSpec`.

use std::collections::BTreeMap;

use rootstock_guest_sdk::{Class, json};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Document {
    pub api_version: String,
    pub kind: String,
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub region: String,
    pub availability_zone: String,
    pub flavor_name: String,
    pub key_name: String,
    #[serde(rename = "imageID")]
    pub image_id: String,
    pub image_name: String,
    pub tags: BTreeMap<String, String>,
    pub security_groups: Vec<String>,
    #[serde(rename = "networkID")]
    pub network_id: String,
    pub networks: Vec<Network>,
    #[serde(rename = "subnetID")]
    pub subnet_id: String,
    #[serde(rename = "subnetIDs")]
    pub subnet_ids: Vec<String>,
    pub pod_network_cidr: String,
    #[serde(rename = "podNetworkCIDRs")]
    pub pod_network_cidrs: Vec<String>,
    pub root_disk_size: i64,
    /// Even an empty one asks for a volume that is made beforehand, of the default type.
    pub root_disk_type: Option<String>,
    pub use_config_drive: Option<bool>,
    #[serde(rename = "serverGroupID")]
    pub server_group_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    pub id: String,
    pub name: String,
    pub pod_network: bool,
}

impl Spec {
    /// What is wrong reads as empty, so that it holds up only the calls that need it.
    pub fn lenient(class: &Class) -> Self {
        let reading = json::read::<Document>(class.provider_spec.as_bytes(), "providerSpec");
        reading.value.unwrap_or_default().spec
    }

    /// Sorted, and each once. Not a set, whose code would crowd the component's size limit.
    pub fn subnets(&self) -> Vec<&str> {
        let mut subnets = Vec::new();
        for id in self.subnet_ids.iter().chain([&self.subnet_id]).filter(|id| !id.is_empty()) {
            if let Err(place) = subnets.binary_search(&id.as_str()) {
                subnets.insert(place, id);
            }
        }
        subnets
    }
}

/// As users see a field of [`Spec`] in messages.
pub fn path(field: &str) -> String {
    format!("providerSpec.spec.{field}")
}
