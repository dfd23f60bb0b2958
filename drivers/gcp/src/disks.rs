//! Disks that should have gone with their VM, or whose VM never came to be.

use rootstock_guest_sdk::Result;
use rootstock_guest_sdk::clouds::gcp::is_name;
use rootstock_guest_sdk::json::{items, text};
use serde_json::Value;

use crate::compute::Compute;

/// A disk that is to end with its VM bears the VM's name, and the digest of its cluster's tags.
pub const VM_LABEL: &str = "rootstock-dev-vm";
pub const OWNER_LABEL: &str = "rootstock-dev-owner";
/// Compute Engine names a disk after its VM, and may cut a long name to add a suffix.
const KEPT_OF_NAME: usize = 50;

pub struct Disk(pub Value);

pub fn is_named_after(vm: &str, disk: &str) -> bool {
    match vm.get(..KEPT_OF_NAME) {
        Some(start) => disk.starts_with(start),
        None => disk.strip_prefix(vm).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('-').is_some_and(|it| it.parse::<u8>().is_ok())
        }),
    }
}

impl Disk {
    /// `value` is a checked name or a digest. A clone has the labels too, but another name.
    pub fn labelled(compute: &Compute, label: &str, value: &str) -> Result<Vec<Self>> {
        let filter = format!("labels.{label} = \"{value}\"");
        let listed = compute.list_if_permitted(
            "disks",
            &filter,
            "name,status,users,labels,creationTimestamp",
        )?;
        let fits = |disk: &Self| {
            disk.label(label) == value
                && is_name(disk.name())
                && is_name(disk.label(VM_LABEL))
                && is_named_after(disk.label(VM_LABEL), disk.name())
        };
        Ok(listed.into_iter().map(Self).filter(fits).collect())
    }

    pub fn name(&self) -> &str {
        text(&self.0, "/name")
    }

    pub fn label(&self, key: &str) -> &str {
        self.0["labels"][key].as_str().unwrap_or_default()
    }

    /// The URLs of the VMs that it is attached to.
    pub fn users(&self) -> &[Value] {
        items(&self.0, "/users")
    }
}
