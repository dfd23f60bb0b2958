//! What the kubelets are told, and what each is doing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

/// A kubelet reads these when it boots or stops.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KubeletSettings {
    /// While false, a kubelet that has booted waits before it registers.
    pub joining: bool,
    pub join_delay: Duration,
    /// Whether it keeps a lease. Only the real controller manager needs one.
    pub leases: bool,
    /// What a Node registers with, as in `spec.taints`.
    pub startup_taints: Vec<Value>,
    /// From a kubelet's stop until its Node's conditions are `Unknown`.
    pub unknown_delay: Duration,
    /// From a pod's deletion until it is gone. Read anew all the while.
    pub pod_stop_delay: Duration,
}

impl Default for KubeletSettings {
    fn default() -> Self {
        Self {
            joining: true,
            join_delay: Duration::from_millis(300),
            leases: true,
            startup_taints: Vec::new(),
            unknown_delay: Duration::from_millis(300),
            pod_stop_delay: Duration::from_millis(200),
        }
    }
}

/// What a kubelet knows of its VM.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    pub node_name: String,
    /// As the cloud's Nodes have it, such as `aws:///ZONE/ID`. Empty leaves it unset.
    pub provider_id: String,
    pub address: Option<String>,
    /// If there is one, the kubelet registers only once the API server accepts it.
    pub bootstrap_token: Option<String>,
}

impl Boot {
    pub fn new(node_name: impl Into<String>, provider_id: impl Into<String>) -> Self {
        Self { node_name: node_name.into(), provider_id: provider_id.into(), ..Self::default() }
    }

    /// Takes the bootstrap token from a line `token=TOKEN`.
    pub fn with_user_data(self, user_data: &str) -> Self {
        let token = user_data.lines().find_map(|line| line.trim().strip_prefix("token="));
        // Without a target cluster the placeholder stays.
        let bootstrap_token = token.filter(|token| !token.starts_with("<<")).map(String::from);
        Self { bootstrap_token, ..self }
    }
}

pub struct Kubelet {
    pub boot: Boot,
    pub running: bool,
    pub registered: bool,
    /// Keeps the Node alive or, once stopped, turns it `Unknown`.
    pub task: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct State {
    pub settings: KubeletSettings,
    pub kubelets: BTreeMap<String, Kubelet>,
}

pub type Shared = Arc<Mutex<State>>;
