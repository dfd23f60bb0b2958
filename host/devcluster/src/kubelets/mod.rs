//! Simulated kubelets for the VMs of any cloud: they register Nodes, renew leases, and start and
//! stop pods. They also stand in for the controller that marks a silent Node `Unknown`.

mod node;
mod pods;
mod state;

use std::sync::Arc;

pub use state::{Boot, KubeletSettings};
use state::{Kubelet, Shared};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::api::Api;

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
        self.state.lock().kubelets.clear();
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
        change(&mut self.0.state.lock().settings);
    }

    /// Registers the Node after the join delay, or makes it Ready again if it exists.
    pub fn boot(&self, boot: Boot) {
        let mut state = self.0.state.lock();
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
        let mut state = self.0.state.lock();
        let delay = state.settings.unknown_delay;
        if let Some(kubelet) = state.kubelets.get_mut(node_name).filter(|kubelet| kubelet.running) {
            kubelet.running = false;
            kubelet.task = self.spawn(node::mourn(self.0.api.clone(), node_name.into(), delay));
        }
    }

    /// Boots a kubelet again. One that has registered before needs no bootstrap token.
    pub fn resume(&self, node_name: &str) {
        let boot = self.0.state.lock().kubelets.get(node_name).map(|kubelet| Boot {
            bootstrap_token: kubelet.boot.bootstrap_token.clone().filter(|_| !kubelet.registered),
            ..kubelet.boot.clone()
        });
        if let Some(boot) = boot {
            self.boot(boot);
        }
    }

    /// Of every kubelet that was ever booted.
    pub fn node_names(&self) -> Vec<String> {
        self.0.state.lock().kubelets.keys().cloned().collect()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.0.runtime.spawn(task))
    }
}
