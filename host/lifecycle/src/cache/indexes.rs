//! Look-ups that cost nothing that grows with the fleet. Results come in order of name.

use std::sync::Arc;

use rootstock_api::{
    Budget, Machine, MachineClass, MachineDeployment, MachineSet, Meta, Node, Phase, Secret,
    VolumeAttachment, keys,
};

use super::Cache;
use super::store::Index;
use crate::pairing::vm_key;

type Entries = Vec<(Index, String)>;

/// Leaves out empty values, so that looking for one finds nothing.
fn entries<'a>(all: impl IntoIterator<Item = (Index, Option<&'a str>)>) -> Entries {
    let present = all.into_iter().filter_map(|(index, value)| Some((index, value?.to_owned())));
    present.filter(|(_, value)| !value.is_empty()).collect()
}

const NO_OWNER: &str = "-";

fn owner(meta: &Meta) -> (Index, Option<&str>) {
    (Index::Owner, Some(meta.controller().map_or(NO_OWNER, |owner| &owner.uid)))
}

pub(super) fn machines(machine: &Machine) -> Entries {
    let pool = machine.metadata.label(keys::POOL_LABEL);
    let preserved = machine.status.current_status.preserve_expiry_time.is_some();
    let at_rest =
        matches!(machine.phase(), Phase::Running | Phase::Unknown | Phase::InPlaceUpdateFailed);
    let unsettled = machine.metadata.is_deleting() || !(at_rest || preserved);
    entries([
        owner(&machine.metadata),
        (Index::Class, Some(&*machine.spec.class.name)),
        (Index::Node, machine.node_name()),
        (Index::Vm, Some(&*vm_key(&machine.spec.provider_id))),
        (Index::Unsettled, pool.filter(|_| unsettled)),
    ])
}

pub(super) fn sets(set: &MachineSet) -> Entries {
    entries([owner(&set.metadata)])
}

pub(super) fn deployments(_: &MachineDeployment) -> Entries {
    Vec::new()
}

pub(super) fn classes(class: &MachineClass) -> Entries {
    entries(class.secret_refs().map(|secret| (Index::Secret, Some(&*secret.name))))
}

pub(super) fn secrets(_: &Secret) -> Entries {
    Vec::new()
}

pub(super) fn nodes(node: &Node) -> Entries {
    entries([
        (Index::Vm, Some(&*vm_key(&node.spec.provider_id))),
        (Index::Machine, node.metadata.label(keys::MACHINE_NAME)),
    ])
}

pub(super) fn budgets(budget: &Budget) -> Entries {
    entries([(Index::Namespace, Some(&*budget.metadata.namespace))])
}

pub(super) fn attachments(attachment: &VolumeAttachment) -> Entries {
    entries([
        (Index::Node, Some(&*attachment.spec.node_name)),
        (Index::Volume, attachment.spec.source.persistent_volume_name.as_deref()),
    ])
}

macro_rules! lookups {
    ($($(#[$doc:meta])* $name:ident($argument:ident): $type:ty = $store:ident by $index:ident $value:expr;)+) => {
        impl Cache {$(
            $(#[$doc])*
            pub fn $name(&self, $argument: &str) -> impl Iterator<Item = &Arc<$type>> + use<'_> {
                self.$store.find(Index::$index, $value)
            }
        )+}
    };
}

lookups! {
    machines_owned_by(uid): Machine = machines by Owner uid;
    machines_of_class(name): Machine = machines by Class name;
    machines_of_vm(provider_id): Machine = machines by Vm &vm_key(provider_id);
    /// By their `node` label, which alone does not make a pair.
    machines_naming_node(name): Machine = machines by Node name;
    /// Those of a pool that are on their way in or out.
    unsettled_machines(pool): Machine = machines by Unsettled pool;
    sets_owned_by(uid): MachineSet = sets by Owner uid;
    classes_using_secret(name): MachineClass = classes by Secret name;
    nodes_of_vm(provider_id): Node = nodes by Vm &vm_key(provider_id);
    nodes_labelled_for(machine): Node = nodes by Machine machine;
    budgets_in(namespace): Budget = budgets by Namespace namespace;
    attachments_on(node): VolumeAttachment = attachments by Node node;
    attachments_of(volume): VolumeAttachment = attachments by Volume volume;
}

impl Cache {
    pub fn machines_without_owner(&self) -> impl Iterator<Item = &Arc<Machine>> {
        self.machines_owned_by(NO_OWNER)
    }

    pub fn sets_without_owner(&self) -> impl Iterator<Item = &Arc<MachineSet>> {
        self.sets_owned_by(NO_OWNER)
    }
}
