//! `providerSpec`, as Gardener's Azure provider defines it.

use std::{collections::BTreeMap, ops::Deref};

use rootstock_guest_sdk::{Class, Result, clouds::azure::Cloud, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const MARK_TAG: &str = "rootstock.dev-cluster";
pub const CLUSTER_TAG: &str = "kubernetes.io-cluster-";
pub const ROLE_TAG: &str = "kubernetes.io-role-";

/// A string in which white space alone counts as empty.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(from = "String")]
pub struct Text(String);

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(if text.trim().is_empty() { String::new() } else { text })
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Text {
    pub fn get(&self) -> Option<&str> {
        Some(&**self).filter(|text| !text.is_empty())
    }
}

/// Every field of every object may be absent, and is in camel case.
macro_rules! objects {
    ($(struct $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$meta])* pub $field: $kind,)* }
    )*};
}

objects! {
    struct Spec {
        location: Text,
        resource_group: Text,
        tags: BTreeMap<String, String>,
        cloud_configuration: Option<CloudConfiguration>,
        subnet_info: SubnetInfo,
        properties: Properties,
    }
    struct CloudConfiguration {
        name: Text,
    }
    struct SubnetInfo {
        vnet_name: Text,
        vnet_resource_group: Text,
        subnet_name: Text,
    }
    struct Properties {
        hardware_profile: HardwareProfile,
        storage_profile: StorageProfile,
        os_profile: OsProfile,
        network_profile: NetworkProfile,
        zone: Option<i32>,
        availability_set: Option<Reference>,
        virtual_machine_scale_set: Option<Reference>,
        machine_set: Option<MachineSet>,
        #[serde(rename = "identityID")]
        identity_id: Text,
        diagnostics_profile: Option<DiagnosticsProfile>,
        security_profile: SecurityProfile,
        capacity_reservation: CapacityReservation,
    }
    struct HardwareProfile {
        vm_size: Text,
    }
    struct Reference {
        id: Text,
    }
    struct MachineSet {
        id: Text,
        kind: Text,
    }
    struct StorageProfile {
        image_reference: Image,
        disk_controller_type: Text,
        os_disk: OsDisk,
        data_disks: Vec<DataDisk>,
    }
    struct Image {
        id: Text,
        urn: Text,
        #[serde(rename = "communityGalleryImageID")]
        community_gallery_image_id: Text,
        #[serde(rename = "sharedGalleryImageID")]
        shared_gallery_image_id: Text,
        skip_marketplace_agreement: bool,
    }
    struct OsDisk {
        name: Text,
        caching: Text,
        create_option: Text,
        #[serde(rename = "diskSizeGB")]
        disk_size_gb: i32,
        managed_disk: ManagedDisk,
    }
    struct ManagedDisk {
        id: Text,
        storage_account_type: Text,
        security_profile: DiskSecurityProfile,
    }
    struct DiskSecurityProfile {
        security_encryption_type: Text,
    }
    struct DataDisk {
        name: Text,
        lun: i32,
        caching: Text,
        storage_account_type: Text,
        #[serde(rename = "diskSizeGB")]
        disk_size_gb: i32,
        image_ref: Option<Image>,
    }
    struct OsProfile {
        admin_username: Text,
        admin_password: Text,
        computer_name: Text,
        custom_data: Text,
        linux_configuration: LinuxConfiguration,
    }
    struct LinuxConfiguration {
        disable_password_authentication: bool,
        ssh: Ssh,
    }
    struct Ssh {
        public_keys: PublicKey,
    }
    struct PublicKey {
        path: Text,
        key_data: Text,
    }
    struct NetworkProfile {
        accelerated_networking: Option<bool>,
        network_interfaces: BTreeMap<String, Value>,
    }
    struct DiagnosticsProfile {
        enabled: bool,
        #[serde(rename = "storageURI")]
        storage_uri: Text,
    }
    struct SecurityProfile {
        security_type: Text,
        uefi_settings: UefiSettings,
    }
    struct UefiSettings {
        secure_boot_enabled: Option<bool>,
        vtpm_enabled: Option<bool>,
    }
    struct CapacityReservation {
        #[serde(rename = "capacityReservationGroupID")]
        capacity_reservation_group_id: Text,
    }
}

impl Spec {
    pub fn cloud(&self) -> Result<&'static Cloud> {
        Cloud::named(self.cloud_configuration.as_ref().map(|cloud| &*cloud.name))
    }

    /// As much as can be read, so that a wrong field hinders only the calls that need it.
    pub fn lenient(class: &Class) -> Self {
        json::read(class.provider_spec.as_bytes(), "providerSpec").value.unwrap_or_default()
    }

    pub fn data_disks(&self) -> &[DataDisk] {
        &self.properties.storage_profile.data_disks
    }

    pub fn has_tag(&self, prefix: &str) -> bool {
        self.tags.keys().any(|key| key.starts_with(prefix))
    }

    /// The tag keys, in lower case, that all resources of this cluster bear.
    pub fn ownership_keys(&self) -> Vec<String> {
        let marks = |key: &&String| key.starts_with(CLUSTER_TAG) || key.starts_with(ROLE_TAG);
        self.tags.keys().filter(marks).map(|key| key.to_ascii_lowercase()).collect()
    }
}

impl Properties {
    pub fn availability_set_id(&self) -> Option<&str> {
        self.placement(self.availability_set.as_ref(), "availabilityset")
    }

    pub fn scale_set_id(&self) -> Option<&str> {
        self.placement(self.virtual_machine_scale_set.as_ref(), "vmo")
    }

    fn placement<'a>(&'a self, own: Option<&'a Reference>, kind: &str) -> Option<&'a str> {
        let deprecated = self.machine_set.as_ref().filter(|set| *set.kind == *kind);
        own.map(|own| &own.id).or(deprecated.map(|set| &set.id))?.get()
    }
}

impl Image {
    /// Publisher, offer, SKU and version.
    pub fn urn_parts(&self) -> Option<[&str; 4]> {
        let parts: [&str; 4] = self.urn.split(':').collect::<Vec<_>>().try_into().ok()?;
        parts.iter().all(|part| !part.trim().is_empty()).then_some(parts)
    }
}
