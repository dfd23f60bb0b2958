//! Which subjects of the machine half a change concerns.

use std::sync::Arc;

use rootstock_api::{Budget, Machine, MachineClass, Node, Pod, Resource, keys};

use super::memory::Memory;
use crate::pairing::is_same_vm;
use crate::policy::hold;
use crate::{Cache, Change, Subject, vm_key};

fn machine(machine: &Arc<Machine>) -> Subject {
    Subject::Machine(machine.name().to_owned())
}

pub fn affected(cache: &Cache, memory: &mut Memory, change: &Change) -> Vec<Subject> {
    match change {
        Change::Machine(before, after) => {
            machine_changed(cache, memory, before.as_ref(), after.as_ref())
        }
        Change::Class(before, after) => {
            let states = || before.iter().chain(after);
            let secrets = states().flat_map(|class| class.secret_refs());
            let mut subjects: Vec<Subject> =
                secrets.map(|secret| Subject::Secret(secret.name.clone())).collect();
            subjects.extend(states().take(1).flat_map(|class| class_changed(cache, memory, class)));
            let may_name_it = cache
                .classes
                .iter()
                .filter(|it| it.metadata.annotation(keys::FALLBACK_CLASSES).is_some());
            subjects.extend(may_name_it.map(|class| Subject::Class(class.name().to_owned())));
            subjects.extend(hold_changed(cache, before, after));
            subjects
        }
        Change::Secret(before, after) => {
            let name = before.iter().chain(after).next().map_or("", |secret| secret.name());
            let users = cache
                .classes_using_secret(name)
                .flat_map(|class| class_changed(cache, memory, class));
            users.chain([Subject::Secret(name.to_owned())]).collect()
        }
        Change::Node(before, after) => {
            node_changed(cache, memory, before.as_deref(), after.as_deref())
        }
        Change::Budget(before, after) => {
            budget_changed(memory, before.as_deref(), after.as_deref())
        }
        Change::Attachment(before, after) => {
            let Some(attachment) = after.as_ref().or(before.as_ref()) else { return Vec::new() };
            let volume =
                attachment.spec.source.persistent_volume_name.as_deref().unwrap_or_default();
            memory.shared.drains.volume_changed(volume)
        }
        Change::Set(before, after) => hold_changed(cache, before, after),
        Change::Deployment(before, after) => hold_changed(cache, before, after),
    }
}

/// All Machines, since this is rare.
fn hold_changed<T: Resource>(
    cache: &Cache,
    before: &Option<Arc<T>>,
    after: &Option<Arc<T>>,
) -> Vec<Subject> {
    if !hold::has_changed(before.as_deref().map(T::meta), after.as_deref().map(T::meta)) {
        return Vec::new();
    }
    cache.machines.iter().map(machine).chain([Subject::Sweep]).collect()
}

fn machine_changed(
    cache: &Cache,
    memory: &mut Memory,
    before: Option<&Arc<Machine>>,
    after: Option<&Arc<Machine>>,
) -> Vec<Subject> {
    let mut subjects = Vec::from_iter(after.or(before).map(machine));
    subjects.extend(before.into_iter().flat_map(|before| cache.rivals_of(before)).map(machine));
    let classes = [before, after].map(|machine| machine.map(|machine| &machine.spec.class.name));
    if classes[0] != classes[1] {
        subjects.extend(classes.into_iter().flatten().cloned().map(Subject::Class));
    }
    if let Some((before, None)) = before.map(|before| (before, after)) {
        let record = memory.machines.get_mut(before.name());
        if let Some(record) = record.filter(|record| record.uid == before.metadata.uid) {
            record.vanished = Some(Arc::clone(before));
        }
        memory
            .shared
            .listings
            .vanished
            .push(before.provider_id().map_or(before.name().into(), vm_key).into());
        subjects.push(Subject::Sweep);
    }
    subjects
}

fn class_changed(cache: &Cache, memory: &mut Memory, class: &MachineClass) -> Vec<Subject> {
    memory.classes.refresh(cache, class.name());
    class_and_machines(cache, class)
}

fn class_and_machines(cache: &Cache, class: &MachineClass) -> Vec<Subject> {
    let machines = cache.machines_of_class(class.name()).map(machine);
    let own =
        [Subject::Class, Subject::Survey, Subject::Notices].map(|it| it(class.name().to_owned()));
    own.into_iter().chain([Subject::Sweep]).chain(machines).collect()
}

fn node_changed(
    cache: &Cache,
    memory: &mut Memory,
    before: Option<&Node>,
    after: Option<&Node>,
) -> Vec<Subject> {
    let states = || before.into_iter().chain(after);
    // A Node that our finalizer held cannot have been deleted unseen. If it is missing all the same,
    // the cluster was restored or replaced, and that is no order to delete Machines.
    let deleted = before.filter(|node| {
        after.is_none()
            && (node.metadata.is_deleting() || !node.metadata.has_finalizer(keys::NODE_FINALIZER))
    });
    for node in states() {
        for owner in cache.claimants_of(node).filter(|claimant| is_same_vm(claimant, node)) {
            if let Some(record) = memory.machines.get_mut(owner.name()) {
                let is_managed = !node.metadata.annotations.contains_key(keys::NOT_MANAGED);
                record.upkeep.node_vanished =
                    deleted.is_some() && is_managed && !owner.status.conditions.is_empty();
            }
        }
    }
    let drains = states().filter_map(|node| memory.shared.drains.owner_of(node.name()));
    let exposed = after.filter(|node| {
        before.is_none_or(|it| it.spec != node.spec) && memory.cannot_taint(cache, node)
    });
    let exposed = exposed.map(|node| Subject::Node(node.name().to_owned()));
    states()
        .flat_map(|node| cache.claimants_of(node))
        .map(machine)
        .chain(drains)
        .chain(exposed)
        .collect()
}

fn budget_changed(
    memory: &mut Memory,
    before: Option<&Budget>,
    after: Option<&Budget>,
) -> Vec<Subject> {
    let eased = match (before, after) {
        (Some(before), None) => before,
        (Some(before), Some(after)) if before.spec != after.spec => before,
        (_, Some(after)) if after.status.disruptions_allowed > 0 => after,
        _ => return Vec::new(),
    };
    memory.shared.drains.budget_eased(eased)
}

pub fn pod_changed(memory: &mut Memory, pod: &Arc<Pod>, is_gone: bool) -> Vec<Subject> {
    Vec::from_iter(memory.shared.drains.pod_changed(pod, is_gone))
}

pub fn driver_changed(cache: &Cache, memory: &mut Memory, provider: &str) -> Vec<Subject> {
    let classes = cache.classes.iter().filter(|class| class.provider.to_lowercase() == provider);
    let woken = classes.flat_map(|class| {
        memory.classes.start_over(cache, class.name());
        class_and_machines(cache, class)
    });
    woken.collect()
}
