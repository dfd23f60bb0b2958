//! The drivers of a running controller.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use prometheus_client::registry::Registry;
use rootstock_lifecycle::driver::{Answer, Call, Error, Request};
use rootstock_sandbox::{Network, Sandbox};

use crate::calls::{Batches, Caller, Lane};
use crate::context::DriverContext;
use crate::counts;
use crate::install::{Loaders, by_route, settings_of};
use crate::metrics::{Metrics, operation};
use crate::options::DriverOptions;
use crate::route::{Layer, Route};
use crate::serving::Routes;
use crate::swap::Task;

pub struct Drivers {
    context: Arc<DriverContext>,
    loaders: Loaders,
    routes: Arc<Routes>,
    caller: Arc<Caller>,
    batches: Arc<Batches>,
}

impl Drivers {
    /// Calls wait for the first [`observe`](Self::observe) of each layer.
    /// Nothing is written while the fence is
    /// closed, so a standby can start its drivers too.
    pub fn start(
        options: DriverOptions,
        context: DriverContext,
        metrics: &mut Registry,
    ) -> anyhow::Result<Arc<Self>> {
        let network = Network { extra_roots_pem: options.extra_roots_pem.clone(), proxy: None };
        let loaders =
            Loaders::new(Sandbox::with_network(network)?, context.cluster.clone(), options)?;
        let (context, routes) = (Arc::new(context), Arc::new(Routes::default()));
        let metrics = Metrics::register(metrics, routes.clone());
        let caller = Arc::new(Caller::new(routes.clone(), metrics, &context));
        let batches = Batches::new(caller.clone(), context.stop.clone());
        let this = Arc::new(Self { context, loaders, routes, caller, batches });
        tokio::spawn(this.context.stop.clone().run_until_cancelled_owned(this.clone().warm_up()));
        let counting = counts::keep_stored(this.context.clone(), this.routes.clone());
        tokio::spawn(this.context.stop.clone().run_until_cancelled_owned(counting));
        Ok(this)
    }

    /// Takes all of a layer's ConfigMaps after every change, or None if listing them is forbidden.
    pub fn observe(&self, layer: Layer, maps: Option<Vec<Arc<ConfigMap>>>) {
        let (mut found, mut all) = (maps.map(|maps| by_route(layer, maps)), self.routes.all.lock());
        let built_in = self.loaders.built_in_providers().filter(|name| !name.is_empty());
        let labelled = found.iter().flat_map(|found| found.keys()).chain(all.keys()).cloned();
        let routes = built_in.map(|name| Route::general(name, Layer::Driver)).chain(labelled);
        for route in routes.filter(|route| route.layer == layer).collect::<BTreeSet<_>>() {
            let wanted = found.as_mut().map(|it| it.remove(&route).unwrap_or_default());
            let is_new = !all.contains_key(&route);
            let status = all.entry(route.clone()).or_default();
            let named =
                wanted.iter().flatten().next().and_then(|map| settings_of(map).ok()?.classes);
            *status.named.lock() = named.unwrap_or_default();
            status.wanted.send_if_modified(|old| std::mem::replace(old, wanted.clone()) != wanted);
            if is_new {
                let (loader, routes) = (self.loaders.of(&route), self.routes.clone());
                Task::start(self.context.clone(), &route, loader, routes, status.clone());
            }
        }
        self.routes.known.send_if_modified(|known| known.insert(layer));
    }

    /// Dropping the future ends the call, with its outcome unknown.
    pub async fn call(&self, call: Call) -> Result<Answer, Error> {
        let (provider, operation) = (call.class.provider.to_lowercase(), operation(&call.request));
        let lane = Lane { provider, scope: call.throttle_scope, operation };
        match call.request {
            Request::Status(machine) => {
                self.batches.ask(lane, call.class, machine).await.map(Answer::Status)
            }
            Request::Survey(machines) => {
                Ok(Answer::Surveyed(self.caller.statuses(&lane, &call.class, &machines).await))
            }
            request => self.caller.call(&lane, &call.class, request).await,
        }
    }

    /// Calls that run go on. Those that wait, and later ones, end with nothing done.
    pub fn admit_no_more(&self) {
        self.caller.admission.closed.cancel();
    }

    /// Compiles the drivers of the present classes, so that taking over need not wait for it.
    async fn warm_up(self: Arc<Self>) {
        let classes = self.context.cluster.machine_classes().await.unwrap_or_default();
        for class in classes {
            // A failure is reported by the first call.
            let _ = self
                .caller
                .admission
                .ready(&class.provider.to_lowercase(), &class.metadata.name)
                .await;
        }
    }
}
