//! Comparing provider IDs.

/// What a Machine's and its Node's provider IDs have in common: the last segment, in lower case.
pub fn vm_key(provider_id: &str) -> String {
    let last = provider_id.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    last.to_ascii_lowercase()
}

/// Whether a Node's provider ID can say which VM it is on. Distributions such as k3s give Nodes IDs
/// of a scheme of their own.
pub fn is_comparable(vm_id: &str, node_id: &str) -> bool {
    let scheme = |id: &str| id.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let differ = scheme(vm_id).zip(scheme(node_id)).is_some_and(|(one, other)| one != other);
    !node_id.is_empty() && !differ
}
