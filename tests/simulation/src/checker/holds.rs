//! Nothing under a hold is drained, failed, deleted or ended, and a deletion waits for its hooks.

use rootstock_api::{Machine, Phase, Resource, duration, keys};
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::Hold;
use super::breach::{Verdict, ensure};
use super::drain::is_ordered_to_go;
use super::truth::Truth;
use crate::api::{Change, Stored};
use crate::request::{Request, Verb};

pub(super) fn request(truth: Truth, request: &Request) -> Verdict {
    let hook = match (request.verb, request.kind()) {
        (Verb::DeleteVm, _) => keys::PRE_TERMINATE_HOOK,
        (Verb::Evict, _) | (Verb::Delete, Some(Kind::Pod | Kind::Node)) => keys::PRE_DRAIN_HOOK,
        _ => return Ok(()),
    };
    match &request.subject {
        Subject::Machine(name) => {
            let Some(machine) = truth.api.machine(name) else { return Ok(()) };
            check(truth, machine, request, "disturbed")?;
            check_hooks(truth, name, hook, request)
        }
        // One that the cloud has begun to delete is seen through.
        _ if truth
            .cloud
            .vms
            .iter()
            .any(|vm| vm.deleted == Some(request.at) && request.is_about(vm)) =>
        {
            let class = request.call().map_or("", |call| &call.class.name);
            ensure(
                !is_surely_held(truth, Kind::Class, class, request),
                Hold,
                request.name(),
                || format!("the held class {class} was swept"),
            )
        }
        _ => Ok(()),
    }
}

pub(super) fn change(truth: Truth, change: &Change, cause: Option<&Request>) -> Verdict {
    let (Some(cause), Some(before)) = (cause, &change.before) else { return Ok(()) };
    let Some((before, after)) = before.machine().zip(change.after.machine()) else { return Ok(()) };
    if !before.metadata.is_deleting() && (change.removed || after.metadata.is_deleting()) {
        return check(truth, before, cause, "deleted");
    }
    if *before.phase() != Phase::Failed && *after.phase() == Phase::Failed {
        return check(truth, before, cause, "failed");
    }
    Ok(())
}

fn check(truth: Truth, machine: &Machine, cause: &Request, deed: &str) -> Verdict {
    let name = machine.name();
    let set = machine.metadata.controller().and_then(|it| truth.api.get(Kind::Set, &it.name));
    let has_one_owner = |kind, child: &Stored| {
        let versions = truth.versions(kind, &child.key, cause.told_until(kind));
        versions
            .iter()
            .all(|it| it.is_some_and(|it| it.meta().controller() == child.meta().controller()))
    };
    let pool =
        set.filter(|set| has_one_owner(Kind::Set, set)).and_then(|set| set.meta().controller());
    let pool = pool.filter(|pool| truth.api.deployments().any(|it| it.metadata.uid == pool.uid));
    // A Node counts once the host has paired it.
    let node = machine.node_name().and_then(|name| truth.api.node(name));
    let node = node.filter(|node| node.metadata.label(keys::MACHINE_NAME) == Some(name));
    let holders = [
        (Kind::Machine, Some(name)),
        (Kind::Node, node.map(|node| node.name())),
        (Kind::Deployment, pool.map(|pool| &*pool.name)),
        (Kind::Class, Some(&*machine.spec.class.name)),
    ];
    let holder = holders
        .into_iter()
        .find(|(kind, name)| name.is_some_and(|it| is_surely_held(truth, *kind, it, cause)));
    ensure(holder.is_none(), Hold, name, || format!("{name} was {deed} under a hold on {holder:?}"))
}

fn is_surely_held(truth: Truth, kind: Kind, name: &str, request: &Request) -> bool {
    let is_held =
        |it: Option<&Stored>| it.is_some_and(|it| it.meta().annotation(keys::HOLD).is_some());
    is_held(truth.api.get(kind, name).map(AsRef::as_ref))
        && truth.versions(kind, name, request.told_until(kind)).into_iter().all(is_held)
}

/// Either kind of hook lasts at least its time from the deletion on.
fn check_hooks(truth: Truth, name: &str, prefix: &str, request: &Request) -> Verdict {
    let waits = |machine: &&Machine| {
        let hooks = machine.metadata.annotations.iter().filter(|(key, _)| key.starts_with(prefix));
        let mut limits = hooks.map(|(_, limit)| duration::parse(limit));
        let deleted = machine.metadata.deletion_timestamp.filter(|_| !is_ordered_to_go(machine));
        deleted
            .is_some_and(|at| limits.any(|limit| !limit.is_ok_and(|it| truth.has_passed(at, it))))
    };
    // What is left once the VM has ended is cleared without a wait.
    let has_vm = truth
        .vm_of(name)
        .is_some_and(|vm| vm.is_live() && !vm.was_missed || vm.deleted == Some(request.at));
    let is_early = has_vm && truth.seen_machines(name, request).iter().all(waits);
    ensure(!is_early, Hold, name, || format!("{name} did not wait for its hook {prefix}"))
}

/// By itself, its Node or a copy.
pub(super) fn may_be_held(truth: Truth, machine: &Machine, cause: &Request) -> bool {
    let nodes = truth.nodes_of(machine.name(), cause.told_until(Kind::Node));
    let seen = truth.seen_machines(machine.name(), cause).into_iter().map(|it| &it.metadata);
    let all = nodes.into_iter().flatten().map(|node| &node.metadata).chain(seen);
    let copies = truth
        .api
        .machines()
        .filter(|it| it.provider_id().is_some() && it.provider_id() == machine.provider_id());
    all.chain(copies.map(|it| &it.metadata)).any(|meta| meta.annotation(keys::HOLD).is_some())
}
