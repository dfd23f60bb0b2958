//! The one task that owns the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use rootstock_lifecycle::{Action, End, Engine, Event, JobId, Kind, Observation, Outcome, Report};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep};

use super::clock::Clock;
use super::concurrency::Concurrency;
use super::worker::Worker;
use crate::events::Recorder;
use crate::host::Host;
use crate::metrics::{Backlog, Fleet, Queue, Snapshot};
use crate::server::ALIVE_PERIOD;

/// Taken in at once, so that one plan answers many changes.
const BATCH: usize = 512;
/// Work that the rate would hold for longer waits in the engine, where urgent work can pass it.
const RATE_HORIZON: Duration = Duration::from_millis(100);

struct InFlight {
    queue: Queue,
    began: Instant,
    /// A driver call holds no place among the concurrent requests.
    is_request: bool,
}

pub(super) struct EngineLoop<'a> {
    host: &'a Host,
    pub engine: Engine,
    clock: Clock,
    worker: Arc<Worker>,
    recorder: Recorder,
    unlisted: BTreeSet<Kind>,
    tasks: JoinSet<(JobId, Outcome)>,
    in_flight: BTreeMap<JobId, InFlight>,
    requests: usize,
    concurrency: Concurrency,
    /// The engine may have jobs for which there was no room.
    is_full: bool,
}

impl<'a> EngineLoop<'a> {
    pub fn new(host: &'a Host, worker: Worker, recorder: Recorder) -> anyhow::Result<Self> {
        let (mut seed, mut clock) = ([0; 32], Clock::new());
        getrandom::fill(&mut seed).map_err(|error| anyhow!("no random numbers: {error}"))?;
        let engine = Engine::new(host.options.settings.clone(), seed, clock.now());
        Ok(Self {
            host,
            unlisted: engine.watched_kinds().into_iter().collect(),
            engine,
            clock,
            worker: Arc::new(worker),
            recorder,
            tasks: JoinSet::new(),
            in_flight: BTreeMap::new(),
            requests: 0,
            concurrency: Concurrency::up_to(host.options.concurrent_requests),
            is_full: false,
        })
    }

    /// Ends only if the system's clock has been set, and may be dropped at any wait.
    pub async fn run(
        &mut self,
        observations: &mut mpsc::Receiver<Observation>,
        mut scrapes: mpsc::Receiver<oneshot::Sender<Snapshot>>,
    ) {
        let mut alarm = pin!(sleep(Duration::ZERO));
        while !self.clock.is_outdated() {
            tokio::select! {
                Some(observation) = observations.recv() => self.observe(observation),
                Some(ended) = self.tasks.join_next() => self.complete(ended),
                Some(reply) = scrapes.recv() => drop(reply.send(self.snapshot())),
                () = &mut alarm => {}
            }
            // Plans are made on all that is known by now.
            for observation in std::iter::from_fn(|| observations.try_recv().ok()).take(BATCH) {
                self.observe(observation);
            }
            while let Some(ended) = self.tasks.try_join_next() {
                self.complete(ended);
            }
            self.start_jobs();
            self.publish_reports();
            self.host.monitor.mark_alive();
            alarm.as_mut().reset(Instant::now() + self.time_to_wake());
        }
    }

    /// Sees the launches in flight through, until their VMs' IDs are stored. Starts no other work.
    pub async fn finish_launches(&mut self, observations: &mut mpsc::Receiver<Observation>) {
        self.engine.stop();
        self.start_jobs();
        while self.engine.has_open_launch() {
            tokio::select! {
                Some(ended) = self.tasks.join_next() => self.complete(ended),
                Some(observation) = observations.recv() => self.observe(observation),
                () = sleep(RATE_HORIZON) => {}
            }
            self.start_jobs();
            self.host.monitor.mark_alive();
        }
    }

    /// Starts nothing new.
    pub async fn finish_jobs(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    fn observe(&mut self, observation: Observation) {
        let listed_all = matches!(&observation, Observation::Listed { kind, .. }
            if self.unlisted.remove(kind) && self.unlisted.is_empty());
        self.engine.observe(observation, self.clock.now());
        if listed_all {
            let verb = if self.host.options.dry_run { "observing" } else { "managing" };
            let (machines, namespace) =
                (self.engine.cache().machines.len(), &self.host.options.settings.namespace);
            tracing::info!(machines, "{verb} namespace {namespace}");
        }
    }

    fn complete(&mut self, ended: Result<(JobId, Outcome), JoinError>) {
        // A job catches its own panics, and is cancelled only when the runtime ends.
        let Ok((id, outcome)) = ended else { return };
        if let Some(job) = self.in_flight.remove(&id) {
            self.requests -= usize::from(job.is_request);
            if job.is_request && !matches!(outcome, Outcome::Failed(_)) {
                self.concurrency.answered(job.began.elapsed(), self.is_full);
            }
            let failed = match &outcome {
                Outcome::Failed(error) => !error.is_not_found(),
                Outcome::Driver(result) => result.is_err(),
                _ => false,
            };
            self.host.metrics.queues.ended(job.queue, job.began.elapsed(), failed);
        }
        self.engine.complete(id, outcome, self.clock.now());
    }

    /// For how many more requests.
    fn room(&self) -> usize {
        let free = self.concurrency.limit().saturating_sub(self.requests);
        free.min(self.host.clusters.room_within(RATE_HORIZON))
    }

    fn start_jobs(&mut self) {
        let (now, most) = (self.clock.now(), self.requests + self.room());
        while self.requests < most
            && let Some(job) = self.engine.poll(now)
        {
            let (queue, is_request) =
                (Queue::of(&job.subject), !matches!(*job.action, Action::Driver(_)));
            self.host.metrics.queues.began(queue);
            self.requests += usize::from(is_request);
            self.in_flight.insert(job.id, InFlight { queue, began: Instant::now(), is_request });
            let worker = Arc::clone(&self.worker);
            self.tasks.spawn(async move { (job.id, worker.perform(&job).await) });
        }
        self.is_full = self.requests >= most;
    }

    fn time_to_wake(&mut self) -> Duration {
        let Some(wake) = self.engine.next_wake() else { return ALIVE_PERIOD };
        let wait = Duration::try_from(wake.duration_since(self.clock.now())).unwrap_or_default();
        wait.clamp(if self.is_full { RATE_HORIZON / 2 } else { Duration::ZERO }, ALIVE_PERIOD)
    }

    fn publish_reports(&mut self) {
        let metrics = &self.host.metrics;
        for report in self.engine.take_reports() {
            match report {
                Report::Event(event) => self.publish_event(event),
                Report::Took { stage, place, duration } => {
                    metrics.stages.took(stage, place, duration)
                }
                Report::FailedToJoin(place) => metrics.stages.failed_to_join(place),
                Report::Ended(end) if !self.host.options.dry_run => {
                    metrics.stages.ended(end.reason);
                    log_end(&end);
                }
                Report::Ended(_) => {}
                Report::StaleMachineDeleted => drop(metrics.stale_machines.inc()),
            }
        }
    }

    fn publish_event(&self, event: Event) {
        let Event { about, warning, reason, message } = &event;
        let subject = format!("{}/{}", about.kind.name(), about.name);
        let _span = tracing::info_span!("event", subject = %subject).entered();
        let dry_run = self.host.options.dry_run;
        match (warning, dry_run) {
            (true, _) => tracing::warn!("{reason}: {message}"),
            // An end has a line of its own.
            (false, false) if *reason != End::EVENT => tracing::info!("{reason}: {message}"),
            _ => {}
        }
        if !dry_run {
            self.recorder.record(event);
        }
    }

    fn snapshot(&mut self) -> Snapshot {
        let cache = self.engine.cache();
        let running = self.in_flight.values().map(|job| (job.queue, job.began.elapsed()));
        Snapshot {
            fleet: self.unlisted.is_empty().then(|| Fleet {
                machines: cache.machines.iter().cloned().collect(),
                sets: cache.sets.iter().cloned().collect(),
                deployments: cache.deployments.iter().cloned().collect(),
            }),
            frozen: self.engine.is_frozen(),
            backlog: Backlog {
                due: self.engine.due(self.clock.now()).map(Queue::of).collect(),
                running: running.collect(),
            },
        }
    }
}

fn log_end(End { machine, reason, detail, provider_id, node, age, driver }: &End) {
    let age = rootstock_api::duration::format(Duration::from_secs(age.as_secs()));
    tracing::info!(machine, %reason, provider_id, node, age, driver, detail, "ended: {}", reason.words());
}
