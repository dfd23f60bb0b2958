//! Storing which VM and which Node are a Machine's.

use rootstock_api::{Node, keys, whole_seconds};
use serde_json::json;

use super::pass::Pass;
use crate::pairing::vm_key;

/// Stores the provider ID and the Node's name as soon as they are known. Returns whether it
/// planned a write.
pub(super) fn store(pass: &mut Pass) -> bool {
    let machine = pass.machine;
    let new_id = pass.record.provider_id.as_ref().filter(|_| machine.provider_id().is_none());
    let announced = (pass.record.node_name.as_deref())
        .filter(|_| pass.facts.settings.has_target_cluster && machine.node_name().is_none())
        .filter(|_| namesake(pass).is_none());
    let node_name = pass.node.map(|node| node.metadata.name.as_str()).or(announced);
    let new_name = node_name
        .filter(|name| machine.node_name() != Some(name) && name.len() <= keys::MAX_LABEL_LENGTH);
    let mut patch = json!({});
    if let Some(id) = new_id {
        patch["spec"] = json!({"providerID": id});
        if !machine.metadata.annotations.contains_key(keys::PRIORITY) {
            patch["metadata"]["annotations"] = json!({keys::PRIORITY: "3"});
            // The fleet half may be marking it for deletion at this moment.
            patch["metadata"]["resourceVersion"] = json!(machine.metadata.resource_version);
        }
    }
    if let Some(time) = pass.record.last_throttled.filter(|_| new_id.is_some()) {
        patch["metadata"]["annotations"][keys::THROTTLED_AT] = json!(whole_seconds(time));
    }
    if let Some(name) = new_name {
        patch["metadata"]["labels"] = json!({keys::NODE_LABEL: name});
    }
    let is_news = new_id.is_some() || new_name.is_some();
    if is_news {
        pass.patch_machine(patch, "its VM or Node has become known");
    }
    is_news
}

/// Another VM's Node that has the name which this Machine's Node will need.
pub(super) fn namesake<'a>(pass: &Pass<'a>) -> Option<&'a Node> {
    let name = pass.record.node_name.as_deref().or(pass.machine.node_name())?;
    let own_id = pass.machine.provider_id().or(pass.record.provider_id.as_deref())?;
    let node = pass.facts.cache.nodes.get(name).filter(|_| pass.node.is_none())?;
    (!node.spec.provider_id.is_empty() && vm_key(&node.spec.provider_id) != vm_key(own_id))
        .then_some(node)
}
