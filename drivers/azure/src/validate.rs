//! The rules that a class must keep before it launches anything.

use rootstock_guest_sdk::clouds::azure::{Cloud, SUBSCRIPTION};
use rootstock_guest_sdk::{Class, Validation, json::fingerprint};
use serde_json::json;

use crate::{
    credentials::{CLIENT, TENANT},
    names,
    spec::{CLUSTER_TAG, Image, Properties, ROLE_TAG, Spec, StorageProfile},
};

const MOST_TAGS: usize = 50;
const LONGEST_TAG_NAME: usize = 512;
const LONGEST_TAG_VALUE: usize = 256;

/// Everything but the user data, which a launch is given apart from the class.
pub fn class(class: &Class) -> Validation {
    let mut found = Validation::new();
    let spec: Spec = found.read_spec(class).unwrap_or_default();
    site(&mut found, &spec);
    tags(&mut found, &spec);
    placement(&mut found, &spec.properties);
    storage(&mut found, &spec.properties.storage_profile);
    machine(&mut found, &spec.properties);
    idle_fields(&mut found, &spec.properties);
    found.require_secret(class, SUBSCRIPTION);
    scopes(&mut found, class, &spec);
    found
}

fn property(path: &str) -> String {
    format!("providerSpec.properties.{path}")
}

fn site(found: &mut Validation, spec: &Spec) {
    let subnet = &spec.subnet_info;
    for (path, value, required) in [
        ("providerSpec.location", &spec.location, true),
        ("providerSpec.resourceGroup", &spec.resource_group, true),
        ("providerSpec.subnetInfo.vnetName", &subnet.vnet_name, true),
        ("providerSpec.subnetInfo.subnetName", &subnet.subnet_name, true),
        ("providerSpec.subnetInfo.vnetResourceGroup", &subnet.vnet_resource_group, false),
    ] {
        if required {
            found.require(path, value);
        }
        plain_name(found, path, value);
    }
    if spec.cloud().is_err() {
        found.error(Cloud::PATH, Cloud::RULE);
    }
}

/// Names go into resource IDs, which have no way to escape a slash.
fn plain_name(found: &mut Validation, path: &str, name: &str) {
    found.check(!name.contains('/'), path, "must be a name, without /");
}

fn tags(found: &mut Validation, spec: &Spec) {
    for prefix in [CLUSTER_TAG, ROLE_TAG].into_iter().filter(|prefix| !spec.has_tag(prefix)) {
        found.error("providerSpec.tags", format!("needs a key that starts with {prefix}"));
    }
    if spec.tags.len() > MOST_TAGS {
        found.error("providerSpec.tags", format!("Azure allows at most {MOST_TAGS} tags"));
    }
    for (key, value) in &spec.tags {
        let path = format!("providerSpec.tags[{key}]");
        if key.chars().count() > LONGEST_TAG_NAME || value.chars().count() > LONGEST_TAG_VALUE {
            let limits = format!("{LONGEST_TAG_NAME} in a key and {LONGEST_TAG_VALUE} in a value");
            found.error(&path, format!("has too many characters: Azure allows {limits}"));
        }
        if key.contains(['<', '>', '%', '&', '\\', '?', '/']) {
            found.warn(path, r"Azure documents that a key cannot hold any of < > % & \ ? /");
        }
    }
}

fn placement(found: &mut Validation, properties: &Properties) {
    if let Some(set) = &properties.machine_set {
        let path = property("machineSet");
        found.warn(&path, "is deprecated; use availabilitySet or virtualMachineScaleSet");
        found.one_of(&format!("{path}.kind"), &set.kind, &["availabilityset", "vmo"]);
    }
    let sets = [properties.availability_set_id(), properties.scale_set_id()];
    found.check(
        sets.iter().flatten().count() + usize::from(properties.zone.is_some()) == 1,
        &property("zone"),
        "exactly one of zone, availabilitySet.id and virtualMachineScaleSet.id must be set",
    );
}

fn storage(found: &mut Validation, storage: &StorageProfile) {
    let at = |path: &str| property(&format!("storageProfile.{path}"));
    image(found, &at("imageReference"), &storage.image_reference);
    found.one_of(&at("diskControllerType"), &storage.disk_controller_type, &["SCSI", "NVMe"]);
    found.require(&at("osDisk.createOption"), &storage.os_disk.create_option);
    found.check(storage.os_disk.disk_size_gb > 0, &at("osDisk.diskSizeGB"), "must be positive");
    found.one_of(
        &at("osDisk.managedDisk.securityProfile.securityEncryptionType"),
        &storage.os_disk.managed_disk.security_profile.security_encryption_type,
        &["VMGuestStateOnly", "DiskWithVMGuestState", "NonPersistedTPM"],
    );
    for (index, disk) in storage.data_disks.iter().enumerate() {
        let at = |field: &str| at(&format!("dataDisks[{index}].{field}"));
        let taken = storage.data_disks[..index].iter().any(|other| other.lun == disk.lun);
        found.check(disk.lun >= 0, &at("lun"), "must not be negative");
        found.check(!taken, &at("lun"), "is used by an earlier disk");
        found.check(disk.disk_size_gb > 0, &at("diskSizeGB"), "must be positive");
        found.require(&at("storageAccountType"), &disk.storage_account_type);
        plain_name(found, &at("name"), &disk.name);
        if let Some(source) = &disk.image_ref {
            image(found, &at("imageRef"), source);
        }
    }
}

fn image(found: &mut Validation, path: &str, image: &Image) {
    let sources =
        [&image.id, &image.urn, &image.community_gallery_image_id, &image.shared_gallery_image_id];
    found.check(
        sources.iter().filter(|source| !source.is_empty()).count() == 1,
        path,
        "exactly one of id, urn, communityGalleryImageID and sharedGalleryImageID must be set",
    );
    found.check(
        image.urn.is_empty() || image.urn_parts().is_some(),
        &format!("{path}.urn"),
        "must be publisher:offer:sku:version",
    );
}

fn machine(found: &mut Validation, properties: &Properties) {
    found.require(&property("hardwareProfile.vmSize"), &properties.hardware_profile.vm_size);
    found.require(&property("osProfile.adminUsername"), &properties.os_profile.admin_username);
    found.one_of(
        &property("securityProfile.securityType"),
        &properties.security_profile.security_type,
        &["TrustedLaunch", "ConfidentialVM"],
    );
    let group = properties.capacity_reservation.capacity_reservation_group_id.get();
    found.check(
        group.is_none_or(is_capacity_reservation_group),
        &property("capacityReservation.capacityReservationGroupID"),
        "must be the resource ID of a capacityReservationGroups resource",
    );
}

fn is_capacity_reservation_group(id: &str) -> bool {
    let id = id.to_ascii_lowercase();
    let segments: Vec<&str> = id.trim_end_matches('/').split('/').collect();
    matches!(segments[..], ["", "subscriptions", _, .., "capacityreservationgroups", _])
}

fn idle_fields(found: &mut Validation, properties: &Properties) {
    let (os, disk) = (&properties.os_profile, &properties.storage_profile.os_disk);
    let interfaces = &properties.network_profile.network_interfaces;
    for (path, is_empty) in [
        ("osProfile.computerName", os.computer_name.is_empty()),
        ("osProfile.adminPassword", os.admin_password.is_empty()),
        ("osProfile.customData", os.custom_data.is_empty()),
        ("storageProfile.osDisk.name", disk.name.is_empty()),
        ("storageProfile.osDisk.managedDisk.id", disk.managed_disk.id.is_empty()),
        ("networkProfile.networkInterfaces", interfaces.is_empty()),
    ] {
        if !is_empty {
            found.warn(property(path), "does nothing: it is never sent to Azure");
        }
    }
}

fn scopes(found: &mut Validation, class: &Class, spec: &Spec) {
    let cloud = spec.cloud().ok().map(|cloud| cloud.name);
    // A listing shows what its principal may read, and ARM throttles each principal apart.
    let account = [SUBSCRIPTION, TENANT, CLIENT].map(|keys| class.secret.first(keys));
    let account = fingerprint(&json!([cloud, account]));
    let suffixes: Vec<String> = spec.data_disks().iter().map(names::data_disk_suffix).collect();
    let group = spec.resource_group.to_ascii_lowercase();
    found.throttle_scope = format!("{account}/{}", spec.location.to_ascii_lowercase());
    found.notice_scope = format!("{account}/{group}");
    found.list_scope =
        json!([account, spec.location, group, spec.ownership_keys(), suffixes]).to_string();
}
