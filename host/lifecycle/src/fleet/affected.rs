//! Which sets and deployments a change concerns.

use std::sync::Arc;

use rootstock_api::{
    Machine, MachineDeployment, MachineSet, Meta, Node, OperationState, Phase, Resource, Selector,
    keys,
};

use super::member::is_silent;
use super::memory::{Memory, Replacements};
use super::preservation;
use crate::policy::hold;
use crate::policy::replacement::cut_off_since;
use crate::{Cache, Change, Kind, Subject};

pub fn affected(cache: &Cache, memory: &mut Memory, change: &Change) -> Vec<Subject> {
    let mut subjects = Vec::new();
    match change {
        Change::Machine(old, new) => {
            recount(memory, old.as_ref(), new.as_ref());
            let (old, new) = (old.as_deref(), new.as_deref());
            note_machine(memory, old, new);
            if old.zip(new).is_none_or(|(old, new)| machine_differs(old, new)) {
                old.into_iter().chain(new).for_each(|it| add_owners(cache, it, &mut subjects));
                // A hold on a copy has bound the original too.
                let held = old.filter(|it| it.metadata.annotation(keys::HOLD).is_some());
                let rivals = held.into_iter().flat_map(|it| cache.rivals_of(it));
                rivals.for_each(|it| add_owners(cache, it, &mut subjects));
            }
        }
        Change::Set(old, new) => {
            note_orphaning(memory, old.as_deref(), new.as_deref());
            if let Some(old) = old
                && new.as_ref().is_none_or(|new| new.metadata.uid != old.metadata.uid)
            {
                memory.censuses.remove(&old.metadata.uid);
            }
            for set in old.iter().chain(new) {
                subjects.push(Subject::Set(set.metadata.name.clone()));
                add_deployments(cache, set, &mut subjects);
            }
        }
        Change::Deployment(old, new) => {
            note_orphaning(memory, old.as_deref(), new.as_deref());
            let sets_care =
                old.as_ref().zip(new.as_ref()).is_none_or(|(old, new)| spec_differs(old, new));
            for deployment in old.iter().chain(new) {
                subjects.push(Subject::Deployment(deployment.metadata.name.clone()));
                let sets = cache.sets_owned_by(&deployment.metadata.uid).filter(|_| sets_care);
                subjects.extend(sets.map(|set| Subject::Set(set.metadata.name.clone())));
            }
        }
        Change::Class(old, new)
            if hold::has_changed(
                old.as_deref().map(Resource::meta),
                new.as_deref().map(Resource::meta),
            ) =>
        {
            subjects = held_back(cache);
        }
        Change::Node(Some(old), Some(new)) if !node_differs(old, new) => {}
        Change::Node(old, new) => {
            for machine in old.iter().chain(new).flat_map(|node| cache.claimants_of(node)) {
                for census in memory.censuses_for(&machine.metadata) {
                    census.node_changed(&machine.metadata.name);
                }
                add_owners(cache, machine, &mut subjects);
            }
        }
        _ => {}
    }
    subjects.sort();
    subjects.dedup();
    subjects
}

/// All that may have put off a shrink, for a broken watch or a hold.
pub fn held_back(cache: &Cache) -> Vec<Subject> {
    let sets = cache.sets.iter().map(|set| Subject::Set(set.metadata.name.clone()));
    let deployments =
        cache.deployments.iter().map(|it| Subject::Deployment(it.metadata.name.clone()));
    sets.chain(deployments).collect()
}

fn recount(memory: &mut Memory, old: Option<&Arc<Machine>>, new: Option<&Arc<Machine>>) {
    if let Some(Machine { metadata, .. }) = old.map(AsRef::as_ref) {
        memory.censuses_for(metadata).into_iter().for_each(|census| census.remove(&metadata.name));
    }
    if let Some(new) = new {
        memory.censuses_for(&new.metadata).into_iter().for_each(|census| census.add(new));
    }
}

/// Takes note of what passes, which see only the latest state, could miss.
fn note_machine(memory: &mut Memory, old: Option<&Machine>, new: Option<&Machine>) {
    let failed = new.filter(|new| *new.phase() == Phase::Failed);
    match (old, failed) {
        (Some(old), Some(new)) if old.metadata.uid == new.metadata.uid => {
            if preservation::is_preserved_failed(old) {
                memory.preserved_before.insert(old.metadata.uid.clone());
            }
        }
        (Some(old), _) => drop(memory.preserved_before.remove(&old.metadata.uid)),
        (None, _) => {}
    }
    let Some(latest) = new.or(old) else { return };
    let owner = latest.metadata.controller();
    let Some(set) = owner.and_then(|owner| memory.sets.get_mut(&owner.name)) else { return };
    let Some(new) = new else {
        // A second Machine of this name would be mistaken for the owner of the first one's VM.
        set.creating.remove(&latest.metadata.name);
        return;
    };
    if old.and_then(|old| old.metadata.controller()) != owner {
        set.overshoot.intruded |= !set.creating.contains(&new.metadata.name);
    }
    let was_joining = |old: &Machine| {
        matches!(old.phase(), Phase::Unset | Phase::CrashLoopBackOff | Phase::Pending)
    };
    if old.is_some_and(was_joining) && matches!(new.phase(), Phase::Running | Phase::Available) {
        set.replacements = Replacements::default();
    }
}

fn note_orphaning<T: Resource>(memory: &mut Memory, old: Option<&T>, new: Option<&T>) {
    let (old, new) = (old.map(T::meta), new.map(T::meta));
    if let Some(old) = old.filter(|old| new.is_none_or(|new| new.uid != old.uid)) {
        memory.orphaning.remove(&old.uid);
    }
    if let Some(new) =
        new.filter(|new| new.is_deleting() && new.has_finalizer(keys::ORPHAN_FINALIZER))
    {
        memory.orphaning.insert(new.uid.clone());
    }
}

fn machine_differs(old: &Machine, new: &Machine) -> bool {
    let has_failed =
        |machine: &Machine| machine.status.last_operation.state == OperationState::Failed;
    let is_updating = |machine: &Machine| {
        machine.status.conditions.iter().any(|it| it.kind == keys::IN_PLACE_UPDATE)
    };
    meta_differs(&old.metadata, &new.metadata)
        || old.phase() != new.phase()
        || is_silent(old) != is_silent(new)
        || cut_off_since(old) != cut_off_since(new)
        || preservation::expiry(old) != preservation::expiry(new)
        || ((has_failed(old) || has_failed(new))
            && old.status.last_operation != new.status.last_operation)
        || (is_updating(new) && old.status.conditions != new.status.conditions)
}

fn node_differs(old: &Node, new: &Node) -> bool {
    meta_differs(&old.metadata, &new.metadata)
        || old.metadata.finalizers != new.metadata.finalizers
        || old.spec != new.spec
}

fn spec_differs(old: &MachineDeployment, new: &MachineDeployment) -> bool {
    (old.metadata.generation, &old.metadata.uid) != (new.metadata.generation, &new.metadata.uid)
        || hold::has_changed(Some(&old.metadata), Some(&new.metadata))
}

fn meta_differs(old: &Meta, new: &Meta) -> bool {
    old.uid != new.uid
        || old.generation != new.generation
        || old.deletion_timestamp != new.deletion_timestamp
        || old.labels != new.labels
        || old.annotations != new.annotations
        || old.owner_references != new.owner_references
}

fn add_owners(cache: &Cache, machine: &Machine, subjects: &mut Vec<Subject>) {
    let meta = &machine.metadata;
    let owner = meta.controller().and_then(|owner| cache.sets.get(&owner.name));
    let suitors = meta.controller().is_none().then(|| cache.sets.iter()).into_iter().flatten();
    let suitors = suitors.filter(|set| selects(set.spec.selector.as_ref(), meta));
    for set in owner.into_iter().chain(suitors) {
        subjects.push(Subject::Set(set.metadata.name.clone()));
        add_deployments(cache, set, subjects);
    }
}

fn add_deployments(cache: &Cache, set: &MachineSet, subjects: &mut Vec<Subject>) {
    match set.metadata.controller() {
        Some(owner) if owner.kind == Kind::Deployment.name() => {
            subjects.push(Subject::Deployment(owner.name.clone()));
        }
        Some(_) => {}
        None => {
            let suitors = (cache.deployments.iter())
                .filter(|deployment| selects(deployment.spec.selector.as_ref(), &set.metadata));
            subjects.extend(suitors.map(|it| Subject::Deployment(it.metadata.name.clone())));
        }
    }
}

fn selects(selector: Option<&Selector>, child: &Meta) -> bool {
    selector.is_some_and(|selector| selector.matches(&child.labels))
}
