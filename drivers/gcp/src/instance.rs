//! A VM as Compute Engine shows it.

use std::time::SystemTime;

use rootstock_guest_sdk::clouds::gcp::is_name;
use rootstock_guest_sdk::encoding::parse_timestamp;
use rootstock_guest_sdk::json::{items, text};
use rootstock_guest_sdk::{Address, Result, Vm, VmState};
use serde_json::Value;

use crate::{compute::Compute, disks, filter};

/// What tells whose it is.
pub const OUTLINE: &str = "id,name,status,creationTimestamp,tags/items,labels";
const DETAILS: &str = "statusMessage,lastStartTimestamp,labelFingerprint,machineType,minCpuPlatform,\
    canIpForward,guestAccelerators,serviceAccounts/email,resourceStatus/upcomingMaintenance,\
    scheduling(preemptible,automaticRestart,onHostMaintenance),disks(source,diskSizeGb),\
    networkInterfaces(network,subnetwork,networkIP,ipv6Address,accessConfigs/natIP,\
    ipv6AccessConfigs/externalIpv6)";

pub struct Instance(pub Value);

pub fn path(name: &str) -> String {
    format!("instances/{name}")
}

/// Of a resource's URL.
pub fn last_segment(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or_default()
}

impl Instance {
    pub fn get(compute: &Compute, name: &str) -> Result<Option<Self>> {
        Ok(compute.get(&path(name), &format!("{OUTLINE},{DETAILS}"))?.map(Self))
    }

    pub fn with_names(compute: &Compute, names: &[&str]) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for pattern in filter::patterns(names) {
            let filter = format!("name eq \"({pattern})\"");
            found.extend(compute.list(
                "instances",
                Some(&filter),
                &format!("{OUTLINE},{DETAILS}"),
            )?);
        }
        Ok(found.into_iter().map(Self).collect())
    }

    pub fn name(&self) -> &str {
        text(&self.0, "/name")
    }

    /// A number that no namesake shares.
    pub fn id(&self) -> &str {
        text(&self.0, "/id")
    }

    pub fn time(&self, pointer: &str) -> Option<SystemTime> {
        parse_timestamp(text(&self.0, pointer))
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        items(&self.0, "/tags/items").iter().any(|borne| borne == tag)
    }

    pub fn is_preemptible(&self) -> bool {
        self.0["scheduling"]["preemptible"] == true
    }

    /// The name of the disk in this place, if it was made with the VM. Others belong to workloads.
    pub fn own_disk(&self, index: usize) -> Option<&str> {
        let name = last_segment(text(&self.0, &format!("/disks/{index}/source")));
        (is_name(name) && disks::is_named_after(self.name(), name)).then_some(name)
    }

    /// No status is final: a `TERMINATED` VM can be started, and a deleted one is not shown.
    pub fn state(&self) -> VmState {
        match text(&self.0, "/status") {
            "PENDING" | "PROVISIONING" | "STAGING" => VmState::Starting,
            "PENDING_STOP" | "STOPPING" | "STOPPED" | "TERMINATED" | "SUSPENDING" | "SUSPENDED"
            | "DEPROVISIONING" => VmState::Stopped,
            _ => VmState::Running,
        }
    }

    pub fn report(&self, provider_id: &str) -> Vm {
        let vm = Vm::new(provider_id, self.state()).with_node_name(self.name());
        let vm = vm.with_addresses(self.addresses());
        match (text(&self.0, "/status"), text(&self.0, "/statusMessage")) {
            ("RUNNING", _) => vm,
            (status, "") => vm.with_reason(status, None),
            (status, message) => vm.with_reason(format!("{status}: {message}"), None),
        }
    }

    fn addresses(&self) -> Vec<Address> {
        let mut addresses = Vec::new();
        for interface in items(&self.0, "/networkInterfaces") {
            for (kind, pointer) in [
                ("InternalIP", "/networkIP"),
                ("InternalIP", "/ipv6Address"),
                ("ExternalIP", "/accessConfigs/0/natIP"),
                ("ExternalIP", "/ipv6AccessConfigs/0/externalIpv6"),
            ] {
                let address = text(interface, pointer);
                addresses.extend((!address.is_empty()).then(|| Address::new(kind, address)));
            }
        }
        addresses
    }
}
