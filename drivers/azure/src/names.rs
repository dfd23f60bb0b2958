//! What a Machine's resources are called. Existing VMs are found by these names alone.

use rootstock_guest_sdk::{Machine, Result, Vm, VmState};

use crate::spec::{DataDisk, Spec};

pub const NIC_SUFFIX: &str = "-nic";
pub const OS_DISK_SUFFIX: &str = "-os-disk";

pub struct Names {
    pub vm: String,
    pub provider_id: String,
}

impl Names {
    pub fn of(spec: &Spec, machine: &Machine) -> Result<Self> {
        let vm = machine.vm_id()?.unwrap_or(&machine.name).to_ascii_lowercase();
        let provider_id = machine.provider_id.clone().unwrap_or_else(|| provider_id(spec, &vm));
        Ok(Self { vm, provider_id })
    }

    pub fn nic(&self) -> String {
        format!("{}{NIC_SUFFIX}", self.vm)
    }

    pub fn os_disk(&self) -> String {
        format!("{}{OS_DISK_SUFFIX}", self.vm)
    }

    pub fn data_disk(&self, disk: &DataDisk) -> String {
        format!("{}{}", self.vm, data_disk_suffix(disk))
    }

    pub fn in_state(&self, state: VmState) -> Vm {
        Vm::new(&self.provider_id, state).with_node_name(&self.vm)
    }
}

pub fn provider_id(spec: &Spec, vm: &str) -> String {
    format!("azure:///{}/{vm}", &*spec.location)
}

pub fn data_disk_suffix(disk: &DataDisk) -> String {
    match disk.name.get() {
        Some(name) => format!("-{name}-{}-data-disk", disk.lun),
        None => format!("-{}-data-disk", disk.lun),
    }
}

/// Whether some class could have given this name to a data disk of `vm`, which is in lower case.
pub fn is_data_disk_of(vm: &str, disk: &str) -> bool {
    let disk = disk.to_ascii_lowercase();
    let middle = disk.strip_prefix(vm).and_then(|rest| rest.strip_suffix("-data-disk"));
    let lun = middle.filter(|middle| middle.starts_with('-')).and_then(|it| it.rsplit('-').next());
    lun.is_some_and(|lun| lun.parse::<u32>().is_ok())
}
