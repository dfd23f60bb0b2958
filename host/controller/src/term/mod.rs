//! One term of leadership: a fresh engine, the watches that feed it and the jobs that it gives.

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
use crate::bucket::Bucket;
use crate::events::{Note, Recorder};
use crate::fence::{Fence, Gate};
use crate::host::{Host, Office};
use crate::lock;
use crate::watcher::{Rewound, Watcher};

/// How long a stop waits for work in flight. The leases are released after it.
const WIND_DOWN: Duration = Duration::from_secs(1);
/// A full queue makes the watches wait, which bounds memory.
const QUEUED_OBSERVATIONS: usize = 512;

/// Acts until the host is stopped, `fence` falls or the cache can no longer be trusted.
/// Leaves `fence` shut.
pub(crate) async fn serve(host: Arc<Host>, fence: Fence, notes: Vec<Note>) -> anyhow::Result<()> {
    Term { host: &host, fence, ended: CancellationToken::new() }.serve(notes).await
}

struct Term<'a> {
    host: &'a Host,
    fence: Fence,
    ended: CancellationToken,
}

impl Term<'_> {
    async fn serve(&self, notes: Vec<Note>) -> anyhow::Result<()> {
        let (recorder, event_writer) = self.start_recorder();
        notes.into_iter().for_each(|note| recorder.record(note));
        if !self.host.options.dry_run {
            let office = Office { fence: self.fence.clone(), recorder: recorder.clone() };
            *lock(&self.host.office) = Some(office);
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
            () = self.fence.fallen() => return Ok(()),
            () = self.host.stop.cancelled() => {}
            Some(ended) = watchers.join_next() => {
                let Rewound = ended?;
                tracing::warn!("a cluster has been restored to an earlier state: starting afresh");
            }
            () = self.forward_driver_changes(&sender) => {}
            () = engine_loop.run(observations, self.host.pulse.begin()) => {}
        }
        let deadline = Instant::now() + WIND_DOWN;
        let _ = timeout_at(deadline, engine_loop.finish_jobs()).await;
        self.ended.cancel();
        let _ = timeout_at(deadline, event_writer).await;
        Ok(())
    }

    /// A dry run withholds its writes, and could not send one if it tried.
    fn gate(&self) -> Gate {
        if self.host.options.dry_run { Arc::new(|| false) } else { self.fence.gate() }
    }

    fn worker(&self) -> Worker {
        let Host { options, clusters, metrics, drivers, .. } = self.host;
        Worker {
            clusters: clusters.behind(&self.gate()),
            drivers: drivers.as_ref().map(|running| Arc::clone(&running.drivers)),
            dry_run: options.dry_run.then(|| DryRun::new(metrics.withheld.clone())),
        }
    }

    fn start_recorder(&self) -> (Recorder, AbortOnDropHandle<()>) {
        let Host { options, clusters, metrics, .. } = self.host;
        let rate = Bucket::new(options.api_qps, options.api_burst);
        let api = clusters.control.behind(self.gate()).with_rate(Some(rate));
        let (namespace, dropped) =
            (options.settings.namespace.clone(), metrics.dropped_events.clone());
        let (recorder, writer) = Recorder::new(api, namespace, dropped, self.ended.clone());
        (recorder, AbortOnDropHandle::new(tokio::spawn(writer)))
    }

    fn start_watchers(
        &self,
        engine: &Engine,
        observations: &mpsc::Sender<Observation>,
    ) -> anyhow::Result<JoinSet<Rewound>> {
        let Host { options, clusters, metrics, .. } = self.host;
        let mut watchers = JoinSet::new();
        for kind in engine.watched_kinds() {
            let watcher = Watcher {
                api: clusters.api(kind).map_err(|error| anyhow!(error))?.clone(),
                kind,
                collection: clusters.collection(kind, ""),
                timeout: options.watch_timeout,
                metrics: metrics.watches.begin(kind.plural()),
                observations: observations.clone(),
            };
            watchers.spawn(watcher.run());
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

/// Holds however the term ends, by a panic or an abort too.
impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.fence.shut();
        self.ended.cancel();
        let Host { metrics, pulse, office, .. } = self.host;
        *lock(office) = None;
        pulse.end();
        metrics.leader.set(0);
        metrics.watches.end();
    }
}
