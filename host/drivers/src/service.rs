//! The drivers of a running controller.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use prometheus_client::registry::Registry;
use rootstock_lifecycle::driver::{Answer, Call, Error, Request};
use rootstock_sandbox::{Network, Sandbox};

use crate::calls::{Batches, Caller, Lane};
use crate::context::DriverContext;
use crate::install::{Loaders, by_provider};
use crate::metrics::{Metrics, operation};
use crate::options::DriverOptions;
use crate::route::Route;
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
    /// Calls wait for the first [`observe`](Self::observe). Nothing is written while the fence is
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
        Ok(this)
    }

    /// Takes all driver ConfigMaps after every change, or None if listing them is forbidden.
    pub fn observe(&self, maps: Option<Vec<Arc<ConfigMap>>>) {
        let (mut found, mut all) = (maps.map(by_provider), self.routes.all.lock());
        let labelled = found.iter().flat_map(|found| found.keys().map(String::as_str));
        let providers = self.loaders.built_in_providers().chain(labelled);
        let routes = providers.filter(|name| !name.is_empty()).map(Route::of);
        for route in routes.chain(all.keys().cloned()).collect::<BTreeSet<_>>() {
            let wanted = found.as_mut().map(|it| it.remove(&route.provider).unwrap_or_default());
            let is_new = !all.contains_key(&route);
            let status = all.entry(route.clone()).or_default();
            status.wanted.send_if_modified(|old| std::mem::replace(old, wanted.clone()) != wanted);
            if is_new {
                let loader = self.loaders.of(&route.provider);
                Task::start(self.context.clone(), &route, loader, status.clone());
            }
        }
        self.routes.known.send_replace(true);
    }

    /// Dropping the future ends the call, with its outcome unknown.
    pub async fn call(&self, call: Call) -> Result<Answer, Error> {
        let (route, operation) = (Route::of(&call.class.provider), operation(&call.request));
        let lane = Lane { route, scope: call.throttle_scope, operation };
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
        for route in classes.iter().map(|it| Route::of(&it.provider)).collect::<BTreeSet<_>>() {
            // A failure is reported by the first call.
            let _ = self.caller.admission.ready(&route).await;
        }
    }
}
