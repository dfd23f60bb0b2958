//! The cluster's VMs and leftover disks in the class's zone, for the orphan sweep.

use std::collections::BTreeSet;

use rootstock_guest_sdk::clouds::gcp::Zone;
use rootstock_guest_sdk::encoding::parse_timestamp;
use rootstock_guest_sdk::json::text;
use rootstock_guest_sdk::{Class, Context, ListedMachine, Result, VmState};
use serde_json::Value;

use crate::compute::Compute;
use crate::disks::{Disk, OWNER_LABEL, VM_LABEL};
use crate::instance::{self, Instance};
use crate::ownership::{Ownership, mark_of};
use crate::spec::Spec;

pub fn machines(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
    let (spec, compute) = (Spec::lenient(class), Compute::new(context, Zone::of_class(class)?));
    let ownership = Ownership::of(class, &spec)?;
    let entry = |name: &str, state, resource: &Value| {
        ListedMachine::new(compute.zone.provider_id(name), name, state)
            .with_created_at(parse_timestamp(text(resource, "/creationTimestamp")))
            .with_cluster_mark(mark_of(resource))
    };
    let disks = Disk::labelled(&compute, OWNER_LABEL, &ownership.digest())?;
    // No filter reaches network tags.
    let instances = compute.list("instances", None, instance::OUTLINE)?;
    let (mut machines, mut names) = (Vec::new(), BTreeSet::new());
    for instance in instances.into_iter().map(Instance) {
        if names.insert(instance.name().to_owned()) && ownership.has_tagged(&instance) {
            machines.push(entry(instance.name(), instance.state(), &instance.0));
        }
    }
    // Under the name of a VM that exists, a leftover would have that VM deleted, whoever's it is.
    for disk in disks.iter().filter(|disk| disk.users().is_empty()) {
        if names.insert(disk.label(VM_LABEL).to_owned()) {
            machines.push(entry(disk.label(VM_LABEL), VmState::Stopped, &disk.0));
        }
    }
    Ok(machines)
}
