//! Comparing provider IDs.

use std::borrow::Cow;

/// What a Machine's and its Node's provider IDs have in common: the last segment, in lower case.
pub fn vm_key(provider_id: &str) -> Cow<'_, str> {
    let last = provider_id.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    if last.bytes().any(|it| it.is_ascii_uppercase()) {
        last.to_ascii_lowercase().into()
    } else {
        last.into()
    }
}

/// Whether a Node's provider ID can say which VM it is on. Distributions such as k3s give Nodes IDs
/// of a scheme of their own.
pub fn is_comparable(vm_id: &str, node_id: &str) -> bool {
    let [one, other] = [vm_id, node_id].map(|id| id.split_once("://").map(|(scheme, _)| scheme));
    let differ = one.zip(other).is_some_and(|(one, other)| !one.eq_ignore_ascii_case(other));
    !node_id.is_empty() && !differ
}
