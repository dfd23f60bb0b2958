//! Finds Machines' instances: by ID where there is one, else by tags.

use rootstock_guest_sdk::{Class, Context, Error, Machine, Result, Vm};

use crate::{
    account, drift,
    ec2::{Ec2, Instance},
    identity::{Ownership, instance_id},
    setup::Setup,
    spec::Spec,
};

/// Five requests' worth of IDs.
pub const MAX_BATCH: u32 = 1000;

pub fn of_all(
    context: &Context,
    class: &Class,
    machines: &[Machine],
) -> Result<Vec<Result<Option<Vm>>>> {
    let ec2 = Ec2::new(context, class)?;
    let (mut ids, mut names) = (Vec::new(), Vec::new());
    for machine in machines {
        match instance_id(machine) {
            Ok(Some(id)) if !ids.contains(&id) => ids.push(id),
            Ok(None) if !names.contains(&&*machine.name) => names.push(&machine.name),
            _ => {}
        }
    }
    let by_id = ec2.with_ids(&ids)?;
    // Without the class's tags, or in a zone's outage, the Machines that have IDs are still answered.
    let by_name = match Ownership::of(class).map(|ownership| ownership.named(&ec2, &names)) {
        Ok(Err(error)) if error.throttled || ids.is_empty() => return Err(error),
        outcome => outcome.flatten(),
    };
    let (setup, spec) = (class.spec().ok(), class.spec::<Spec>().unwrap_or_default());
    let answer = |machine: &Machine| {
        let found = match instance_id(machine)? {
            Some(id) => by_id.iter().find(|instance| instance.id == id),
            None => {
                let all = by_name.as_ref().map_err(Error::clone)?.iter();
                let hits: Vec<_> = all.filter(|each| each.name() == Some(&machine.name)).collect();
                at_most_one(&ec2, hits.iter().copied())?;
                hits.first().copied()
            }
        };
        if found.is_none() {
            account::check_absence(&ec2, class, machine)?;
        }
        Ok(found.map(|instance| {
            let mut vm = vm(&ec2, setup.as_ref(), instance);
            vm.drift = drift::fields(&spec, instance);
            vm
        }))
    };
    Ok(machines.iter().map(answer).collect())
}

pub fn find(ec2: &Ec2, class: &Class, machine: &Machine) -> Result<Option<Instance>> {
    let mut hits = match instance_id(machine)? {
        Some(id) => ec2.with_ids(&[id])?,
        None => Ownership::of(class)?.named(ec2, &[&machine.name])?,
    };
    at_most_one(ec2, hits.iter())?;
    if hits.is_empty() {
        account::check_absence(ec2, class, machine)?;
    }
    Ok(hits.pop())
}

pub fn report(ec2: &Ec2, class: &Class, instance: &Instance) -> Vm {
    vm(ec2, class.spec().ok().as_ref(), instance)
}

/// Without a readable `setup` nobody can say that the instance is initialized.
fn vm(ec2: &Ec2, setup: Option<&Setup>, instance: &Instance) -> Vm {
    let initialized = setup.is_some_and(|setup| setup.is_complete(instance, ec2.context.now()));
    instance.to_vm(ec2.provider_id(&instance.id)).with_initialized(initialized)
}

fn at_most_one<'a>(ec2: &Ec2, hits: impl Iterator<Item = &'a Instance>) -> Result<()> {
    let provider_ids: Vec<String> = hits.map(|instance| ec2.provider_id(&instance.id)).collect();
    if provider_ids.len() > 1 { Err(Error::several(provider_ids)) } else { Ok(()) }
}
