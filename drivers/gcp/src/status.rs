//! Finds Machines' VMs, many to a request.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::clouds::gcp::{Zone, is_name};
use rootstock_guest_sdk::{Class, Context, Error, Level, Machine, Result, Vm, VmState};

use crate::compute::Compute;
use crate::instance::Instance;
use crate::memo::Memo;
use crate::operations::Operation;
use crate::ownership::Ownership;
use crate::{drift, maintenance, spec::Spec};

/// Each Machine without a VM costs a request of its own, and all must fit into one call.
pub const MAX_BATCH: u32 = 200;
/// Half of the time that a call has by default.
const PATIENCE: Duration = Duration::from_secs(30);

/// What one zone has said.
struct Findings<'a> {
    by_name: BTreeMap<&'a str, Result<Option<Instance>>>,
    /// Of the preemptible VMs that have stopped.
    history: Vec<Operation>,
}

pub fn of_all(
    context: &Context,
    class: &Class,
    machines: &[Machine],
) -> Result<Vec<Result<Option<Vm>>>> {
    let (spec, deadline) = (Spec::lenient(class), context.now() + PATIENCE);
    let ownership = Ownership::of(class, &spec);
    let places = Vec::from_iter(machines.iter().map(|machine| {
        let place = Zone::of_machine(class, machine)?;
        match (&machine.provider_id, &ownership) {
            (None, Err(error)) => Err(error.clone()),
            _ => Ok(place),
        }
    }));
    // There are several only if the class has been moved.
    let mut zones: Vec<(&Zone, Result<Findings>)> = Vec::new();
    for (zone, _) in places.iter().flatten() {
        if zones.iter().all(|(known, _)| *known != zone) {
            let here =
                places.iter().flatten().filter(|(other, name)| other == zone && is_name(name));
            let names = Vec::from_iter(here.map(|(_, name)| *name));
            match ask(&Compute::new(context, zone.clone()), &names, deadline) {
                Err(error) if error.throttled => return Err(error),
                findings => zones.push((zone, findings)),
            }
        }
    }
    let answer = |(machine, place): (&Machine, &Result<(Zone, &str)>)| {
        let (zone, name) = place.as_ref().map_err(Error::clone)?;
        let findings = zones.iter().find(|(known, _)| *known == zone).map(|(_, it)| it.as_ref());
        let Some(findings) = findings.transpose().map_err(Error::clone)? else { return Ok(None) };
        let found =
            findings.by_name.get(name).map_or(Ok(&None), Result::as_ref).map_err(Error::clone)?;
        let found = found.as_ref().filter(|it| Memo::of(machine).claims(machine, &ownership, it));
        Ok(found.map(|instance| {
            let mut vm =
                instance.report(&machine.provider_id.clone().unwrap_or(zone.provider_id(name)));
            vm.drift = drift::fields(&spec, zone, instance);
            vm.notice = maintenance::notice(instance, context.now());
            match was_preempted(instance, &findings.history) {
                true => vm.with_state(VmState::Terminal).with_reason("it was preempted", None),
                false => vm,
            }
        }))
    };
    Ok(machines.iter().zip(&places).map(answer).collect())
}

fn ask<'a>(compute: &Compute, names: &[&'a str], deadline: SystemTime) -> Result<Findings<'a>> {
    let mut by_name = BTreeMap::new();
    if names.len() > 1 {
        for instance in Instance::with_names(compute, names)? {
            if let Some(name) = names.iter().find(|name| **name == instance.name()) {
                by_name.insert(*name, Ok(Some(instance)));
            }
        }
    }
    // Nothing says that a listing is up to date, so a miss is asked about by itself.
    let mut obstacle: Option<Error> = None;
    for name in names {
        if compute.context.now() > deadline {
            obstacle.get_or_insert(Error::unavailable("no time was left to look for its VM"));
        }
        let read = || obstacle.clone().map_or_else(|| Instance::get(compute, name), Err);
        if let Err(error) = by_name.entry(*name).or_insert_with(read)
            && error.throttled
        {
            obstacle = Some(error.clone());
        }
    }
    let found = by_name.values().flatten().flatten();
    let stopped = Vec::from_iter(found.filter(|it| may_be_preempted(it)).map(Instance::name));
    // Without it they count as stopped, and all the others are still answered.
    let history = Operation::history(compute, &stopped).unwrap_or_else(|error| {
        compute.context.log(Level::Warn, error.message);
        Vec::new()
    });
    Ok(Findings { by_name, history })
}

fn may_be_preempted(instance: &Instance) -> bool {
    instance.is_preemptible() && instance.state() == VmState::Stopped
}

/// A person's stop looks the same, and is not final. Nor is a preemption that a start has followed.
fn was_preempted(instance: &Instance, history: &[Operation]) -> bool {
    may_be_preempted(instance)
        && history.iter().any(|operation| {
            operation.is("compute.instances.preempted")
                && operation.target_id() == instance.id()
                && operation.began() >= instance.time("/lastStartTimestamp")
        })
}
