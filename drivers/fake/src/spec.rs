//! `providerSpec` of a fake class. Every field is optional.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// All that lookups and deletion need, so that a mistake in another field does not block them.
#[derive(Deserialize, Serialize)]
#[serde(default)]
pub struct Scope {
    pub cluster: String,
}

impl Default for Scope {
    fn default() -> Self {
        Self { cluster: "default".into() }
    }
}

#[derive(Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// Classes with the same cluster list the same VMs.
    pub cluster: String,
    /// Any word.
    pub size: String,
    /// Names each Node after its Machine, as Azure does, and not after its VM.
    pub node_named_after_machine: bool,
    pub tags: BTreeMap<String, String>,
    pub faults: Faults,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            cluster: Scope::default().cluster,
            size: "small".into(),
            node_named_after_machine: false,
            tags: BTreeMap::new(),
            faults: Faults::default(),
        }
    }
}

/// What the cloud does wrong for this class's Machines.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Faults {
    /// How long a new VM is invisible.
    pub lag_seconds: u32,
    /// How many of each Machine's launch requests take effect without an answer.
    pub lost_replies: u32,
    /// How often each VM's initialization fails.
    pub failed_initializations: u32,
    /// Launches are refused.
    pub no_capacity: bool,
    /// Launches are accepted, and the VM dies at once for lack of capacity.
    pub no_capacity_after_launch: bool,
    /// Launches fail and leave a NIC behind.
    pub fail_after_nic: bool,
    /// No kubelet starts.
    pub never_joins: bool,
    /// How long each VM lives.
    pub die_after_seconds: Option<u32>,
}
