//! **always-deletable**, **no-leak**, and the part of **bounded-rollout** that guards pods: what
//! the host removes, and what it leaves.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rootstock_api::{Machine, Node};
use rootstock_lifecycle::Subject;

use super::bounds::{BLINDNESS, CLOUD_DELAY, TIMING};
use super::{Verdict, ensure, node_of, vm_of, vm_under, vms_of, was_known_ready};
use crate::prelude::*;
use crate::{Change, Vm};

/// A Node that has not been Ready for this long is drained by force.
const BROKEN_FOR: Duration = mins(5);

#[derive(Default)]
pub(super) struct Judge {
    /// The UIDs of Machines that were ever deleted.
    doomed: BTreeSet<String>,
    /// By Machine UID, when the driver last gave a final answer about its deletion.
    deletion_ended: BTreeMap<String, Timestamp>,
    /// By Machine name, from when its drain may be forced.
    forced_from: BTreeMap<String, Timestamp>,
    /// By Machine name, since when its Node has not been Ready.
    broken_since: BTreeMap<String, Timestamp>,
    /// The names of Nodes that another than the host deleted.
    deleted_nodes: BTreeSet<String>,
}

impl Judge {
    pub(super) fn request(&mut self, world: &World, request: &Request) -> Verdict {
        let name = request.name();
        if let (Verb::Delete | Verb::Evict, Some(target)) = (request.verb, request.action.target())
        {
            let is_exact = !matches!(target.kind, Kind::Pod | Kind::Node) || !target.uid.is_empty();
            return ensure(is_exact, "bounded-rollout", name, || {
                format!("{target} was removed by name alone")
            });
        }
        let Some(machine) = request.machine().filter(|_| request.verb == Verb::DeleteVm) else {
            return Ok(());
        };
        let is_wanted = !machine.uid.is_empty() && !self.doomed.contains(&machine.uid);
        ensure(!is_wanted, "two-witnesses", name, || {
            format!("the VM of {name} was deleted, and the Machine was not")
        })?;
        if let Outcome::Driver(Ok(driver::Answer::Deleted { progress, .. })) = &request.outcome
            && !matches!(progress, driver::Deletion::Again(_))
        {
            self.deletion_ended.insert(machine.uid.clone(), request.at);
        }
        // Without an ID the host cannot know the Node; the lookup before each try is best effort.
        let ended = vm_of(world, name)
            .filter(|vm| vm.deleted == Some(request.at) && machine.provider_id.is_some());
        ended.map_or(Ok(()), |vm| self.check_drained(world, vm, request))
    }

    pub(super) fn change(
        &mut self,
        world: &World,
        change: &Change,
        cause: Option<&Request>,
    ) -> Verdict {
        let was_deleting = change.before.as_ref().is_some_and(|before| before.meta().is_deleting());
        let is_deletion = !was_deleting && (change.removed || change.after.meta().is_deleting());
        if let Some(machine) = change.after.machine() {
            self.note_machine(world, machine, is_deletion);
            if is_deletion
                && cause.is_some_and(|cause| matches!(cause.subject, Subject::Machine(_)))
            {
                self.check_node_was_deleted(world, machine.name())?;
            }
            if change.removed && change.by_host && machine.metadata.has_finalizer(keys::FINALIZER) {
                self.check_release(world, machine, cause)?;
            } else if change.removed && change.by_host {
                let name = machine.name();
                ensure(
                    vm_of(world, name).is_none_or(|vm| vm.machine_uid != machine.metadata.uid),
                    "no-leak",
                    name,
                    || format!("{name} had a VM and no finalizer"),
                )?;
            }
        } else if let Some(node) = change.after.node() {
            self.note_node(world, node);
            if is_deletion && !change.by_host {
                self.deleted_nodes.insert(node.name().to_owned());
            } else if is_deletion && let Some(vm) = vm_under(world, node.name()) {
                // On Azure, a launch that landed late may have made a new VM of this name.
                let is_in_use = vm.is_live() && vm.registered;
                ensure(!is_in_use, "no-leak", &vm.machine_name, || {
                    format!("the Node {} was deleted while its VM lives", node.name())
                })?;
            }
        } else if let Some(pod) = change.after.pod()
            && !was_deleting
            && cause.is_some_and(|cause| cause.verb == Verb::Delete)
            && let Some(vm) = vm_under(world, &pod.spec.node_name).filter(|vm| vm.is_live())
        {
            ensure(self.may_force(world, vm), "bounded-rollout", &vm.machine_name, || {
                format!(
                    "the pod {} was deleted past its budget, in a drain that is not forced",
                    pod.name()
                )
            })?;
        }
        Ok(())
    }

    fn note_machine(&mut self, world: &World, machine: &Machine, is_deletion: bool) {
        if is_deletion {
            self.doomed.insert(machine.metadata.uid.clone());
            self.allow_force(machine.name(), world.now() + world.settings.drain_timeout);
        }
        if machine.metadata.label(keys::FORCE_DELETION).is_some() {
            self.allow_force(machine.name(), world.now());
        }
    }

    /// In-place updates and the sweep drain too; their clocks start no later than the cordon.
    fn note_node(&mut self, world: &World, node: &Node) {
        let Some(name) = vm_under(world, node.name()).map(|vm| &vm.machine_name) else { return };
        let is_selected = node.metadata.label(keys::SELECTED_FOR_UPDATE).is_some();
        if node.spec.unschedulable || is_selected {
            self.allow_force(name, world.now() + world.settings.drain_timeout);
        }
        let ready = node.condition("Ready").filter(|ready| ready.status != "True");
        if let Some(since) = ready.and_then(|ready| ready.last_transition_time) {
            self.broken_since.entry(name.clone()).or_insert(since);
        } else if let Some(since) = self.broken_since.remove(name)
            && world.since(since) + BLINDNESS + TIMING >= BROKEN_FOR
        {
            self.allow_force(name, since + BROKEN_FOR);
        }
    }

    fn allow_force(&mut self, machine: &str, from: Timestamp) {
        let earliest = self.forced_from.entry(machine.to_owned()).or_insert(from);
        *earliest = from.min(*earliest);
    }

    fn may_force(&self, world: &World, vm: &Vm) -> bool {
        let (name, latest) = (&vm.machine_name, world.now() + TIMING);
        self.forced_from.get(name).is_some_and(|from| *from <= latest)
            || self.broken_since.get(name).is_some_and(|since| *since + BROKEN_FOR <= latest)
    }

    fn check_drained(&self, world: &World, vm: &Vm, request: &Request) -> Verdict {
        let name = &vm.machine_name;
        let was_known = |node: &&Node| node.metadata.created() + BLINDNESS < request.sent;
        let Some(node) = node_of(world, name).filter(was_known) else { return Ok(()) };
        let pod = world
            .api
            .pods()
            .find(|pod| pod.spec.node_name == node.name() && !pod.metadata.is_deleting());
        let is_spared = pod.is_none()
            || self.may_force(world, vm)
            || (request.subject == Subject::Sweep && !was_known_ready(node, request));
        ensure(is_spared, "bounded-rollout", name, || {
            format!("the VM of {name} was deleted under a pod that was never evicted")
        })
    }

    fn check_node_was_deleted(&self, world: &World, name: &str) -> Verdict {
        let is_ordered = vm_of(world, name)
            .is_some_and(|vm| vm.deleted.is_some() || self.deleted_nodes.contains(&vm.node_name));
        ensure(is_ordered, "two-witnesses", name, || {
            format!("{name} deleted itself, and nobody had deleted its Node")
        })
    }

    /// What a launch makes after the driver's last answer is the sweep's to find.
    fn check_release(&self, world: &World, machine: &Machine, cause: Option<&Request>) -> Verdict {
        let name = machine.name();
        let ended = self.deletion_ended.get(&machine.metadata.uid).copied();
        ensure(ended.is_some(), "always-deletable", name, || {
            format!("{name} was let go without the driver's last word")
        })?;
        let was_there = |made: Timestamp| Some(made) < ended;
        let has_vm = vms_of(world, name).any(|vm| vm.costs_money() && was_there(vm.launched));
        let has_nic = world.cloud.nics.get(name).is_some_and(|(_, made)| was_there(*made));
        ensure(!has_vm && !has_nic, "no-leak", name, || {
            format!("{name} was let go, and its VM or NIC is still there")
        })?;
        let is_left = |node: &Node| {
            !node.metadata.is_deleting()
                && world.since(node.metadata.created()) > BLINDNESS + CLOUD_DELAY
        };
        // A forced deletion does not wait for a broken watch to show the Node.
        let was_blind = cause.is_some_and(|cause| cause.while_stale)
            && vm_of(world, name).is_some_and(|vm| self.may_force(world, vm));
        let is_known = machine.provider_id().is_some() && !was_blind;
        let node = vms_of(world, name).last().and_then(|vm| world.api.node(&vm.node_name));
        ensure(!(is_known && node.is_some_and(|node| is_left(node))), "no-leak", name, || {
            format!("{name} was let go, and its Node is still there")
        })
    }
}
