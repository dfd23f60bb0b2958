//! Storing which VM and which Node are a Machine's.

use rootstock_api::{Node, keys, whole_seconds};

use super::known::KnownVm;
use crate::Turn;
use crate::machine::{Draft, View};
use crate::provider_id::{is_comparable, vm_key};

/// Stores the provider ID and the Node's name as soon as they are known.
pub fn store(view: &View, vm: &KnownVm, draft: &mut Draft) -> Turn {
    let (machine, mut edit) = (view.machine, view.edit());
    if let Some(id) = vm.provider_id.as_ref().filter(|_| machine.provider_id().is_none()) {
        edit.set(&["spec", "providerID"], id);
        if !machine.metadata.annotations.contains_key(keys::PRIORITY) {
            // The fleet half may be marking it for deletion at this moment.
            edit.annotate(keys::PRIORITY, Some("3")).lock();
        }
        edit.annotate(keys::LAUNCHED_BY, vm.launched_by.as_deref());
        if let Some(time) = vm.calls.throttled_at {
            edit.annotate(keys::THROTTLED_AT, Some(&whole_seconds(time).to_string()));
        }
    }
    let announced = (vm.node_name.as_deref())
        .filter(|_| view.has_target_cluster() && machine.node_name().is_none())
        .filter(|_| namesake(view, vm).is_none());
    let node_name = view.node.map(|node| node.metadata.name.as_str()).or(announced);
    if let Some(name) = node_name.filter(|name| name.len() <= keys::MAX_LABEL_LENGTH) {
        edit.label(keys::NODE_LABEL, Some(name));
    }
    draft.plan.write(edit.action(), "its VM or Node has become known")
}

/// Another VM's Node that has the name which this Machine's Node will need.
pub fn namesake<'a>(view: &View<'a>, vm: &KnownVm) -> Option<&'a Node> {
    let name = vm.node_name.as_deref().or(view.machine.node_name())?;
    let own_id = view.machine.provider_id().or(vm.provider_id.as_deref())?;
    let node = view.facts.cache.nodes.get(name).filter(|_| view.node.is_none())?;
    (is_comparable(own_id, &node.spec.provider_id)
        && vm_key(&node.spec.provider_id) != vm_key(own_id))
    .then_some(node)
}
