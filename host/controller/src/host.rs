//! What outlasts a term of leadership.

use std::sync::{Arc, Mutex};

use prometheus_client::registry::Registry;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::clusters::Clusters;
use crate::drivers::{DriverContext, Drivers};
use crate::events::Recorder;
use crate::fence::{Fence, Gate};
use crate::lock;
use crate::metrics::{Metrics, RequestMetrics};
use crate::options::Options;
use crate::server::Pulse;

pub(crate) struct Host {
    pub options: Options,
    pub clusters: Clusters,
    pub metrics: Arc<Metrics>,
    pub pulse: Pulse,
    pub stop: CancellationToken,
    /// The fleet half has none. A standby keeps its own ready.
    pub drivers: Option<RunningDrivers>,
    pub office: Arc<Mutex<Option<Office>>>,
}

/// What the present term lends the drivers. A standby and a dry run have none.
pub(crate) struct Office {
    pub fence: Fence,
    pub recorder: Recorder,
}

pub(crate) struct RunningDrivers {
    pub drivers: Arc<Drivers>,
    /// Providers whose driver has changed.
    pub changes: tokio::sync::Mutex<UnboundedReceiver<String>>,
    _stop: DropGuard,
}

impl Host {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let (requests, mut registry) = (RequestMetrics::default(), Registry::default());
        let clusters = Clusters::open(&options, &requests).await?;
        let office = Arc::default();
        let start = || start_drivers(&options, &clusters, &office, &mut registry);
        let drivers = options.settings.machine_half.then(start).transpose()?;
        let metrics = Arc::new(Metrics::new(&options.settings.namespace, requests, registry));
        let (pulse, stop) = Default::default();
        Ok(Self { options, clusters, metrics, pulse, stop, drivers, office })
    }
}

fn start_drivers(
    options: &Options,
    clusters: &Clusters,
    office: &Arc<Mutex<Option<Office>>>,
    metrics: &mut Registry,
) -> anyhow::Result<RunningDrivers> {
    let (for_gate, for_events, stop) =
        (Arc::clone(office), Arc::clone(office), CancellationToken::new());
    let gate: Gate =
        Arc::new(move || lock(&for_gate).as_ref().is_some_and(|now| now.fence.is_open()));
    let context = DriverContext {
        client: clusters.control.behind(Arc::clone(&gate)).client(),
        namespace: options.settings.namespace.clone(),
        fence: gate,
        events: Arc::new(move |event| {
            if let Some(office) = &*lock(&for_events) {
                office.recorder.record(event);
            }
        }),
        metrics,
        read_only: options.dry_run,
        stop: stop.clone(),
    };
    let (drivers, changes) = Drivers::start(options.drivers.clone(), context)?;
    Ok(RunningDrivers { drivers, changes: changes.into(), _stop: stop.drop_guard() })
}
