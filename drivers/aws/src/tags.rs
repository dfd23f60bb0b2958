//! Changes the tags of a live instance, and of the volumes and interfaces that its class made.

use std::time::Duration;

use rootstock_guest_sdk::{Class, Context, Machine, Progress, Result};

use crate::{
    ec2::{Ec2, Instance, Params},
    identity::{CLUSTER_KEY, MARK_TAG, ROLE_KEY},
    spec::{Backing, Spec},
    status,
};

pub fn set(
    context: &Context,
    class: &Class,
    machine: &Machine,
    dropped: &[String],
) -> Result<Progress> {
    let (ec2, spec) = (Ec2::new(context, class)?, class.spec::<Spec>()?);
    let Some(instance) = status::find(&ec2, class, machine)? else {
        return Ok(Progress::Again(Duration::from_mins(1)));
    };
    let mut resources = Params::default();
    for (number, id) in (1..).zip(made_by_class(&spec, &instance)) {
        resources.put(&format!("ResourceId.{number}"), id);
    }
    let removed = dropped.iter().map(|key| (key, None)).collect();
    let wanted = spec.tags.iter().map(|(key, value)| (key, Some(value))).collect();
    // Removal comes first, as a resource holds fifty tags at most.
    change(&ec2, "DeleteTags", resources.clone(), removed)?;
    change(&ec2, "CreateTags", resources, wanted)?;
    Ok(Progress::Done)
}

fn change(
    ec2: &Ec2,
    action: &str,
    mut params: Params,
    mut tags: Vec<(&String, Option<&String>)>,
) -> Result<()> {
    tags.retain(|(key, _)| {
        !(key.contains(CLUSTER_KEY)
            || key.contains(ROLE_KEY)
            || ["Name", MARK_TAG].contains(&key.as_str()))
    });
    // `DeleteTags` without a tag removes them all.
    if tags.is_empty() {
        return Ok(());
    }
    for (number, (key, value)) in (1..).zip(tags) {
        params.put(&format!("Tag.{number}.Key"), key);
        params.put_some(&format!("Tag.{number}.Value"), value);
    }
    Ok(ec2.call(action, params).map(drop)?)
}

/// Other volumes belong to workloads, and other interfaces to the cluster's network.
fn made_by_class<'a>(spec: &Spec, instance: &'a Instance) -> Vec<&'a str> {
    let mut ids = vec![&*instance.id];
    for volume in &instance.volumes {
        let is_named = spec.block_devices.iter().any(|device| {
            device.device_name == volume.device
                && matches!(device.backing(), Some(Backing::Ebs(ebs)) if ebs.delete_on_termination.unwrap_or(true) == volume.ends_with_instance)
        });
        ids.extend((is_named || volume.device == instance.root_device).then_some(&*volume.id));
    }
    for (position, wanted) in (0..).zip(&spec.network_interfaces) {
        ids.extend(instance.interface_at(wanted.place(position)).map(|interface| &*interface.id));
    }
    ids
}
