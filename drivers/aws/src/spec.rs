//! `providerSpec`. Only a launch needs all of it; the other calls read the few fields they use.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The device name that stands for the image's own root device.
pub const ROOT_DEVICE: &str = "/root";

pub type Tags = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    pub ami: String,
    pub machine_type: String,
    pub region: String,
    pub iam: Iam,
    pub key_name: String,
    pub tags: Tags,
    pub block_devices: Vec<BlockDevice>,
    pub network_interfaces: Vec<NetworkInterface>,
    #[serde(rename = "srcAndDstChecksEnabled")]
    _applied_by_initialize: bool,
    pub instance_metadata_options: MetadataOptions,
    pub cpu_options: CpuOptions,
    pub capacity_reservation: CapacityReservation,
    pub instance_market_options: Option<MarketOptions>,
    /// Even an empty one asks for a spot instance.
    pub spot_price: Option<String>,
    pub placement: Option<Placement>,
    pub ebs_optimized: bool,
    pub monitoring: bool,
}

impl Spec {
    pub fn is_spot(&self) -> bool {
        let market = self.instance_market_options.as_ref();
        market.map_or(self.spot_price.is_some(), |options| options.market_type == "spot")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Iam {
    pub name: String,
    pub arn: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BlockDevice {
    pub device_name: String,
    pub ebs: Option<Ebs>,
    no_device: Option<String>,
    virtual_name: String,
}

/// What a block device's name stands for.
pub enum Backing<'a> {
    /// The image's device of that name is left out.
    Nothing,
    InstanceStore(&'a str),
    Ebs(&'a Ebs),
}

impl BlockDevice {
    /// Gardener's provider demands `ebs` of every entry, so that yields to the others. Its Go type
    /// writes an unset `noDevice` as an empty one, so that counts only alone.
    pub fn backing(&self) -> Option<Backing<'_>> {
        match (self.no_device.as_deref(), self.virtual_name.as_str(), &self.ebs) {
            (Some(text), ..) if !text.is_empty() => Some(Backing::Nothing),
            (_, "", Some(ebs)) => Some(Backing::Ebs(ebs)),
            (no_device, "", None) => no_device.map(|_| Backing::Nothing),
            (_, name, _) => Some(Backing::InstanceStore(name)),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ebs {
    pub volume_type: String,
    pub volume_size: i32,
    pub iops: i32,
    pub throughput: Option<i32>,
    #[serde(rename = "snapshotID")]
    pub snapshot_id: String,
    pub encrypted: Option<bool>,
    pub delete_on_termination: Option<bool>,
    #[serde(rename = "kmsKeyID")]
    pub kms_key_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkInterface {
    #[serde(rename = "subnetID")]
    pub subnet_id: String,
    #[serde(rename = "securityGroupIDs")]
    pub security_group_ids: Vec<String>,
    pub device_index: Option<i32>,
    pub network_card_index: Option<i32>,
    pub interface_type: String,
    #[serde(rename = "associatePublicIPAddress")]
    pub associate_public_ip_address: Option<bool>,
    pub description: String,
    pub delete_on_termination: Option<bool>,
    pub ipv6_address_count: Option<i32>,
    pub primary_ipv6: Option<bool>,
    pub ipv6_prefix_count: i32,
}

impl NetworkInterface {
    /// Its card and device, if it has this position in the class's list.
    pub fn place(&self, position: i32) -> (i32, i32) {
        (self.network_card_index.unwrap_or(0), self.device_index.unwrap_or(position))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetadataOptions {
    pub http_endpoint: String,
    pub http_protocol_ipv6: String,
    pub http_tokens: String,
    pub http_put_response_hop_limit: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuOptions {
    pub core_count: Option<i32>,
    pub threads_per_core: Option<i32>,
    pub amd_sev_snp: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CapacityReservation {
    #[serde(rename = "capacityReservationPreference")]
    pub preference: String,
    #[serde(rename = "capacityReservationId")]
    pub id: String,
    #[serde(rename = "capacityReservationResourceGroupArn")]
    pub resource_group_arn: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MarketOptions {
    pub market_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub tenancy: String,
    pub affinity: String,
    pub group_id: String,
    pub host_id: String,
    pub partition_number: Option<i32>,
}
