//! What runs while this process leads: a fresh engine, the watches that feed it and the jobs that it gives.

mod clock;
mod concurrency;
mod engine_loop;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use rootstock_lifecycle::{Kind, Observation};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::engine_loop::EngineLoop;
use self::worker::Worker;
use crate::events::{PendingEvent, Recorder};
use crate::fence::{Fence, FenceCheck};
use crate::host::{Host, Leadership};
use crate::kind_observer::KindObserver;
use crate::watcher::{StorageRestored, Watcher};

/// How long a stop waits for launches in flight. With the rest, that fits a pod's usual 30 s.
const LAUNCH_GRACE: Duration = Duration::from_secs(25);
/// How long it then waits for other work in flight. The leases are released after it.
const STOP_GRACE: Duration = Duration::from_secs(1);
/// A full queue makes the watches wait, which bounds memory.
const QUEUED_OBSERVATIONS: usize = 512;

/// Acts until the host is stopped, `fence` closes or the cache can no longer be trusted.
/// Leaves `fence` closed.
pub(crate) async fn run(
    host: Arc<Host>,
    fence: Fence,
    events: Vec<PendingEvent>,
) -> anyhow::Result<()> {
    let Host { options, clusters, metrics, .. } = &*host;
    let _leading = Leading { host: &host, fence: &fence };
    // A dry run withholds its writes, and could not send one if it tried.
    let may_write: FenceCheck = if options.dry_run { Arc::new(|| false) } else { fence.check() };
    let clusters = clusters.fenced(&may_write);

    let (api, ended) = (clusters.control.with_rate(options.rate()), CancellationToken::new());
    let (namespace, dropped) = (options.settings.namespace.clone(), metrics.dropped_events.clone());
    let (recorder, event_writer) = Recorder::new(api, namespace, dropped, ended.clone());
    let event_writer = AbortOnDropHandle::new(tokio::spawn(event_writer));
    events.into_iter().for_each(|event| recorder.record(event));
    if !options.dry_run {
        let leadership = Leadership { fence: fence.clone(), recorder: recorder.clone() };
        *host.leadership.lock() = Some(leadership);
        metrics.leader.set(1);
    }

    let worker = Worker { host: Arc::clone(&host), clusters, reported: Default::default() };
    let mut engine_loop = EngineLoop::new(&host, worker, recorder)?;
    let (sender, mut observations) = mpsc::channel(QUEUED_OBSERVATIONS);
    let mut watchers = start_watchers(&host, engine_loop.engine.watched_kinds(), &sender)?;

    tokio::select! {
        biased;
        () = fence.closed() => return Ok(()),
        () = host.stop.cancelled() => {}
        Some(ended) = watchers.join_next() => {
            let StorageRestored = ended?;
            tracing::warn!("a cluster has been restored to an earlier state: starting afresh");
        }
        () = forward_driver_changes(&host, &sender) => {}
        () = engine_loop.run(&mut observations, host.monitor.attach()) => {
            tracing::warn!("the system's clock has been set: starting afresh");
        }
    }
    if host.stop.is_cancelled() {
        host.drivers.iter().for_each(|running| running.drivers.admit_no_more());
        tokio::select! {
            () = fence.closed() => return Ok(()),
            _ = timeout(LAUNCH_GRACE, engine_loop.finish_launches(&mut observations)) => {}
        }
    }
    let deadline = Instant::now() + STOP_GRACE;
    let _ = timeout_at(deadline, engine_loop.finish_jobs()).await;
    ended.cancel();
    let _ = timeout_at(deadline, event_writer).await;
    Ok(())
}

fn start_watchers(
    Host { options, clusters, metrics, .. }: &Host,
    kinds: impl IntoIterator<Item = Kind>,
    observations: &mpsc::Sender<Observation>,
) -> anyhow::Result<JoinSet<StorageRestored>> {
    let mut watchers = JoinSet::new();
    for kind in kinds {
        let mut watcher = Watcher {
            api: clusters.api(kind).map_err(|error| anyhow!(error))?.clone(),
            collection: clusters.collection(kind, ""),
            timeout: options.watch_timeout,
            metrics: metrics.watches.begin(kind.plural()),
            observer: KindObserver::new(kind, observations.clone()),
        };
        watchers.spawn(async move { watcher.run(|_| {}).await });
    }
    Ok(watchers)
}

/// Never ends.
async fn forward_driver_changes(host: &Host, observations: &mpsc::Sender<Observation>) {
    if let Some(drivers) = &host.drivers {
        let mut changes = drivers.changes.lock().await;
        while let Some(provider) = changes.recv().await {
            let _ = observations.send(Observation::DriverChanged(provider)).await;
        }
    }
    std::future::pending().await
}

/// Cleans up however the leading ends, by a panic or an abort too.
struct Leading<'a> {
    host: &'a Host,
    fence: &'a Fence,
}

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.fence.close();
        let Host { metrics, monitor, leadership, .. } = self.host;
        *leadership.lock() = None;
        monitor.detach();
        metrics.leader.set(0);
        metrics.watches.end();
    }
}
