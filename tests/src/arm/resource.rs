//! A VM, NIC or disk, and how ARM shows it.

use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use rootstock_devcluster::Boot;
use rootstock_devcluster::simulator::{Refusal, Vm};
use serde_json::{Value, json};

use super::call::Kind;

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    /// The ARM path.
    pub id: String,
    pub name: String,
    /// As it was PUT, with the IDs of a VM's disks filled in.
    pub body: Value,
    pub provisioning_state: &'static str,
    /// Of a VM, such as `running`.
    pub power: Option<String>,
    /// The ID of the VM that holds this NIC or disk.
    pub holder: Option<String>,
    pub created: Timestamp,
    /// What Resource Health says of a VM.
    pub health_annotation: Option<&'static str>,
    /// A VM's `maintenanceRedeployStatus`.
    pub maintenance: Value,
    pub(super) failure: Option<(Refusal, Timestamp)>,
    pub(super) reserved_until: Option<Instant>,
}

impl Resource {
    pub(super) fn new(kind: Kind, id: &str, body: Value) -> Self {
        Self {
            kind,
            id: id.into(),
            name: id.rsplit('/').next().unwrap_or_default().into(),
            body,
            provisioning_state: "Succeeded",
            power: None,
            holder: None,
            created: Timestamp::now(),
            health_annotation: None,
            maintenance: Value::Null,
            failure: None,
            reserved_until: None,
        }
    }

    pub fn group(&self) -> &str {
        self.id.split('/').nth(4).unwrap_or_default()
    }

    pub fn is_running(&self) -> bool {
        self.power.as_deref() == Some("running")
    }

    pub(super) fn audited(&self) -> Vm {
        let boot = Boot::new(&self.name, format!("azure://{}", self.id));
        let kubelet = boot.with_user_data(&String::from_utf8_lossy(&self.custom_data()));
        Vm { id: self.name.clone(), machine: self.name.clone(), kubelet }
    }

    pub fn custom_data(&self) -> Vec<u8> {
        let encoded = self.body["properties"]["osProfile"]["customData"].as_str();
        BASE64_STANDARD.decode(encoded.unwrap_or_default()).unwrap_or_default()
    }

    pub(super) fn show(&self, with_instance_view: bool) -> Value {
        let mut shown = self.body.clone();
        shown["id"] = json!(self.id);
        shown["name"] = json!(self.name);
        shown["type"] = json!(self.kind.resource_type());
        shown["properties"]["provisioningState"] = json!(self.provisioning_state);
        if self.kind != Kind::Nic {
            shown["properties"]["timeCreated"] = json!(self.created);
        }
        match (self.kind, &self.holder) {
            (Kind::Nic, Some(vm)) => shown["properties"]["virtualMachine"] = json!({"id": vm}),
            (Kind::Disk, Some(vm)) => shown["managedBy"] = json!(vm),
            _ => {}
        }
        if let Some(Value::Object(profile)) = shown.pointer_mut("/properties/osProfile") {
            profile.remove("customData");
        }
        if with_instance_view {
            shown["properties"]["instanceView"] = json!({"statuses": self.statuses()});
            if !self.maintenance.is_null() {
                shown["properties"]["instanceView"]["maintenanceRedeployStatus"] =
                    self.maintenance.clone();
            }
        }
        shown
    }

    fn statuses(&self) -> Vec<Value> {
        let code = format!("ProvisioningState/{}", self.provisioning_state.to_lowercase());
        let provisioning = match &self.failure {
            Some((refusal, time)) if self.provisioning_state == "Failed" => json!({
                "code": format!("{code}/{}", refusal.code),
                "level": "Error",
                "message": refusal.message,
                "time": time,
            }),
            _ => json!({"code": code, "level": "Info"}),
        };
        let power = self.power.iter().map(|power| json!({"code": format!("PowerState/{power}")}));
        std::iter::once(provisioning).chain(power).collect()
    }
}

/// A VM's entries for its NICs and disks.
pub(super) fn parts(vm: &Value) -> impl Iterator<Item = &Value> {
    let storage = &vm["properties"]["storageProfile"];
    let lists = [&vm["properties"]["networkProfile"]["networkInterfaces"], &storage["dataDisks"]];
    lists.into_iter().filter_map(Value::as_array).flatten().chain([&storage["osDisk"]])
}

pub(super) fn part_id(part: &Value) -> Option<&str> {
    part["id"].as_str().or(part["managedDisk"]["id"].as_str())
}
