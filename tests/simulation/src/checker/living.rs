//! **living-node**: while a Node is Ready, nothing that the host infers takes it, its Machine or its VM.

use rootstock_api::{Machine, Node, Phase, keys};
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::LivingNode;
use super::breach::{Verdict, ensure};
use super::drain::{is_deletion_forced, is_ordered_to_go};
use super::truth::Truth;
use crate::api::Change;
use crate::cloud::Vm;
use crate::request::{Request, Verb};

pub(super) fn request(truth: Truth, request: &Request) -> Verdict {
    if request.verb != Verb::DeleteVm {
        return Ok(());
    }
    let is_forced = || {
        let Subject::Machine(name) = &request.subject else { return false };
        truth.seen_machines(name, request).into_iter().any(|it| is_deletion_forced(truth, it))
    };
    for vm in
        truth.cloud.vms.iter().filter(|vm| vm.deleted == Some(request.at) && request.is_about(vm))
    {
        let is_undrained =
            is_surely(truth, vm, request, |node| node.is_ready() && !node.spec.unschedulable);
        ensure(!is_undrained || is_forced(), LivingNode, &vm.machine_name, || {
            format!("{} was ended, and its Ready Node was never drained", vm.provider_id)
        })?;
    }
    Ok(())
}

pub(super) fn change(truth: Truth, change: &Change, cause: Option<&Request>) -> Verdict {
    let (Some(cause), Some(before)) = (cause, &change.before) else { return Ok(()) };
    let Subject::Machine(name) = &cause.subject else { return Ok(()) };
    let is_deletion =
        !before.meta().is_deleting() && (change.removed || change.after.meta().is_deleting());
    let deed = match (before.machine(), change.after.machine()) {
        (Some(before), Some(after)) if is_timed_out(before, after) => "failed for lack of a Node",
        (Some(before), Some(after)) if is_let_go(before, after, change) => "was let go",
        (None, _) if is_deletion && before.kind() == Kind::Node => "removed its Node",
        _ => return Ok(()),
    };
    let Some(vm) = truth.vm_of(name).filter(|vm| vm.is_live() && vm.registered) else {
        return Ok(());
    };
    let machines = truth.seen_machines(name, cause);
    let is_excused = machines.iter().any(|machine| {
        is_ordered_to_go(machine)
            || machine.provider_id() != Some(&vm.provider_id)
            || truth.has_rival(machine, cause)
    });
    let is_sound = |node: &Node| node.is_ready();
    ensure(is_excused || !is_surely(truth, vm, cause, is_sound), LivingNode, name, || {
        format!("{name} {deed}, and the Node on its VM is Ready")
    })
}

fn is_timed_out(before: &Machine, after: &Machine) -> bool {
    *before.phase() == Phase::Pending
        && *after.phase() == Phase::Failed
        && after.status.conditions.is_empty()
}

fn is_let_go(before: &Machine, after: &Machine, change: &Change) -> bool {
    before.metadata.has_finalizer(keys::FINALIZER)
        && (change.removed || !after.metadata.has_finalizer(keys::FINALIZER))
}

/// In every version of the VM's Node that the host may have gone by.
fn is_surely(truth: Truth, vm: &Vm, request: &Request, holds: impl Fn(&Node) -> bool) -> bool {
    let versions = truth.versions(Kind::Node, &vm.node_name, request.told_until(Kind::Node));
    // The newest may be the outcome of this very request.
    let is_its_outcome = request.kind() == Some(Kind::Node);
    versions.into_iter().skip(is_its_outcome.into()).all(|stored| {
        stored
            .and_then(|it| it.node())
            .is_some_and(|node| node.metadata.uid == vm.node_uid && holds(node))
    })
}
