//! Which Node belongs to which Machine.

use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Machine, Node, Phase, keys, whole_seconds};

use crate::Cache;
use crate::provider_id::{is_comparable, vm_key};

/// By provider ID where that can tell, else by name.
pub(crate) fn is_same_vm(machine: &Machine, node: &Node) -> bool {
    match machine.provider_id().filter(|id| is_comparable(id, &node.spec.provider_id)) {
        Some(id) => vm_key(id) == vm_key(&node.spec.provider_id),
        None => machine.node_name() == Some(&node.metadata.name),
    }
}

/// Whether a Machine was put back from a backup, beside its running VM.
pub(crate) fn is_restored(machine: &Machine, its_node: &Node) -> bool {
    its_node.metadata.created() < machine.metadata.created()
}

/// A Machine that was restored or copied may be younger than its VM.
pub(crate) fn earliest_launch(Machine { metadata, .. }: &Machine) -> Timestamp {
    let is_original = metadata.annotation(keys::BEGUN) == Some(&metadata.uid);
    if is_original { metadata.created() } else { Timestamp::default() }
}

/// By what either controller leaves on a Node.
pub(crate) fn was_a_machines(node: &Node) -> bool {
    let meta = &node.metadata;
    meta.label(keys::MACHINE_NAME).is_some()
        || meta.has_finalizer(keys::NODE_FINALIZER)
        || meta.annotation(keys::LAST_APPLIED_TEMPLATE).is_some()
}

impl Cache {
    /// Machines with one VM have one Node, whichever of them it is named or labelled for.
    pub fn node_of(&self, machine: &Machine) -> Option<&Arc<Node>> {
        let of_rival = || self.rivals_of(machine).find_map(|rival| self.own_node_of(rival));
        self.own_node_of(machine).or_else(of_rival)
    }

    /// Provider IDs decide where both exist, since a new VM can inherit a stale Node's name.
    fn own_node_of(&self, machine: &Machine) -> Option<&Arc<Node>> {
        let named = machine.node_name().and_then(|name| self.nodes.get(name));
        let labelled = || self.nodes_labelled_for(&machine.metadata.name);
        let Some(id) = machine.provider_id() else {
            return named
                .into_iter()
                .chain(labelled())
                .find(|node| self.is_free_for(node, machine));
        };
        let of_vm = || self.nodes_of_vm(id);
        let same_vm = of_vm().find(|node| Some(&*node.metadata.name) == machine.node_name());
        same_vm.or_else(|| of_vm().next()).or_else(|| {
            let guessed = [machine.short_node_name(), Some(&machine.metadata.name)];
            let guessed = guessed.into_iter().filter_map(|name| self.nodes.get(name?));
            let mut candidates = named.into_iter().chain(labelled()).chain(guessed);
            candidates.find(|node| {
                !is_comparable(id, &node.spec.provider_id) && self.is_free_for(node, machine)
            })
        })
    }

    /// For a VM whose ID and node name could not be stored on its Machine.
    pub(crate) fn node_of_unstored(&self, vm_id: &str, name: Option<&str>) -> Option<&Node> {
        let named = self.nodes.get(name.unwrap_or_default()).filter(|node| {
            !is_comparable(vm_id, &node.spec.provider_id) && self.machine_of(node).is_none()
        });
        self.nodes_of_vm(vm_id).next().or(named).map(AsRef::as_ref)
    }

    /// The Machines that [`Self::node_of`] may pair with `node`.
    pub(crate) fn claimants_of(&self, node: &Node) -> impl Iterator<Item = &Arc<Machine>> {
        let labelled =
            node.metadata.label(keys::MACHINE_NAME).and_then(|name| self.machines.get(name));
        (self.machines_of_vm(&node.spec.provider_id))
            .chain(self.machines_naming_node(&node.metadata.name))
            .chain(self.machines.get(&node.metadata.name))
            .chain(labelled)
            .chain(labelled.into_iter().flat_map(|machine| self.rivals_of(machine)))
    }

    pub fn machine_of(&self, node: &Node) -> Option<&Arc<Machine>> {
        self.claimants_of(node).find(|machine| {
            self.node_of(machine).is_some_and(|paired| paired.metadata.name == node.metadata.name)
        })
    }

    /// Whether a Node lacks the start-up taint although its VM is not known to be initialized.
    pub(crate) fn is_exposed(&self, node: &Node) -> bool {
        let is_unready = |machine: &Arc<Machine>| {
            matches!(machine.phase(), Phase::Unset | Phase::CrashLoopBackOff)
                && !machine.metadata.is_deleting()
                && !is_restored(machine, node)
        };
        !node.has_taint(keys::STARTUP_TAINT) && self.machine_of(node).is_some_and(is_unready)
    }

    /// The other Machines with this one's VM, as a copy under a new name has.
    pub(crate) fn rivals_of<'a>(
        &'a self,
        machine: &'a Machine,
    ) -> impl Iterator<Item = &'a Arc<Machine>> {
        // Two clouds may number their VMs alike.
        self.machines_of_vm(&machine.spec.provider_id).filter(|other| {
            other.metadata.name != machine.metadata.name
                && (other.spec.class.name == machine.spec.class.name
                    || other.spec.provider_id.eq_ignore_ascii_case(&machine.spec.provider_id))
        })
    }

    /// The oldest Machine with a VM is the one that looks after it.
    pub(crate) fn senior_rival_of<'a>(&'a self, machine: &'a Machine) -> Option<&'a Arc<Machine>> {
        let age = |it: &'a Machine| (it.metadata.created(), &it.metadata.name);
        self.rivals_of(machine).find(|other| age(other) < age(machine))
    }

    /// A Ready Node that may be on this Machine's VM, although nothing pairs them.
    pub(crate) fn unpaired_node(&self, machine: &Machine) -> Option<&Arc<Node>> {
        let id = machine.provider_id().filter(|_| self.node_of(machine).is_none())?;
        self.stray_nodes(Some(id), earliest_launch(machine)).next()
    }

    /// The Ready Nodes without a Machine that may be on a VM that was made at `time` or later.
    pub(crate) fn stray_nodes<'a>(
        &'a self,
        vm_id: Option<&str>,
        time: Timestamp,
    ) -> impl Iterator<Item = &'a Arc<Node>> {
        self.nodes.iter().filter(move |node| {
            node.metadata.created() >= whole_seconds(time)
                && vm_id.is_none_or(|id| !is_comparable(id, &node.spec.provider_id))
                && node.is_ready()
                && self.machine_of(node).is_none()
        })
    }

    /// Whether a Node that matches `machine` by name alone has no better claim on it.
    fn is_free_for(&self, node: &Node, machine: &Machine) -> bool {
        let is_other = |other: &Arc<Machine>| other.metadata.name != machine.metadata.name;
        let labelled =
            node.metadata.label(keys::MACHINE_NAME).and_then(|name| self.machines.get(name));
        // A freed address passes its name on, so an unclaimed Node is the youngest Machine's.
        let is_heir = |other: &Arc<Machine>| {
            other.metadata.created() > machine.metadata.created() && is_same_vm(other, node)
        };
        let has_heir =
            labelled.is_none() && self.machines_naming_node(&node.metadata.name).any(is_heir);
        !has_heir && !self.machines_of_vm(&node.spec.provider_id).chain(labelled).any(is_other)
    }
}
