//! Comparing provider IDs.

/// What a Machine's and its Node's provider IDs have in common: the last segment, in lower case.
pub fn vm_key(provider_id: &str) -> String {
    let last = provider_id.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    last.to_ascii_lowercase()
}
