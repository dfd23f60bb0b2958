//! The bodies of the requests that make a NIC, a disk and a VM.

use rootstock_guest_sdk::json::without_empty;

use rootstock_guest_sdk::encoding::base64;
use serde_json::{Value, json};

use crate::{
    arm::{Arm, Kind},
    names::Names,
    spec::{DataDisk, Image, MARK_TAG, Spec},
};

pub struct Bodies<'a> {
    pub arm: &'a Arm<'a>,
    pub spec: &'a Spec,
    pub names: &'a Names,
    pub cluster_mark: Option<&'a str>,
}

impl Bodies<'_> {
    pub fn nic(&self) -> Value {
        let subnet = &self.spec.subnet_info;
        let group = subnet.vnet_resource_group.get().unwrap_or(&self.spec.resource_group);
        let (vnet, subnet) = (&*subnet.vnet_name, &*subnet.subnet_name);
        let path = format!("Microsoft.Network/virtualNetworks/{vnet}/subnets/{subnet}");
        let network = &self.spec.properties.network_profile;
        self.finish(json!({
            "properties": {
                "enableAcceleratedNetworking": network.accelerated_networking,
                "enableIPForwarding": true,
                "nicType": "Standard",
                "ipConfigurations": [{
                    "name": self.names.nic(),
                    "properties": {
                        "privateIPAllocationMethod": "Dynamic",
                        "subnet": {"id": self.arm.id_in(group, &path)},
                    },
                }],
            },
        }))
    }

    /// `resolved_id` is that of an image given by URN.
    pub fn disk(&self, disk: &DataDisk, image: &Image, resolved_id: &str) -> Value {
        let id = image.id.get().unwrap_or(resolved_id);
        let is_in_gallery = id.to_ascii_lowercase().contains("/microsoft.compute/galleries/");
        let (plain_id, gallery_id) = if is_in_gallery { ("", id) } else { (id, "") };
        self.finish(json!({
            "zones": self.zones(),
            "sku": {"name": disk.storage_account_type},
            "properties": {
                "diskSizeGB": disk.disk_size_gb,
                "osType": "Linux",
                "creationData": {
                    "createOption": "FromImage",
                    "imageReference": {"id": plain_id},
                    "galleryImageReference": {
                        "id": gallery_id,
                        "sharedGalleryImageId": image.shared_gallery_image_id,
                        "communityGalleryImageId": image.community_gallery_image_id,
                    },
                },
            },
        }))
    }

    pub fn vm(&self, plan: &Value, ssh_key: &str, user_data: &[u8]) -> Value {
        let given = &self.spec.properties;
        let uefi = &given.security_profile.uefi_settings;
        let diagnostics = given.diagnostics_profile.as_ref();
        let reservation = &given.capacity_reservation.capacity_reservation_group_id;
        let mut body = self.finish(json!({
            "zones": self.zones(),
            "plan": plan,
            "properties": {
                "hardwareProfile": {"vmSize": given.hardware_profile.vm_size},
                "storageProfile": self.storage_profile(),
                "osProfile": self.os_profile(ssh_key, user_data),
                "networkProfile": {"networkInterfaces": [{
                    "id": self.arm.id(Kind::Nic, &self.names.nic()),
                    "properties": {"primary": true, "deleteOption": "Delete"},
                }]},
                "availabilitySet": {"id": given.availability_set_id()},
                "virtualMachineScaleSet": {"id": given.scale_set_id()},
                "diagnosticsProfile": {"bootDiagnostics": {
                    "enabled": diagnostics.map(|it| it.enabled),
                    "storageUri": diagnostics.map(|it| &it.storage_uri),
                }},
                "securityProfile": {
                    "securityType": given.security_profile.security_type,
                    "uefiSettings": {
                        "secureBootEnabled": uefi.secure_boot_enabled,
                        "vTpmEnabled": uefi.vtpm_enabled,
                    },
                },
                "capacityReservation": {"capacityReservationGroup": {"id": reservation}},
            },
        }));
        if let Some(id) = given.identity_id.get() {
            body["identity"] = json!({"type": "UserAssigned", "userAssignedIdentities": {id: {}}});
        }
        body
    }

    fn os_profile(&self, ssh_key: &str, user_data: &[u8]) -> Value {
        let given = &self.spec.properties.os_profile;
        let linux = &given.linux_configuration;
        json!({
            "computerName": self.names.vm,
            "adminUsername": given.admin_username,
            "customData": base64(user_data),
            "linuxConfiguration": {
                "disablePasswordAuthentication": linux.disable_password_authentication,
                "ssh": {"publicKeys": [{"path": linux.ssh.public_keys.path, "keyData": ssh_key}]},
            },
        })
    }

    fn storage_profile(&self) -> Value {
        let given = &self.spec.properties.storage_profile;
        let (image, os_disk) = (&given.image_reference, &given.os_disk);
        let [publisher, offer, sku, version] = image.urn_parts().unwrap_or_default();
        let encryption = &os_disk.managed_disk.security_profile.security_encryption_type;
        json!({
            "imageReference": {
                "id": image.id,
                "publisher": publisher,
                "offer": offer,
                "sku": sku,
                "version": version,
                "communityGalleryImageId": image.community_gallery_image_id,
                "sharedGalleryImageId": image.shared_gallery_image_id,
            },
            "diskControllerType": given.disk_controller_type,
            "osDisk": {
                "name": self.names.os_disk(),
                "createOption": os_disk.create_option,
                "deleteOption": "Delete",
                "diskSizeGB": os_disk.disk_size_gb,
                "caching": os_disk.caching,
                "managedDisk": {
                    "storageAccountType": os_disk.managed_disk.storage_account_type,
                    "securityProfile": {"securityEncryptionType": encryption},
                },
            },
            "dataDisks": given.data_disks.iter().map(|it| self.data_disk(it)).collect::<Value>(),
        })
    }

    fn data_disk(&self, disk: &DataDisk) -> Value {
        let name = self.names.data_disk(disk);
        let made_before = disk.image_ref.as_ref().map(|_| self.arm.id(Kind::Disk, &name));
        json!({
            "name": name,
            "lun": disk.lun,
            "createOption": if made_before.is_some() { "Attach" } else { "Empty" },
            "deleteOption": "Delete",
            "diskSizeGB": disk.disk_size_gb,
            "caching": disk.caching.get().unwrap_or("None"),
            "managedDisk": {"id": made_before, "storageAccountType": disk.storage_account_type},
        })
    }

    fn zones(&self) -> Value {
        self.spec.properties.zone.iter().map(i32::to_string).collect()
    }

    /// The tags come last, as an empty tag value is not to be dropped.
    fn finish(&self, body: Value) -> Value {
        let mut body = without_empty(body);
        body["location"] = json!(self.spec.location);
        body["tags"] = json!(self.spec.tags);
        // A class that uses all of Azure's tags must still launch.
        if let Some(mark) = self.cluster_mark.filter(|_| self.spec.tags.len() < 50) {
            body["tags"][MARK_TAG] = json!(mark);
        }
        body
    }
}
