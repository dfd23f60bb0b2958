//! What lasts as long as the process, whether it leads or stands by.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use rootstock_drivers::install::ControlCluster;
use rootstock_drivers::{DriverContext, Drivers, Layer};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::clusters::Clusters;
use crate::driver_maps;
use crate::events::Recorder;
use crate::fence::{Fence, FenceCheck};
use crate::metrics::{Metrics, RequestMetrics};
use crate::options::Options;
use crate::server::LoopMonitor;

pub(crate) struct Host {
    pub options: Options,
    pub clusters: Clusters,
    pub metrics: Arc<Metrics>,
    pub monitor: LoopMonitor,
    pub stop: CancellationToken,
    /// The fleet half has none. A standby keeps its own ready.
    pub drivers: Option<RunningDrivers>,
    pub leadership: Arc<Mutex<Option<Leadership>>>,
}

/// What the drivers need in order to write. A standby and a dry run have none.
pub(crate) struct Leadership {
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
        let leadership = Arc::default();
        let start = || start_drivers(&options, &clusters, &leadership, &mut registry);
        let drivers = options.settings.machine_half.then(start).transpose()?;
        let metrics = Arc::new(Metrics::new(&options.settings.namespace, requests, registry));
        let (monitor, stop) = Default::default();
        Ok(Self { options, clusters, metrics, monitor, stop, drivers, leadership })
    }
}

fn start_drivers(
    options: &Options,
    clusters: &Clusters,
    leadership: &Arc<Mutex<Option<Leadership>>>,
    metrics: &mut Registry,
) -> anyhow::Result<RunningDrivers> {
    let (for_fence, for_events, stop) =
        (Arc::clone(leadership), Arc::clone(leadership), CancellationToken::new());
    let is_open: FenceCheck =
        Arc::new(move || for_fence.lock().as_ref().is_some_and(|now| now.fence.is_open()));
    // Not the engine's bucket: a faulty driver's rollback must not queue behind its failing fleet.
    let api = clusters.control.with_rate(options.rate()).fenced(Arc::clone(&is_open));
    let namespace = options.settings.namespace.clone();
    let driver_namespace = options.drivers.namespace.clone().unwrap_or_else(|| namespace.clone());
    let (maps_in, (changed, changes)) = (driver_namespace.clone(), mpsc::unbounded_channel());
    let context = DriverContext {
        cluster: ControlCluster { client: api.typed(), namespace, driver_namespace },
        cluster_mark: clusters.mark(),
        fence: (!options.dry_run).then_some(is_open),
        events: Box::new(move |event| {
            if let Some(leadership) = &*for_events.lock() {
                leadership.recorder.record(event);
            }
        }),
        changed,
        stop: stop.clone(),
    };
    let drivers = Drivers::start(options.drivers.clone(), context, metrics)?;
    // No one selector matches either of two labels.
    for layer in Layer::ALL {
        let (api, drivers) = (api.clone(), Arc::clone(&drivers));
        let watch = driver_maps::watch(api, maps_in.clone(), layer, options.watch_timeout, drivers);
        tokio::spawn(stop.clone().run_until_cancelled_owned(watch));
    }
    Ok(RunningDrivers { drivers, changes: changes.into(), _stop: stop.drop_guard() })
}
