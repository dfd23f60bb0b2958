//! What shows that a server, a volume or a port is this cluster's.

use std::collections::BTreeMap;

use rootstock_guest_sdk::{Class, Error, Result, json::fingerprint};
use serde_json::{Value, json};

use crate::spec::{Spec, path};

pub const CLUSTER_KEY: &str = "kubernetes.io-cluster-";
pub const ROLE_KEY: &str = "kubernetes.io-role-";
/// Begins each key that the driver adds to those of the class.
pub const DRIVER_KEYS: &str = "rootstock.dev-";
pub const MARK_KEY: &str = "rootstock.dev-cluster";
/// On a port or a volume: the server with which it is to go.
pub const DELETED_WITH_KEY: &str = "rootstock.dev-server";
/// On a volume: for which Machine, and from which fields, it was made.
pub const ORIGIN_KEY: &str = "rootstock.dev-origin";
/// Nova's usual quota.
const MOST_METADATA: usize = 128;

pub type Metadata = BTreeMap<String, String>;

pub fn read_metadata(resource: &Value) -> Metadata {
    let entries = resource["metadata"].as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect()
}

/// The class's tags, and the cluster's mark if there is room.
pub fn new_metadata(class: &Class, spec: &Spec) -> Metadata {
    let mut metadata = spec.tags.clone();
    let mark = class.cluster_mark().filter(|_| metadata.len() < MOST_METADATA);
    metadata.extend(mark.map(|mark| (MARK_KEY.into(), mark.into())));
    metadata
}

pub struct Owner {
    /// Empty if the class lacks one of the two kinds.
    keys: Vec<String>,
    mark: Option<String>,
}

impl Owner {
    /// A pool's labels become tags too. One that merely contains a prefix counts only if no key
    /// begins with it, or adding such a label would disown the pool's servers.
    pub fn of(class: &Class, spec: &Spec) -> Self {
        let kinds = [CLUSTER_KEY, ROLE_KEY].map(|prefix| {
            let containing = spec.tags.keys().filter(|key| key.contains(prefix));
            let (plain, others): (Vec<_>, _) =
                containing.cloned().partition(|key| key.starts_with(prefix));
            if plain.is_empty() { others } else { plain }
        });
        let keys = if kinds.iter().any(Vec::is_empty) { Vec::new() } else { kinds.concat() };
        Self { keys, mark: class.cluster_mark().map(str::to_owned) }
    }

    pub fn keys(&self) -> Result<&[String]> {
        if self.keys.is_empty() {
            let rule = format!("needs keys that contain {CLUSTER_KEY} and {ROLE_KEY}");
            return Err(Error::invalid(&path("tags"), rule));
        }
        Ok(&self.keys)
    }

    pub fn has_keys_in(&self, bears: impl Fn(&String) -> bool) -> bool {
        !self.keys.is_empty() && self.keys.iter().all(bears)
    }

    /// Whether what has a Machine's name is that Machine's. The mark outweighs the keys, which an
    /// edit of the class may have changed and another cluster may share.
    pub fn owns(&self, has_keys: bool, mark: Option<&str>) -> bool {
        mark.zip(self.mark.as_deref()).map_or(has_keys, |(its, own)| its == own)
    }

    pub fn lists(&self, metadata: &Metadata) -> bool {
        self.has_keys_in(|key| metadata.contains_key(key))
    }

    pub fn owns_namesake(&self, metadata: &Metadata) -> bool {
        self.owns(self.lists(metadata), mark_in(metadata))
    }

    /// A port gets its tags by a second request, but has its description from the start.
    pub fn port_description(&self) -> String {
        let mark = self.mark.as_deref().unwrap_or_default();
        format!("{MARK_KEY}={mark} {DRIVER_KEYS}keys={}", fingerprint(&json!(self.keys)))
    }
}

pub fn mark_in(metadata: &Metadata) -> Option<&str> {
    metadata.get(MARK_KEY).map(String::as_str)
}

pub fn mark_in_description(description: &str) -> Option<&str> {
    let rest = description.strip_prefix(MARK_KEY)?.strip_prefix('=')?;
    rest.split(' ').next().filter(|mark| !mark.is_empty())
}
