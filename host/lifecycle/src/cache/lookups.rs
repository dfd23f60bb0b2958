//! Look-ups that cost nothing that grows with the fleet. Results come in order of name.

use std::sync::Arc;

use rootstock_api::{Budget, Machine, MachineClass, MachineSet, Node, VolumeAttachment};

use super::Cache;
use super::indexes::NO_OWNER;
use super::store::Index;
use crate::vm_key;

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
    /// Those on their way in or out, by their owner's UID or their label `name`.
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

    pub fn held_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes.find(Index::Held, rootstock_api::keys::HOLD)
    }

    pub fn sets_without_owner(&self) -> impl Iterator<Item = &Arc<MachineSet>> {
        self.sets_owned_by(NO_OWNER)
    }
}
