//! Simulated kubelets for the VMs of any cloud: they register Nodes, renew leases, and start and
//! stop pods. They also stand in for the controller that marks a silent Node `Unknown`.

mod node;
mod pods;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::{Api, lock};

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
    pub labels: BTreeMap<String, String>,
    /// If there is one, the kubelet registers only once the API server accepts it.
    pub bootstrap_token: Option<String>,
}

impl Boot {
    pub fn new(node_name: impl Into<String>, provider_id: impl Into<String>) -> Self {
        Self { node_name: node_name.into(), provider_id: provider_id.into(), ..Self::default() }
    }
}

struct Kubelet {
    boot: Boot,
    running: bool,
    registered: bool,
    /// Keeps the Node alive or, once stopped, turns it `Unknown`.
    task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    settings: KubeletSettings,
    kubelets: BTreeMap<String, Kubelet>,
}

type Shared = Arc<Mutex<State>>;

/// A handle that any thread may use. The kubelets end when the last clone is dropped.
#[derive(Clone)]
pub struct Kubelets(Arc<Inner>);

struct Inner {
    api: Api,
    runtime: Handle,
    state: Shared,
    _pods: AbortOnDropHandle<()>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Their tasks hold the state that holds them.
        lock(&self.state).kubelets.clear();
    }
}

impl Kubelets {
    /// They run on the caller's async runtime.
    pub fn start(api: Api) -> Self {
        let state = Shared::default();
        let pods = AbortOnDropHandle::new(tokio::spawn(pods::tend(api.clone(), state.clone())));
        Self(Arc::new(Inner { api, runtime: Handle::current(), state, _pods: pods }))
    }

    pub fn configure(&self, change: impl FnOnce(&mut KubeletSettings)) {
        change(&mut lock(&self.0.state).settings);
    }

    /// Registers the Node after the join delay, or makes it Ready again if it exists.
    pub fn boot(&self, boot: Boot) {
        let mut state = lock(&self.0.state);
        let run = node::run(
            self.0.api.clone(),
            self.0.state.clone(),
            boot.clone(),
            state.settings.clone(),
        );
        let kubelet = Kubelet { boot, running: true, registered: false, task: self.spawn(run) };
        state.kubelets.insert(kubelet.boot.node_name.clone(), kubelet);
    }

    /// Silences a kubelet: its Node turns `Unknown`, and its pods neither start nor stop.
    pub fn stop(&self, node_name: &str) {
        let mut state = lock(&self.0.state);
        let delay = state.settings.unknown_delay;
        if let Some(kubelet) = state.kubelets.get_mut(node_name).filter(|kubelet| kubelet.running) {
            kubelet.running = false;
            kubelet.task = self.spawn(node::mourn(self.0.api.clone(), node_name.into(), delay));
        }
    }

    /// Boots a kubelet again. One that has registered before needs no bootstrap token.
    pub fn resume(&self, node_name: &str) {
        let boot = lock(&self.0.state).kubelets.get(node_name).map(|kubelet| Boot {
            bootstrap_token: kubelet.boot.bootstrap_token.clone().filter(|_| !kubelet.registered),
            ..kubelet.boot.clone()
        });
        if let Some(boot) = boot {
            self.boot(boot);
        }
    }

    /// Of every kubelet that was ever booted.
    pub fn node_names(&self) -> Vec<String> {
        lock(&self.0.state).kubelets.keys().cloned().collect()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.0.runtime.spawn(task))
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
