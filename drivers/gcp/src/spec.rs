//! `providerSpec`, as Gardener's GCP provider defines it.

use std::collections::BTreeMap;

use rootstock_guest_sdk::{Class, json};
use serde::Deserialize;

pub type Labels = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub zone: String,
    pub region: String,
    pub machine_type: String,
    pub min_cpu_platform: String,
    pub description: String,
    pub can_ip_forward: bool,
    pub deletion_protection: bool,
    pub labels: Labels,
    pub tags: Vec<String>,
    pub metadata: Vec<Metadata>,
    pub disks: Vec<Disk>,
    pub network_interfaces: Vec<Interface>,
    pub scheduling: Scheduling,
    pub service_accounts: Vec<ServiceAccount>,
    pub gpu: Option<Gpu>,
    pub shielded_instance_configuration: Shield,
    pub advanced_machine_features: Features,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub key: String,
    pub value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    #[serde(rename = "type")]
    pub kind: String,
    pub interface: String,
    pub boot: bool,
    auto_delete: Option<bool>,
    pub image: String,
    pub size_gb: i64,
    pub provisioned_iops: i64,
    pub provisioned_throughput: i64,
    pub labels: Labels,
    pub storage_pool: String,
    pub encryption: Option<Encryption>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Encryption {
    pub kms_key_name: String,
    pub kms_key_service_account: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interface {
    pub network: String,
    pub subnetwork: String,
    #[serde(rename = "disableExternalIP")]
    pub disable_external_ip: bool,
    pub stack_type: String,
    #[serde(rename = "ipv6accessType")]
    pub ipv6_access_type: String,
    #[serde(rename = "useAliasIPs")]
    use_alias_ips: Option<bool>,
    pub ip_cidr_range: String,
    pub subnetwork_range_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub on_host_maintenance: String,
    pub automatic_restart: bool,
    pub preemptible: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ServiceAccount {
    pub email: String,
    pub scopes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Gpu {
    pub accelerator_type: String,
    pub count: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shield {
    pub secure_boot: Option<bool>,
    pub vtpm: Option<bool>,
    pub integrity_monitoring: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Features {
    pub enable_nested_virtualization: Option<bool>,
}

impl Spec {
    /// A field of the wrong type is read as empty, so that it holds back launches alone.
    pub fn lenient(class: &Class) -> Self {
        json::read(class.provider_spec.as_bytes(), "providerSpec").value.unwrap_or_default()
    }
}

impl Disk {
    pub fn is_local(&self) -> bool {
        self.kind == "SCRATCH"
    }

    pub fn ends_with_vm(&self) -> bool {
        self.auto_delete.unwrap_or(true)
    }
}

impl Interface {
    pub fn names_range(&self) -> bool {
        !(self.ip_cidr_range.is_empty() && self.subnetwork_range_name.is_empty())
    }

    pub fn has_alias_range(&self) -> bool {
        self.stack_type == "IPV4_IPV6" || self.use_alias_ips.unwrap_or(self.names_range())
    }
}
