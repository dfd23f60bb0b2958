//! Metrics of requests and watches.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use http::{Method, StatusCode};
use parking_lot::Mutex;
use prometheus_client::encoding::EncodeMetric;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::writer::{Labels, Writer};

#[derive(Clone)]
pub(crate) struct RequestMetrics {
    counts: Family<Labels, Counter>,
    latencies: Family<Labels, Histogram>,
}

impl Default for RequestMetrics {
    fn default() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 10));
        Self { counts: Family::default(), latencies: Family::new_with_constructor(histogram) }
    }
}

impl RequestMetrics {
    pub fn record(
        &self,
        host: String,
        method: &Method,
        resource: &str,
        code: Option<StatusCode>,
        took: Duration,
    ) {
        let code = code.as_ref().map_or("<error>", StatusCode::as_str).to_owned();
        let labels = vec![("code", code), ("method", method.to_string()), ("host", host)];
        self.counts.get_or_create(&labels).inc();
        let labels = vec![("verb", method.to_string()), ("resource", resource.to_owned())];
        self.latencies.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub(super) fn encode(&self, out: &mut Writer) -> fmt::Result {
        out.metric("rest_client_requests", "Requests to the API servers.", &self.counts)?;
        out.metric("rest_client_request_latency_seconds", "Time per request.", &self.latencies)
    }
}

#[derive(Clone, Default)]
pub(crate) struct WatchMetrics {
    pub lists: Counter,
    pub watches: Counter,
    pub short_watches: Counter,
    pub failures: Counter,
    pub version: Gauge,
    pub stale: Gauge,
}

/// By resource.
#[derive(Default)]
pub(crate) struct Watches(Mutex<BTreeMap<&'static str, WatchMetrics>>);

impl Watches {
    pub fn begin(&self, resource: &'static str) -> WatchMetrics {
        let metrics = self.0.lock().entry(resource).or_default().clone();
        metrics.stale.set(1);
        metrics
    }

    /// A standby has no watches, and so none that is stale.
    pub fn end(&self) {
        self.0.lock().clear();
    }

    pub(super) fn encode(&self, out: &mut Writer) -> fmt::Result {
        out.family("mcm_reflector_lists", "Lists begun.", self.each("name", |w| &w.lists))?;
        out.family("mcm_reflector_watches", "Watches begun.", self.each("name", |w| &w.watches))?;
        let short = self.each("name", |w| &w.short_watches);
        out.family("mcm_reflector_short_watches", "Watches that ended within a second.", short)?;
        let versions = self.each("name", |w| &w.version);
        out.family("mcm_reflector_last_resource_version", "Latest version watched.", versions)?;
        let failures = self.each("resource", |w| &w.failures);
        let help = "Lists and watches that broke or went silent.";
        out.family("rootstock_watch_failures", help, failures)?;
        let stale = self.each("resource", |w| &w.stale);
        out.family("rootstock_watch_stale", "1 while changes may be going unseen.", stale)
    }

    fn each<M: EncodeMetric + Clone>(
        &self,
        label: &'static str,
        pick: fn(&WatchMetrics) -> &M,
    ) -> Vec<([(&'static str, &'static str); 1], M)> {
        self.0.lock().iter().map(|(name, watch)| ([(label, *name)], pick(watch).clone())).collect()
    }
}
