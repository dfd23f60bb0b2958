//! Driver metrics. A label holds a served provider, a grant or a fixed word, and so is bounded.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use rootstock_lifecycle::driver::{Code, Request};
use rootstock_sandbox::{Exchange, FaultKind};

use crate::install::Identity;
use crate::serving::Routes;

const BUCKETS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const TRAP_KINDS: [&str; 4] = ["trap", "timeout", "memory", "flood"];

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// The label of a request: upstream's name, where it has the operation.
pub fn operation(request: &Request) -> &'static str {
    match request {
        Request::Validate => "validate_class",
        Request::Create { .. } => "create_machine",
        Request::Initialize(_) => "initialize_machine",
        Request::Status(_) | Request::Survey(_) => "get_machine_status",
        Request::Notices => "list_notices",
        Request::SetTags(..) => "set_tags",
        Request::Delete(_) => "delete_machine",
        Request::List => "list_machine",
        Request::VolumeIds(_) => "get_volume_ids",
    }
}

pub struct Metrics {
    requests: Counters,
    failed_requests: Counters,
    request_seconds: Histograms,
    calls: Counters,
    failed_calls: Counters,
    call_seconds: Histograms,
    traps: Counters,
    throttled: Counters,
}

impl Metrics {
    pub fn register(registry: &mut Registry, routes: Arc<Routes>) -> Self {
        registry.register_collector(Box::new(Inventory(routes)));
        let mut counters = |name, help| add(registry, name, help, Counters::default());
        let requests = counters("mcm_cloud_api_requests", "HTTP requests made by drivers");
        let failed_requests = counters(
            "mcm_cloud_api_requests_failed",
            "HTTP requests of drivers that got no response or an error status",
        );
        let calls = counters("rootstock_driver_calls", "Calls of drivers");
        let failed_calls =
            counters("mcm_cloud_api_driver_requests_failed", "Calls of drivers that failed");
        let traps = counters("rootstock_driver_traps", "Calls that the sandbox had to end");
        let throttled = counters(
            "rootstock_driver_throttled",
            "Calls that the cloud throttled or that the host put off",
        );
        let mut histograms = |name, help| {
            add(registry, name, help, Histograms::new_with_constructor(|| Histogram::new(BUCKETS)))
        };
        Self {
            request_seconds: histograms(
                "mcm_cloud_api_api_request_duration_seconds",
                "Time until a driver's HTTP request is answered",
            ),
            call_seconds: histograms(
                "mcm_cloud_api_driver_request_duration_seconds",
                "Time that a call of a driver takes",
            ),
            requests,
            failed_requests,
            calls,
            failed_calls,
            traps,
            throttled,
        }
    }

    pub fn request(&self, provider: &str, exchange: &Exchange<'_>) {
        let labels = labels(provider, [("service", &exchange.grant.to_string())]);
        let failed = exchange.status.is_none_or(|status| status >= 400);
        self.requests.get_or_create(&labels).inc();
        self.failed_requests.get_or_create(&labels).inc_by(failed.into());
        self.request_seconds.get_or_create(&labels).observe(exchange.duration.as_secs_f64());
    }

    pub fn call(&self, provider: &str, operation: &str, took: Duration, error: Option<Code>) {
        let mut labels = labels(provider, [("operation", operation)]);
        if self.calls.get_or_create(&labels).inc() == 0 {
            self.start_at_zero(provider, operation);
        }
        self.call_seconds.get_or_create(&labels).observe(took.as_secs_f64());
        if let Some(code) = error {
            labels.push(("error_code", (code as u32).to_string()));
            self.failed_calls.get_or_create(&labels).inc();
        }
    }

    pub fn fault(&self, provider: &str, kind: FaultKind) {
        let kind = match kind {
            FaultKind::Fenced => return,
            FaultKind::Timeout => "timeout",
            FaultKind::OutOfMemory => "memory",
            FaultKind::Flood => "flood",
            _ => "trap",
        };
        self.traps.get_or_create(&labels(provider, [("kind", kind)])).inc();
    }

    /// `by` is `cloud` or `host`.
    pub fn throttled(&self, provider: &str, operation: &str, by: &str) {
        let labels = labels(provider, [("operation", operation), ("by", by)]);
        self.throttled.get_or_create(&labels).inc();
    }

    /// Prometheus sees no increase in a series that begins at one.
    fn start_at_zero(&self, provider: &str, operation: &str) {
        for kind in TRAP_KINDS {
            self.traps.get_or_create_owned(&labels(provider, [("kind", kind)]));
        }
        for by in ["cloud", "host"] {
            let labels = labels(provider, [("operation", operation), ("by", by)]);
            self.throttled.get_or_create_owned(&labels);
        }
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn labels<const N: usize>(provider: &str, more: [(&'static str, &str); N]) -> Labels {
    let all = [("provider", provider)].into_iter().chain(more);
    all.map(|(name, value)| (name, value.replace(['"', '\\'], "_"))).collect()
}

/// Read at each scrape, so that no series outlives its driver.
#[derive(derive_more::Debug)]
#[debug("Inventory")]
struct Inventory(Arc<Routes>);

impl Collector for Inventory {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (mut info, mut refused) = (Vec::new(), BTreeMap::new());
        for (route, status) in self.0.all.lock().iter() {
            *refused.entry(labels(&route.provider, [])).or_default() |=
                i64::from(status.refused.load(Ordering::Relaxed));
        }
        for standing in self.0.standings(None) {
            if let Some(loaded) = standing.serving().and_then(|serving| serving.if_loaded()) {
                let (Identity { version, digest, source, .. }, route) =
                    (loaded.identity(), &standing.route);
                let (layer, canary) =
                    (route.layer.to_string(), route.canary.as_deref().unwrap_or_default());
                let identity = [
                    ("version", &*version),
                    ("digest", &digest),
                    ("source", &source),
                    ("layer", &layer),
                    ("canary", canary),
                ];
                info.push((labels(&route.provider, identity), 1_i64));
            }
        }
        let refused = Vec::from_iter(refused);
        for (name, help, series) in [
            ("rootstock_driver_info", "A loaded driver or overlay that serves.", info),
            ("rootstock_driver_refused", "1 while a ConfigMap of a provider is refused.", refused),
        ] {
            let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labels, value) in &series {
                metric.encode_family(labels)?.encode_gauge(value)?;
            }
        }
        Ok(())
    }
}
