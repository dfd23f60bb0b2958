//! This cluster's VMs and leftovers, from Resource Graph.

use std::collections::BTreeMap;

use rootstock_guest_sdk::{
    Error, ListedMachine, Result, VmState, encoding::parse_timestamp, json::text,
};
use serde_json::Value;

use crate::{
    arm::{Arm, Kind},
    graph::{self, quote},
    names::{self, NIC_SUFFIX, OS_DISK_SUFFIX},
    spec::{CLUSTER_TAG, MARK_TAG, ROLE_TAG, Spec},
    vm,
};

pub fn machines(arm: &Arm, spec: &Spec) -> Result<Vec<ListedMachine>> {
    if !(spec.has_tag(CLUSTER_TAG) && spec.has_tag(ROLE_TAG)) {
        let rule = format!("needs keys that start with {CLUSTER_TAG} and {ROLE_TAG}");
        return Err(Error::invalid("providerSpec.tags", rule));
    }
    let mut listing = Listing { spec, machines: BTreeMap::new(), loose_disks: Vec::new() };
    let keys = spec.ownership_keys();
    graph::rows(arm, &query(spec), &mut |row| {
        if bears(row, &keys) {
            listing.add(row);
        }
    })?;
    Ok(listing.finish())
}

/// Whole tag keys are compared here rather than in the query, whose operators match parts of words.
fn query(spec: &Spec) -> String {
    let types =
        [Kind::Vm, Kind::Nic, Kind::Disk].map(|kind| quote(kind.resource_type())).join(", ");
    format!(
        "Resources | where type in~ ({types}) | where resourceGroup =~ {} \
         | where tostring(tags) contains '{ROLE_TAG}' \
         | project id, type, name, tags, managedBy, \
         attachedTo = tostring(properties.virtualMachine.id), \
         timeCreated = tostring(properties.timeCreated), \
         provisioningState = tostring(properties.provisioningState), \
         powerState = tostring(properties.extended.instanceView.powerState.code) \
         | order by id asc",
        quote(&spec.resource_group)
    )
}

fn bears(row: &Value, keys: &[String]) -> bool {
    let tags = row["tags"].as_object().into_iter().flatten();
    let borne: Vec<String> = tags.map(|(key, _)| key.to_ascii_lowercase()).collect();
    keys.iter().all(|key| borne.contains(key))
}

struct Listing<'a> {
    spec: &'a Spec,
    machines: BTreeMap<String, ListedMachine>,
    loose_disks: Vec<String>,
}

impl Listing<'_> {
    fn add(&mut self, row: &Value) {
        let name = text(row, "/name").to_ascii_lowercase();
        let is = |kind: Kind| text(row, "/type").eq_ignore_ascii_case(kind.resource_type());
        // What is attached is no leftover, and its VM is listed if that is this cluster's.
        let loose = text(row, "/managedBy").is_empty() && text(row, "/attachedTo").is_empty();
        let mark = row["tags"][MARK_TAG].as_str();
        if is(Kind::Vm) {
            let power = text(row, "/powerState").rsplit('/').next().unwrap_or_default();
            let state = vm::state(
                &text(row, "/provisioningState").to_ascii_lowercase(),
                &power.to_ascii_lowercase(),
            );
            let created = parse_timestamp(text(row, "/timeCreated"));
            let machine =
                self.machine(&name, state).with_created_at(created).with_cluster_mark(mark);
            self.machines.insert(name, machine);
        } else if loose && is(Kind::Nic) {
            self.add_leftover(name.strip_suffix(NIC_SUFFIX), mark);
        } else if loose && is(Kind::Disk) {
            self.add_leftover(name.strip_suffix(OS_DISK_SUFFIX), mark);
            self.loose_disks.push(name);
        }
    }

    fn add_leftover(&mut self, vm: Option<&str>, mark: Option<&str>) {
        if let Some(vm) = vm.filter(|vm| !vm.is_empty() && !self.machines.contains_key(*vm)) {
            self.machines
                .insert(vm.to_owned(), self.machine(vm, VmState::Stopped).with_cluster_mark(mark));
        }
    }

    fn machine(&self, name: &str, state: VmState) -> ListedMachine {
        ListedMachine::new(names::provider_id(self.spec, name), name, state)
    }

    /// `a-b-0-data-disk` may be of VM `a` or `a-b`, so a VM that is known has the first claim.
    fn finish(mut self) -> Vec<ListedMachine> {
        let suffixes = self.spec.data_disks().iter().map(names::data_disk_suffix);
        let suffixes: Vec<String> = suffixes.map(|suffix| suffix.to_ascii_lowercase()).collect();
        for disk in std::mem::take(&mut self.loose_disks) {
            if !self.machines.keys().any(|vm| names::is_data_disk_of(vm, &disk)) {
                self.add_leftover(
                    suffixes.iter().find_map(|suffix| disk.strip_suffix(suffix)),
                    None,
                );
            }
        }
        self.machines.into_values().collect()
    }
}
