//! The body of `instances.insert`.

use rootstock_guest_sdk::clouds::gcp::Zone;
use rootstock_guest_sdk::json::without_empty;
use serde_json::{Value, json};

use crate::disks::{OWNER_LABEL, VM_LABEL};
use crate::ownership::{MARK_LABEL, Ownership};
use crate::spec::{Disk, Interface, Labels, Spec};

pub const MOST_LABELS: usize = 64;

/// The metadata key under which the VM's image looks for it, and the text.
pub fn user_data(bytes: &[u8]) -> Option<(&'static str, &str)> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    Some((if text.starts_with("#cloud-config") { "user-data" } else { "startup-script" }, text))
}

pub struct LaunchRequest<'a> {
    pub spec: &'a Spec,
    pub zone: &'a Zone,
    pub ownership: &'a Ownership<'a>,
    pub name: &'a str,
}

impl LaunchRequest<'_> {
    pub fn body(&self, user_data: &[u8]) -> Value {
        let (spec, Zone { project, name: zone }) = (self.spec, self.zone);
        let shield = &spec.shielded_instance_configuration;
        let gpu = spec.gpu.as_ref().map(|gpu| {
            let kind = format!(
                "projects/{project}/zones/{zone}/acceleratorTypes/{}",
                gpu.accelerator_type
            );
            json!([{"acceleratorType": kind, "acceleratorCount": gpu.count}])
        });
        let accounts = spec.service_accounts.iter();
        let mut body = without_empty(json!({
            "name": self.name,
            "machineType": format!("zones/{zone}/machineTypes/{}", spec.machine_type),
            "minCpuPlatform": spec.min_cpu_platform,
            "description": spec.description,
            "canIpForward": if_set(spec.can_ip_forward),
            "deletionProtection": if_set(spec.deletion_protection),
            "tags": {"items": spec.tags},
            "scheduling": {
                "onHostMaintenance": spec.scheduling.on_host_maintenance,
                // Also when it is false, as the API's default is true.
                "automaticRestart": spec.scheduling.automatic_restart,
                "preemptible": if_set(spec.scheduling.preemptible),
            },
            "serviceAccounts": Value::from_iter(accounts.map(|it| json!({"email": it.email, "scopes": it.scopes}))),
            "guestAccelerators": gpu,
            "shieldedInstanceConfig": {
                "enableSecureBoot": shield.secure_boot,
                "enableVtpm": shield.vtpm,
                "enableIntegrityMonitoring": shield.integrity_monitoring,
            },
            "advancedMachineFeatures": {
                "enableNestedVirtualization": spec.advanced_machine_features.enable_nested_virtualization,
            },
        }));
        // In these, what is empty has a meaning.
        body["disks"] = spec.disks.iter().map(|disk| self.disk(disk)).collect();
        body["networkInterfaces"] =
            spec.network_interfaces.iter().map(|it| self.interface(it)).collect();
        body["metadata"]["items"] = self.metadata(user_data);
        self.label(&mut body, &spec.labels, Some(Vec::new()));
        body
    }

    fn metadata(&self, bytes: &[u8]) -> Value {
        let first = user_data(bytes).map(|(key, text)| (key, Some(text)));
        let rest = self.spec.metadata.iter().map(|item| (&*item.key, item.value.as_deref()));
        let item = |(key, value): (&str, Option<&str>)| match value {
            Some(value) => json!({"key": key, "value": value}),
            None => json!({"key": key}),
        };
        first.into_iter().chain(rest).map(item).collect()
    }

    fn disk(&self, disk: &Disk) -> Value {
        let disk_type = |kind: &str| path(&format!("zones/{}/diskTypes", self.zone.name), kind);
        // A local SSD has a fixed size, and no image or labels.
        let params = match disk.is_local() {
            true => json!({"diskType": disk_type("local-ssd")}),
            false => json!({
                "diskType": disk_type(&disk.kind),
                "sourceImage": disk.image,
                "diskSizeGb": int64(disk.size_gb),
                "provisionedIops": int64(disk.provisioned_iops),
                "provisionedThroughput": int64(disk.provisioned_throughput),
                "storagePool": disk.storage_pool,
            }),
        };
        let key = disk.encryption.as_ref().map(|key| {
            json!({
                "kmsKeyName": key.kms_key_name.trim(),
                "kmsKeyServiceAccount": key.kms_key_service_account.trim(),
            })
        });
        let mut body = without_empty(json!({
            "type": if disk.is_local() { "SCRATCH" } else { "PERSISTENT" },
            "boot": if_set(disk.boot),
            "autoDelete": disk.ends_with_vm(),
            "interface": disk.interface,
            "diskEncryptionKey": key,
        }));
        body["initializeParams"] = without_empty(params);
        if !disk.is_local() {
            let own =
                vec![(VM_LABEL, self.name.to_owned()), (OWNER_LABEL, self.ownership.digest())];
            self.label(
                &mut body["initializeParams"],
                &disk.labels,
                disk.ends_with_vm().then_some(own),
            );
        }
        body
    }

    fn interface(&self, interface: &Interface) -> Value {
        let has_range = interface.has_alias_range();
        let mut body = without_empty(json!({
            "network": path(&format!("projects/{}/global/networks", self.zone.project), &interface.network),
            "subnetwork": path(&format!("regions/{}/subnetworks", self.spec.region), &interface.subnetwork),
            "stackType": interface.stack_type,
            "ipv6AccessType": has_range.then_some(&interface.ipv6_access_type),
        }));
        if !interface.disable_external_ip {
            body["accessConfigs"] = json!([{}]);
        }
        if has_range {
            let range = json!({
                "ipCidrRange": interface.ip_cidr_range,
                "subnetworkRangeName": interface.subnetwork_range_name,
            });
            body["aliasIpRanges"] = json!([without_empty(range)]);
        }
        body
    }

    /// The driver's `own` labels come with the cluster's mark, and only if there is room for all.
    fn label(&self, body: &mut Value, of_class: &Labels, own: Option<Vec<(&str, String)>>) {
        let mut labels = of_class.clone();
        if let Some(mut own) = own {
            own.extend(self.ownership.mark.map(|mark| (MARK_LABEL, mark.to_owned())));
            if labels.len() + own.len() <= MOST_LABELS {
                labels.extend(own.into_iter().map(|(key, value)| (key.to_owned(), value)));
            }
        }
        if !labels.is_empty() {
            body["labels"] = json!(labels);
        }
    }
}

fn if_set(flag: bool) -> Option<bool> {
    flag.then_some(true)
}

/// These travel as strings.
fn int64(number: i64) -> Option<String> {
    (number != 0).then(|| number.to_string())
}

fn path(collection: &str, name: &str) -> Option<String> {
    (!name.is_empty()).then(|| format!("{collection}/{name}"))
}
