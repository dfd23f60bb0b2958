//! Which VMs and disks belong to a class's cluster.

use std::collections::BTreeSet;

use rootstock_guest_sdk::json::fingerprint;
use rootstock_guest_sdk::{Class, Error, Result};
use serde_json::{Value, json};

use crate::{instance::Instance, spec::Spec};

pub const TAG_KINDS: [&str; 2] = ["kubernetes-io-cluster-", "kubernetes-io-role-"];
/// Of the labels that the driver sets for itself.
pub const LABEL_PREFIX: &str = "rootstock-dev-";
pub const MARK_LABEL: &str = "rootstock-dev-cluster";

/// The network tags that every VM of the cluster bears.
pub struct Ownership<'a> {
    tags: BTreeSet<&'a str>,
    pub mark: Option<&'a str>,
}

pub fn mark_of(resource: &Value) -> Option<&str> {
    resource["labels"][MARK_LABEL].as_str()
}

impl<'a> Ownership<'a> {
    pub fn of(class: &'a Class, spec: &'a Spec) -> Result<Self> {
        let mut tags = BTreeSet::new();
        for kind in TAG_KINDS {
            let fitting = Vec::from_iter(spec.tags.iter().filter(|tag| tag.contains(kind)));
            if fitting.is_empty() {
                return Err(Error::invalid("providerSpec.tags", lack(kind)));
            }
            tags.extend(fitting.into_iter().map(String::as_str));
        }
        Ok(Self { tags, mark: class.cluster_mark() })
    }

    /// Stands for the tags on a disk, which can bear none.
    pub fn digest(&self) -> String {
        fingerprint(&json!(self.tags))
    }

    pub fn has_tagged(&self, instance: &Instance) -> bool {
        self.tags.iter().all(|tag| instance.has_tag(tag))
    }

    /// Whether a Machine of this name may take it for its own.
    pub fn includes(&self, instance: &Instance) -> bool {
        self.has_tagged(instance) && !self.is_marked_elsewhere(&instance.0)
    }

    pub fn is_marked_elsewhere(&self, resource: &Value) -> bool {
        mark_of(resource).zip(self.mark).is_some_and(|(its, own)| its != own)
    }
}

pub fn lack(kind: &str) -> String {
    format!("needs a tag that contains {kind}")
}
