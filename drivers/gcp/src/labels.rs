//! Changes the labels of a live VM, and of the disks that its class made.

use std::time::Duration;

use rootstock_guest_sdk::clouds::gcp::{Zone, is_name};
use rootstock_guest_sdk::{Class, Context, Error, Machine, Method, Progress, Result, Validation};
use serde_json::{Value, json};

use crate::compute::Compute;
use crate::instance::{self, Instance};
use crate::memo::Memo;
use crate::operations::{self, Operation, PAUSE};
use crate::ownership::{LABEL_PREFIX, Ownership};
use crate::refusal::Stage;
use crate::spec::{Labels, Spec};
use crate::validate;

/// How long the cache is asked to keep the name of an operation. This call has no step state.
const MEMORY: Duration = Duration::from_mins(10);

/// A key in `dropped` is bare if the VM had it, and as `disks[0].labels.KEY` if a disk had.
pub fn set(
    context: &Context,
    class: &Class,
    machine: &Machine,
    dropped: &[String],
) -> Result<Progress> {
    let (spec, (zone, name)) = (class.spec::<Spec>()?, Zone::of_machine(class, machine)?);
    let disks = || spec.disks.iter().enumerate().filter(|(_, disk)| !disk.is_local());
    let mut found = Validation::new();
    validate::labels(&mut found, "providerSpec.labels", &spec.labels);
    for (index, disk) in disks() {
        validate::labels(&mut found, &format!("providerSpec.disks[{index}].labels"), &disk.labels);
    }
    found.into_result()?;

    let (compute, ownership) = (Compute::new(context, zone), Ownership::of(class, &spec));
    let vm = if is_name(name) { Instance::get(&compute, name)? } else { None };
    let Some(vm) = vm.filter(|vm| Memo::of(machine).claims(machine, &ownership, vm)) else {
        return Ok(Progress::Again(Duration::from_mins(1)));
    };
    let is_dropped = |key: &str| dropped.iter().any(|other| other == key);
    let mut is_done =
        follow_class(&compute, &instance::path(name), &vm.0, &spec.labels, &is_dropped)?;
    for (index, wanted) in disks() {
        let Some(path) = vm.own_disk(index).map(|disk| format!("disks/{disk}")) else { continue };
        let Some(disk) = compute.get(&path, "name,labels,labelFingerprint")? else { continue };
        let is_dropped = |key: &str| is_dropped(&format!("disks[{index}].labels.{key}"));
        is_done &= follow_class(&compute, &path, &disk, &wanted.labels, &is_dropped)?;
    }
    Ok(if is_done { Progress::Done } else { Progress::Again(PAUSE) })
}

/// True once the resource shows the labels. A change replaces them all, and holds only if nobody
/// has made another since they were read.
fn follow_class(
    compute: &Compute,
    path: &str,
    resource: &Value,
    wanted: &Labels,
    is_dropped: &dyn Fn(&str) -> bool,
) -> Result<bool> {
    let present = resource["labels"].as_object().cloned().unwrap_or_default();
    let mut labels = present.clone();
    labels.retain(|key, _| key.starts_with(LABEL_PREFIX) || !is_dropped(key));
    labels.extend(wanted.iter().map(|(key, value)| (key.clone(), json!(value))));
    if labels == present {
        return Ok(true);
    }
    let (context, key) = (compute.context, compute.zone.provider_id(path));
    let earlier = Operation::get(compute, context.cache_get::<String>(&key).as_deref())?;
    if earlier.as_ref().is_some_and(Operation::is_running) {
        return Ok(false);
    }
    context.cache_remove(&key);
    let doing = |error: Error| error.context(format!("labelling {path}"));
    let outcome = match earlier.and_then(|operation| operation.failure()) {
        Some(refusal) => Err(refusal),
        None => {
            let body = json!({"labels": labels, "labelFingerprint": resource["labelFingerprint"]});
            let (path, id) = (format!("{path}/setLabels"), operations::fresh_id(compute));
            Operation::start(compute, (Method::Post, &path), &id, Some(&body)).map_err(doing)?
        }
    };
    match outcome {
        Ok(operation) => context.cache_put(&key, &operation.name(), MEMORY),
        Err(refusal) if refusal.status == 412 => {}
        Err(refusal) => return Err(doing(compute.error(&refusal, Stage::Other))),
    }
    Ok(false)
}
