//! What runs while this process leads: a fresh engine, the watches that feed it and the jobs that it gives.

mod clock;
mod engine_loop;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use rootstock_lifecycle::{Engine, Observation};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::clock::Clock;
use self::engine_loop::EngineLoop;
use self::worker::{DryRun, Worker};
use crate::events::{PendingEvent, Recorder};
use crate::fence::{Fence, FenceCheck};
use crate::host::{Host, Leadership};
use crate::kind_observer::KindObserver;
use crate::watcher::{StorageRestored, Watcher};

/// How long a stop waits for work in flight. The leases are released after it.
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
    Reconciler { host: &host, fence, ended: CancellationToken::new() }.run(events).await
}

struct Reconciler<'a> {
    host: &'a Host,
    fence: Fence,
    ended: CancellationToken,
}

impl Reconciler<'_> {
    async fn run(&self, events: Vec<PendingEvent>) -> anyhow::Result<()> {
        let (recorder, event_writer) = self.start_recorder();
        events.into_iter().for_each(|event| recorder.record(event));
        if !self.host.options.dry_run {
            let leadership = Leadership { fence: self.fence.clone(), recorder: recorder.clone() };
            *self.host.leadership.lock() = Some(leadership);
            self.host.metrics.leader.set(1);
        }

        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| anyhow!("no random numbers: {error}"))?;
        let mut clock = Clock::new();
        let engine = Engine::new(self.host.options.settings.clone(), seed, clock.now());
        let (sender, observations) = mpsc::channel(QUEUED_OBSERVATIONS);
        let mut watchers = self.start_watchers(&engine, &sender)?;
        let mut engine_loop = EngineLoop::new(self.host, engine, clock, self.worker(), recorder);

        tokio::select! {
            biased;
            () = self.fence.closed() => return Ok(()),
            () = self.host.stop.cancelled() => {}
            Some(ended) = watchers.join_next() => {
                let StorageRestored = ended?;
                tracing::warn!("a cluster has been restored to an earlier state: starting afresh");
            }
            () = self.forward_driver_changes(&sender) => {}
            () = engine_loop.run(observations, self.host.monitor.attach()) => {}
        }
        let deadline = Instant::now() + STOP_GRACE;
        let _ = timeout_at(deadline, engine_loop.finish_jobs()).await;
        self.ended.cancel();
        let _ = timeout_at(deadline, event_writer).await;
        Ok(())
    }

    /// A dry run withholds its writes, and could not send one if it tried.
    fn fence_check(&self) -> FenceCheck {
        if self.host.options.dry_run { Arc::new(|| false) } else { self.fence.check() }
    }

    fn worker(&self) -> Worker {
        let Host { options, clusters, metrics, drivers, .. } = self.host;
        Worker {
            clusters: clusters.fenced(&self.fence_check()),
            drivers: drivers.as_ref().map(|running| Arc::clone(&running.drivers)),
            dry_run: options.dry_run.then(|| DryRun::new(metrics.withheld.clone())),
        }
    }

    fn start_recorder(&self) -> (Recorder, AbortOnDropHandle<()>) {
        let Host { options, clusters, metrics, .. } = self.host;
        let api = clusters.control.fenced(self.fence_check()).with_rate(Some(options.rate()));
        let (namespace, dropped) =
            (options.settings.namespace.clone(), metrics.dropped_events.clone());
        let (recorder, writer) = Recorder::new(api, namespace, dropped, self.ended.clone());
        (recorder, AbortOnDropHandle::new(tokio::spawn(writer)))
    }

    fn start_watchers(
        &self,
        engine: &Engine,
        observations: &mpsc::Sender<Observation>,
    ) -> anyhow::Result<JoinSet<StorageRestored>> {
        let Host { options, clusters, metrics, .. } = self.host;
        let mut watchers = JoinSet::new();
        for kind in engine.watched_kinds() {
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
    async fn forward_driver_changes(&self, observations: &mpsc::Sender<Observation>) {
        if let Some(drivers) = &self.host.drivers {
            let mut changes = drivers.changes.lock().await;
            while let Some(provider) = changes.recv().await {
                let _ = observations.send(Observation::DriverChanged(provider)).await;
            }
        }
        std::future::pending().await
    }
}

/// Holds however it ends, by a panic or an abort too.
impl Drop for Reconciler<'_> {
    fn drop(&mut self) {
        self.fence.close();
        self.ended.cancel();
        let Host { metrics, monitor, leadership, .. } = self.host;
        *leadership.lock() = None;
        monitor.detach();
        metrics.leader.set(0);
        metrics.watches.end();
    }
}
