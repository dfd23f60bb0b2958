//! **always-deletable** and **no-leak**: what the host removes, and what it leaves.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rootstock_api::{Machine, Node, Resource, keys};
use rootstock_lifecycle::driver::{Answer, Code, Deletion};
use rootstock_lifecycle::{Kind, Outcome, Subject};

use super::breach::Promise::{AlwaysDeletable, NoLeak, TwoWitnesses};
use super::breach::{Verdict, ensure};
use super::drain::is_deletion_forced;
use super::truth::{Truth, can_be_paired};
use crate::api::Change;
use crate::request::{Request, Verb};

#[derive(Default)]
pub(super) struct Rules {
    /// The UIDs of Machines that were ever deleted.
    deleted: BTreeSet<String>,
    /// By Machine UID, when the driver last gave a final answer about its deletion.
    deletion_ended: BTreeMap<String, Timestamp>,
    /// The names of Nodes that another than the host deleted.
    deleted_nodes: BTreeSet<String>,
}

impl Rules {
    pub(super) fn request(&mut self, request: &Request) -> Verdict {
        let Some(machine) = request.machine().filter(|_| request.verb == Verb::DeleteVm) else {
            return Ok(());
        };
        let is_final = match &request.outcome {
            Outcome::Driver(Ok(Answer::Deleted { progress, .. })) => {
                !matches!(progress, Deletion::Again(_))
            }
            Outcome::Driver(Err(error)) => error.code == Code::NotFound,
            _ => false,
        };
        if is_final {
            self.deletion_ended.insert(machine.uid.clone(), request.at);
        }
        let name = &machine.name;
        let is_wanted = !machine.uid.is_empty() && !self.deleted.contains(&machine.uid);
        ensure(!is_wanted, TwoWitnesses, name, || {
            format!("the VM of {name} was deleted, and the Machine was not")
        })
    }

    pub(super) fn change(
        &mut self,
        truth: Truth,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        let was_deleting = change.before.as_ref().is_some_and(|before| before.meta().is_deleting());
        let is_deletion = !was_deleting && (change.removed || change.after.meta().is_deleting());
        if let Some(node) = change.after.node().filter(|_| is_deletion) {
            return self.node_deleted(truth, node, change.by_host);
        }
        let Some(machine) = change.after.machine() else { return Ok(()) };
        if is_deletion {
            self.deleted.insert(machine.metadata.uid.clone());
        }
        let Some(cause) = cause else { return Ok(()) };
        let name = machine.name();
        if is_deletion && matches!(cause.subject, Subject::Machine(_)) {
            self.check_node_was_deleted(truth, name, cause)?;
        }
        // Another's finalizer can keep the Machine after the host has let it go.
        let was_held =
            change.before.as_ref().is_some_and(|it| it.meta().has_finalizer(keys::FINALIZER));
        if was_held && (change.removed || !machine.metadata.has_finalizer(keys::FINALIZER)) {
            return self.check_release(truth, machine, cause);
        }
        let has_vm = || truth.vm_of(name).is_some_and(|vm| vm.machine_uid == machine.metadata.uid);
        ensure(!(change.removed && has_vm()), NoLeak, name, || {
            format!("{name} had a VM and no finalizer")
        })
    }

    fn node_deleted(&mut self, truth: Truth, node: &Node, by_host: bool) -> Verdict {
        if !by_host {
            self.deleted_nodes.insert(node.name().to_owned());
            return Ok(());
        }
        let Some(vm) = truth.vm_under(node) else { return Ok(()) };
        // On Azure, a launch that landed late may have made a new VM of this name.
        ensure(!(vm.is_live() && vm.registered && !vm.was_missed), NoLeak, &vm.machine_name, || {
            format!("the Node {} was deleted while its VM lives", node.name())
        })
    }

    fn check_node_was_deleted(&self, truth: Truth, name: &str, cause: &Request) -> Verdict {
        let was_deleted = (truth.vm_of(name))
            .is_some_and(|vm| vm.deleted.is_some() || self.deleted_nodes.contains(&vm.node_name));
        let is_gone = |node: Option<&Node>| node.is_none_or(|node| node.metadata.is_deleting());
        let seemed_gone =
            truth.nodes_of(name, cause.told_until(Kind::Node)).into_iter().any(is_gone);
        ensure(was_deleted && seemed_gone, TwoWitnesses, name, || {
            format!("{name} deleted itself, and nobody had deleted its Node")
        })
    }

    /// What a launch makes after the driver's last answer is the sweep's to find.
    fn check_release(&self, truth: Truth, machine: &Machine, cause: &Request) -> Verdict {
        let name = machine.name();
        if truth.has_rival(machine, cause) {
            return Ok(());
        }
        let ended = self.deletion_ended.get(&machine.metadata.uid).copied();
        ensure(ended.is_some(), AlwaysDeletable, name, || {
            format!("{name} was let go without the driver's last word")
        })?;
        let was_there = |made: Timestamp| Some(made) < ended;
        // One that has taken up a namesake's VM leaves its own hidden one to the sweep.
        let has_namesakes = machine.provider_id().is_some_and(|id| {
            truth.cloud.vms.iter().any(|vm| vm.provider_id == id && vm.machine_name == name)
                && truth.vms_of(name).all(|vm| vm.provider_id != id)
        });
        let has_vm = truth.vms_of(name).any(|vm| {
            !has_namesakes && vm.costs_money() && !vm.was_missed && was_there(vm.launched)
        });
        let has_nic = truth.cloud.nics.get(name).is_some_and(|(_, made)| was_there(*made))
            && !truth.cloud.missed_nics.contains(name);
        ensure(!has_vm && !has_nic, NoLeak, name, || {
            format!("{name} was let go, and its VM or NIC is still there")
        })?;
        // A forced deletion does not wait for a broken watch to show the Node.
        let from = if is_deletion_forced(truth, machine) {
            cause.told_until(Kind::Node)
        } else {
            cause.excused_from(Kind::Node)
        };
        let stays = |node: Option<&Node>| {
            node.zip(truth.vm_of(name))
                .is_some_and(|(node, vm)| !node.metadata.is_deleting() && can_be_paired(node, vm))
        };
        let is_left = machine.provider_id().is_some()
            && truth.settings.has_target_cluster
            && truth.vms_of(name).next().is_some()
            && truth.nodes_of(name, from).into_iter().all(stays);
        ensure(!is_left, NoLeak, name, || format!("{name} was let go, and its Node is still there"))
    }
}
