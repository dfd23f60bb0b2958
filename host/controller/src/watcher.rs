//! Reports the objects of one kind: a list, then watches, and a new list after any break.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use rootstock_lifecycle::{ApiError, Engine, Kind, Object, Observation};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use crate::client::{ApiClient, Change, Changes, Collection, Pages};
use crate::metrics::WatchMetrics;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// Beyond this, a list keeps no Secret's data. The engine reads again what a class needs.
const SECRET_BYTES_PER_LIST: usize = 2 << 20;

/// The cluster's storage has been restored to an earlier state, so versions no longer tell which
/// of two states is the newer.
pub(crate) struct StorageRestored;

pub(crate) struct Watcher {
    pub api: ApiClient,
    pub kind: Kind,
    pub collection: Collection,
    pub timeout: Duration,
    pub metrics: WatchMetrics,
    pub observations: mpsc::Sender<Observation>,
}

#[derive(Default)]
struct Position {
    /// Everything up to here has been reported.
    version: String,
    /// Whether a watch may go on from `version`.
    can_resume: bool,
    stale: bool,
}

enum Break {
    Failed(ApiError),
    StorageRestored,
}

impl From<ApiError> for Break {
    fn from(error: ApiError) -> Self {
        Self::Failed(error)
    }
}

impl Watcher {
    /// Watches break now and then, so `on_outage` hears only of failures to mend one.
    pub async fn run(&self, on_outage: impl Fn(&ApiError)) -> StorageRestored {
        let resource = self.kind.plural();
        let mut position = Position::default();
        let (mut retry, mut last_message) = (FIRST_RETRY, String::new());
        loop {
            let started = Instant::now();
            let Err(Break::Failed(error)) = self.follow(&mut position).await else {
                return StorageRestored;
            };
            self.metrics.failures.inc();
            if std::mem::replace(&mut position.stale, true) {
                on_outage(&error);
            } else {
                self.metrics.stale.set(1);
                self.report(Observation::Stale(self.kind)).await;
                last_message.clear();
            }
            // A resumed watch never says when it has caught up, so what is cached is listed again.
            position.can_resume &= !Engine::needs_list(self.kind) && error.status == 0;
            if error.status != 410 && error.message != last_message {
                tracing::warn!("cannot watch {resource}, and will keep trying: {error}");
                last_message = error.message;
            }
            if started.elapsed() > 4 * LONGEST_RETRY {
                retry = FIRST_RETRY;
            }
            sleep(retry.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            retry = (retry * 2).min(LONGEST_RETRY);
        }
    }

    async fn follow(&self, position: &mut Position) -> Result<Infallible, Break> {
        if !position.can_resume {
            self.list(position).await?;
        }
        loop {
            let opened = Instant::now();
            self.metrics.watches.inc();
            let changes =
                Changes::open(&self.api, &self.collection, &position.version, self.timeout);
            let mut changes = changes.await?;
            if position.stale {
                self.report(Observation::Resumed(self.kind)).await;
                self.refreshed(position);
            }
            while let Some(change) = changes.next().await? {
                let (version, observation) = self.interpret(&change);
                if let Some(observation) = observation {
                    self.report(observation).await;
                }
                if let Ok(number) = version.parse() {
                    self.metrics.version.set(number);
                    position.version = version;
                }
            }
            if opened.elapsed() < SHORTEST_WATCH {
                self.metrics.short_watches.inc();
                sleep_until(opened + SHORTEST_WATCH).await;
            }
        }
    }

    async fn list(&self, position: &mut Position) -> Result<(), Break> {
        self.metrics.lists.inc();
        let mut pages = Pages::new(&self.api, self.kind, &self.collection);
        let (mut objects, mut secret_bytes) = (Vec::new(), 0);
        let version = if Engine::needs_list(self.kind) {
            while let Some(page) = pages.next().await? {
                let decoded = page
                    .into_iter()
                    .filter_map(|item| item.inspect_err(|defect| warn_of(defect)).ok());
                objects.extend(decoded.map(|object| within_budget(object, &mut secret_bytes)));
            }
            pages.version
        } else {
            pages.version_alone().await?
        };
        let number = version.parse().unwrap_or(0);
        if number < position.version.parse().unwrap_or(0) {
            return Err(Break::StorageRestored);
        }
        (position.version, position.can_resume) = (version, true);
        self.report(Observation::Listed { kind: self.kind, objects, version: number }).await;
        self.refreshed(position);
        Ok(())
    }

    fn interpret(&self, change: &Change) -> (String, Option<Observation>) {
        let observation = match change.verb {
            "ADDED" | "MODIFIED" => Observation::Applied,
            "DELETED" => Observation::Deleted,
            _ => return (change.version(), None),
        };
        match change.decode(self.kind).inspect_err(|defect| warn_of(defect)) {
            Ok(object) => (object.meta().resource_version.clone(), Some(observation(object))),
            Err(_) if change.verb == "DELETED" => {
                (change.version(), change.decode_identity(self.kind).map(observation))
            }
            Err(_) => (change.version(), None),
        }
    }

    fn refreshed(&self, position: &mut Position) {
        self.metrics.stale.set(0);
        if std::mem::take(&mut position.stale) {
            tracing::info!("watching {} again", self.kind.plural());
        }
    }

    async fn report(&self, observation: Observation) {
        // The receiver goes only together with this task.
        let _ = self.observations.send(observation).await;
    }
}

fn warn_of(defect: &str) {
    tracing::warn!("ignoring {defect}");
}

fn within_budget(mut object: Object, kept: &mut usize) -> Object {
    if let Object::Secret(secret) = &mut object {
        let size: usize = secret.data.values().map(|value| value.0.len()).sum();
        if *kept + size <= SECRET_BYTES_PER_LIST {
            *kept += size;
        } else {
            let secret = Arc::make_mut(secret);
            secret.data.clear();
            secret.data_dropped = true;
        }
    }
    object
}
