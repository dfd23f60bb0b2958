//! Reports the objects of one resource: a list, then watches, and a new list after any break.

use std::time::Duration;

use rootstock_lifecycle::ApiError;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until};

use crate::client::{ApiClient, Change, Changes, Collection};
use crate::metrics::WatchMetrics;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// The cluster's storage has been restored to an earlier state, so versions no longer tell which
/// of two states is the newer.
pub(crate) struct StorageRestored;

pub(crate) struct Watcher<O> {
    pub api: ApiClient,
    pub collection: Collection,
    pub timeout: Duration,
    pub metrics: WatchMetrics,
    pub observer: O,
}

/// Takes what a [`Watcher`] sees.
pub(crate) trait Observer {
    type Object;

    /// If not, a list gives no objects, and a broken watch goes on where it was.
    fn needs_list(&self) -> bool {
        true
    }
    /// An item of a list. None leaves it out, and an error fails the list.
    fn decode(&mut self, json: &RawValue) -> Result<Option<Self::Object>, ApiError>;
    async fn listed(&mut self, objects: Vec<Self::Object>, version: u64);
    /// Gives the change's resource version.
    async fn changed(&mut self, change: &Change<'_>) -> Result<String, ApiError>;
    /// Changes go unseen until the next `listed` or `resumed`. The next try waits for this.
    async fn failed(&mut self, error: &ApiError, was_current: bool);
    async fn resumed(&mut self) {}
}

#[derive(Default)]
struct Position {
    /// Everything up to here has been reported.
    version: String,
    /// Whether a watch may go on from `version`.
    can_resume: bool,
    stale: bool,
}

impl<O: Observer> Watcher<O> {
    /// Watches break now and then, so `on_outage` hears only of failures to mend one.
    pub async fn run(&mut self, on_outage: impl Fn(&ApiError)) -> StorageRestored {
        let resource = self.collection.resource;
        let mut position = Position::default();
        let (mut retry, mut last_message) = (FIRST_RETRY, String::new());
        loop {
            let started = Instant::now();
            let Err(error) = self.follow(&mut position).await else {
                return StorageRestored;
            };
            self.metrics.failures.inc();
            let was_current = !std::mem::replace(&mut position.stale, true);
            if was_current {
                self.metrics.stale.set(1);
                last_message.clear();
            } else {
                on_outage(&error);
            }
            // A resumed watch never says when it has caught up, so what is cached is listed again.
            position.can_resume &= !self.observer.needs_list() && error.status == 0;
            if error.status != 410 && error.message != last_message {
                tracing::warn!("cannot watch {resource}, and will keep trying: {error}");
                last_message.clone_from(&error.message);
            }
            self.observer.failed(&error, was_current).await;
            if started.elapsed() > 4 * LONGEST_RETRY {
                retry = FIRST_RETRY;
            }
            sleep(retry.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            retry = (retry * 2).min(LONGEST_RETRY);
        }
    }

    async fn follow(&mut self, position: &mut Position) -> Result<StorageRestored, ApiError> {
        if !position.can_resume {
            let (objects, version) = self.list().await?;
            let number = version.parse().unwrap_or(0);
            if number < position.version.parse().unwrap_or(0) {
                return Ok(StorageRestored);
            }
            (position.version, position.can_resume) = (version, true);
            self.observer.listed(objects, number).await;
            self.refreshed(position);
        }
        loop {
            let opened = Instant::now();
            self.metrics.watches.inc();
            let changes =
                Changes::open(&self.api, &self.collection, &position.version, self.timeout);
            let mut changes = changes.await?;
            if position.stale {
                self.observer.resumed().await;
                self.refreshed(position);
            }
            while let Some(change) = changes.next().await? {
                let version = match change.verb {
                    "ADDED" | "MODIFIED" | "DELETED" => self.observer.changed(&change).await?,
                    _ => change.version(),
                };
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

    async fn list(&mut self) -> Result<(Vec<O::Object>, String), ApiError> {
        self.metrics.lists.inc();
        if !self.observer.needs_list() {
            return Ok((Vec::new(), self.api.list_version(&self.collection).await?));
        }
        self.api.list(&self.collection, |json| self.observer.decode(json)).await
    }

    fn refreshed(&self, position: &mut Position) {
        self.metrics.stale.set(0);
        if std::mem::take(&mut position.stale) {
            tracing::info!("watching {} again", self.collection.resource);
        }
    }
}
