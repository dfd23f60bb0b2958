//! Which instances belong to a class's cluster, and which classes share an account.

use rootstock_guest_sdk::{Class, Error, Machine, Result};
use serde::Deserialize;

use crate::{
    ec2::{Ec2, Filter, Instance, credentials},
    spec::Tags,
};

pub const CLUSTER_KEY: &str = "kubernetes.io/cluster/";
pub const ROLE_KEY: &str = "kubernetes.io/role/";
pub const MARK_TAG: &str = "rootstock.dev-cluster";
const LIVE_STATES: [&str; 4] = ["pending", "running", "stopping", "stopped"];

/// The tag keys that every instance of the cluster bears. Their values do not matter.
pub struct Ownership {
    keys: Vec<String>,
    mark: Option<String>,
}

impl Ownership {
    pub fn of(class: &Class) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Tagged {
            // A value of the wrong type must not block a deletion.
            tags: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
        }
        let mark = class.cluster_mark().map(str::to_owned);
        Ok(Self { mark, ..Self::from_keys(class.spec::<Tagged>()?.tags.keys())? })
    }

    fn from_keys<'a>(keys: impl Iterator<Item = &'a String>) -> Result<Self> {
        let marks = |key: &&String| key.contains(CLUSTER_KEY) || key.contains(ROLE_KEY);
        let keys: Vec<String> = keys.filter(marks).cloned().collect();
        for needed in [CLUSTER_KEY, ROLE_KEY] {
            if !keys.iter().any(|key| key.contains(needed)) {
                let message = format!("needs a key that contains {needed}");
                return Err(Error::invalid("providerSpec.tags", message));
            }
        }
        Ok(Self { keys, mark: None })
    }

    /// The cluster's instances that are not terminated.
    pub fn all(&self, ec2: &Ec2) -> Result<Vec<Instance>> {
        Ok(self.keep_own(ec2.describe(&self.filters())?))
    }

    /// Those of [`all`](Self::all) that bear one of `names`, and no other cluster's mark.
    pub fn named(&self, ec2: &Ec2, names: &[&str]) -> Result<Vec<Instance>> {
        let mut found = self.keep_own(ec2.describe_any("tag:Name", names, &self.filters())?);
        found.retain(|instance| instance.name().is_some_and(|name| names.contains(&name)));
        let is_own = |instance: &Instance| {
            instance.tag(MARK_TAG).zip(self.mark.as_deref()).map(|(its, own)| its == own)
        };
        found.retain(|instance| is_own(instance) != Some(false));
        Ok(found)
    }

    fn filters(&self) -> Vec<Filter<'_>> {
        let mut filters: Vec<_> =
            self.keys.iter().map(|key| ("tag-key", vec![key.as_str()])).collect();
        filters.push(("instance-state-name", LIVE_STATES.to_vec()));
        filters
    }

    /// What is found here may be terminated, so the server's filtering is not taken on trust.
    fn keep_own(&self, mut instances: Vec<Instance>) -> Vec<Instance> {
        instances.retain(|instance| self.keys.iter().all(|key| instance.tag(key).is_some()));
        instances
    }
}

/// EC2 throttles by account and region.
pub fn throttle_scope(class: &Class, region: &str) -> String {
    format!("{region}/{}", credentials::account(class))
}

pub fn list_scope(class: &Class, region: &str, tags: &Tags) -> String {
    let Ok(ownership) = Ownership::from_keys(tags.keys()) else { return String::new() };
    format!("{region}/{}/{:?}", credentials::fingerprint(class), ownership.keys)
}

/// A bare ID names no region, so not finding it here would prove nothing.
pub fn instance_id(machine: &Machine) -> Result<Option<&str>> {
    match machine.provider_id.as_deref() {
        Some(id) if !id.contains('/') => {
            Err(Error::invalid("providerID", format!("\"{id}\" must end in /ID")))
        }
        _ => machine.vm_id(),
    }
}
