//! The values under which each kind of object is indexed.

use rootstock_api::{
    Budget, Machine, MachineClass, MachineSet, Meta, Node, Phase, VolumeAttachment, keys,
};

use super::store::{Entries, Index};
use crate::vm_key;

/// Leaves out empty values, so that looking for one finds nothing.
fn entries<'a>(all: impl IntoIterator<Item = (Index, Option<&'a str>)>) -> Entries<'a> {
    let present = all
        .into_iter()
        .filter_map(|(index, value)| Some((index, value.filter(|it| !it.is_empty())?.into())));
    present.collect()
}

fn with_vm<'a>(provider_id: &'a str, mut others: Entries<'a>) -> Entries<'a> {
    others.extend(Some(vm_key(provider_id)).filter(|it| !it.is_empty()).map(|it| (Index::Vm, it)));
    others
}

pub const NO_OWNER: &str = "-";

fn owner(meta: &Meta) -> (Index, Option<&str>) {
    (Index::Owner, Some(meta.controller().map_or(NO_OWNER, |owner| &owner.uid)))
}

pub(super) fn machines(machine: &Machine) -> Entries<'_> {
    let pool = machine.metadata.label(keys::POOL_LABEL);
    let preserved = machine.status.current_status.preserve_expiry_time.is_some()
        && (*machine.phase() == Phase::Failed
            || machine.metadata.annotation(keys::SET_ASIDE).is_some());
    let at_rest =
        matches!(machine.phase(), Phase::Running | Phase::Unknown | Phase::InPlaceUpdateFailed);
    let unsettled = machine.metadata.is_deleting() || !(at_rest || preserved);
    let others = entries([
        owner(&machine.metadata),
        (Index::Class, Some(&*machine.spec.class.name)),
        (Index::Node, machine.node_name()),
        (Index::Node, machine.short_node_name()),
        (Index::Unsettled, pool.filter(|_| unsettled)),
        (
            Index::Unsettled,
            owner(&machine.metadata)
                .1
                .filter(|uid| unsettled && (*uid != NO_OWNER || pool.is_none())),
        ),
    ]);
    with_vm(&machine.spec.provider_id, others)
}

pub(super) fn none<T>(_: &T) -> Entries<'_> {
    Vec::new()
}

pub(super) use {none as deployments, none as secrets};

pub(super) fn sets(set: &MachineSet) -> Entries<'_> {
    entries([owner(&set.metadata)])
}

pub(super) fn classes(class: &MachineClass) -> Entries<'_> {
    entries(class.secret_refs().map(|secret| (Index::Secret, Some(&*secret.name))))
}

pub(super) fn nodes(node: &Node) -> Entries<'_> {
    let others = entries([
        (Index::Machine, node.metadata.label(keys::MACHINE_NAME)),
        (Index::Held, node.metadata.annotation(keys::HOLD).and(Some(keys::HOLD))),
    ]);
    with_vm(&node.spec.provider_id, others)
}

pub(super) fn budgets(budget: &Budget) -> Entries<'_> {
    entries([(Index::Namespace, Some(&*budget.metadata.namespace))])
}

pub(super) fn attachments(attachment: &VolumeAttachment) -> Entries<'_> {
    entries([
        (Index::Node, Some(&*attachment.spec.node_name)),
        (Index::Volume, attachment.spec.source.persistent_volume_name.as_deref()),
    ])
}
