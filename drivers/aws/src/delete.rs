//! Terminates a Machine's instances. Their interfaces and disks go with them.

use rootstock_guest_sdk::{Class, Context, DeleteStep, Error, Machine, Result, VmState};

use crate::{
    account, client_token,
    ec2::{Ec2, Params},
    identity::{Ownership, instance_id},
    initialize::VISIBILITY_POLL,
};

pub fn step(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
    let ec2 = Ec2::new(context, class)?;
    // No read first: an instance that lookups do not show can still be terminated.
    if let Some(id) = instance_id(machine)? {
        return match terminate(&ec2, id)? {
            true => Ok(DeleteStep::deleted(vec![ec2.provider_id(id)])),
            false => {
                account::check_absence(&ec2, class, machine).map(|()| DeleteStep::nothing_found())
            }
        };
    }
    let ids = ids_without_provider_id(&ec2, class, machine)?;
    if ids.is_empty() {
        return Ok(DeleteStep::nothing_found());
    }
    // One at a time, as one bad ID fails a whole request; and one refusal spares no other instance.
    let outcomes: Vec<Result<bool>> = ids.iter().map(|id| terminate(&ec2, id)).collect();
    let accepted = outcomes.into_iter().collect::<Result<Vec<bool>>>().map_err(|mut error| {
        error.nothing_done &= ids.len() == 1;
        error
    })?;
    Ok(match accepted.contains(&false) {
        true => DeleteStep::again(VISIBILITY_POLL),
        false => DeleteStep::deleted(ids.iter().map(|id| ec2.provider_id(id)).collect()),
    })
}

/// The client token finds a launch whose tags lag, or have since been changed in the class.
fn ids_without_provider_id(ec2: &Ec2, class: &Class, machine: &Machine) -> Result<Vec<String>> {
    let mut found = Ownership::of(class)?.named(ec2, &[&machine.name])?;
    if found.is_empty() && !machine.idempotency_key.is_empty() {
        found = client_token::instances(ec2, machine)?;
    }
    Ok(found.into_iter().map(|instance| instance.id).collect())
}

/// False if EC2 does not know the instance.
fn terminate(ec2: &Ec2, id: &str) -> Result<bool> {
    match ec2.call("TerminateInstances", Params::of("InstanceId.1", id)) {
        Ok(_) => Ok(true),
        Err(failure) if failure.is_unknown_instance() => Ok(false),
        Err(failure) => unless_gone(ec2, id, failure.into()),
    }
}

/// A policy that goes by tags also denies the end of an instance that EC2 has forgotten.
fn unless_gone(ec2: &Ec2, id: &str, refusal: Error) -> Result<bool> {
    if !refusal.nothing_done || refusal.throttled {
        return Err(refusal);
    }
    match ec2.with_ids(&[id]).as_deref() {
        Ok([]) => Ok(false),
        Ok([instance]) if instance.state == VmState::Terminal => Ok(true),
        Err(error) if error.throttled => Err(error.clone()),
        _ => Err(refusal),
    }
}
