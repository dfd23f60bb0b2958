//! The cloud drivers: which one serves each provider, and the path of every call to them.

mod calls;
/// Shared with the `rootstock` binary, and no part of the stable interface.
#[doc(hidden)]
pub mod install;
mod metrics;
mod options;
mod serving;
mod swap;

use std::collections::BTreeSet;
use std::sync::Arc;

use rootstock_lifecycle::driver::{Answer, Call, Error};
use rootstock_sandbox::Sandbox;
pub use rootstock_sandbox::{Fence, HostPattern};
use tokio::sync::mpsc;

use self::calls::Caller;
use self::install::{Cluster, Loaders};
use self::metrics::Metrics;
pub use self::options::{BuiltIn, DriverContext, DriverEvent, DriverOptions, EventSink};
use self::serving::Providers;

pub struct Drivers {
    caller: Arc<Caller>,
}

impl Drivers {
    /// Starts following the driver ConfigMaps, and returns without waiting for the API server.
    /// Nothing is written while the fence is closed, so a standby can start its drivers too.
    ///
    /// The receiver gets a provider's name, in lower case, whenever its driver or grants change.
    pub fn start(
        options: DriverOptions,
        context: DriverContext<'_>,
    ) -> anyhow::Result<(Arc<Self>, mpsc::UnboundedReceiver<String>)> {
        let DriverContext { client, namespace, fence, events, metrics, read_only, stop } = context;
        let driver_namespace = options.namespace.clone().unwrap_or_else(|| namespace.clone());
        let cluster = Cluster { client, namespace, driver_namespace };
        let loaders = Loaders::new(Sandbox::new()?, cluster.clone(), options)?;
        let providers = Arc::new(Providers::default());
        let metrics = Metrics::register(metrics, providers.clone());
        let fence = (!read_only).then_some(fence);
        let caller = Caller::new(providers.clone(), metrics, fence.clone(), stop.clone());
        let (changed, changes) = mpsc::unbounded_channel();
        let host = swap::Host { loaders, providers, fence, events, changed, stop: stop.clone() };
        let following = swap::follow_config_maps(Arc::new(host));
        tokio::spawn(stop.clone().run_until_cancelled_owned(following));
        tokio::spawn(stop.run_until_cancelled_owned(warm_up(caller.clone(), cluster)));
        Ok((Arc::new(Self { caller }), changes))
    }

    /// Dropping the future ends the call, with its outcome unknown.
    pub async fn call(&self, call: Call) -> Result<Answer, Error> {
        self.caller.call(call).await
    }
}

/// Compiles the drivers that the present classes need, so that taking over need not wait for it.
async fn warm_up(caller: Arc<Caller>, cluster: Cluster) {
    let classes = cluster.machine_classes().await.unwrap_or_default();
    let providers: BTreeSet<_> = classes.into_iter().map(|it| it.provider.to_lowercase()).collect();
    for provider in providers {
        // A failure is reported by the first call.
        let _ = caller.ready(&provider).await;
    }
}
