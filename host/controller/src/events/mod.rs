//! Kubernetes Events. Nothing waits for one to be written.

mod history;
mod pending;

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use rootstock_api::whole_seconds;
use rootstock_lifecycle::ApiError;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::history::{History, Series};
pub(crate) use self::pending::PendingEvent;
use crate::client::{ApiClient, Collection};

const QUEUED: usize = 4096;
const LONGEST_MESSAGE: usize = 1024;
/// Leaves room for the suffix in a name of 253 bytes.
const LONGEST_PREFIX: usize = 236;
const RETRIES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

#[derive(Clone)]
pub(crate) struct Recorder {
    history: Arc<Mutex<History>>,
    queue: mpsc::Sender<(PendingEvent, Series)>,
    dropped: Counter,
}

impl Recorder {
    /// The future writes the Events; after `stop`, only those that are already queued.
    pub fn new(
        api: ApiClient,
        namespace: String,
        dropped: Counter,
        stop: CancellationToken,
    ) -> (Self, impl Future<Output = ()>) {
        let (queue, mut queued) = mpsc::channel::<(PendingEvent, Series)>(QUEUED);
        let recorder = Self { history: Arc::default(), queue, dropped: dropped.clone() };
        let writer = async move {
            loop {
                let (mut event, series) = tokio::select! {
                    biased;
                    Some(next) = queued.recv() => next,
                    () = stop.cancelled() => return,
                };
                event.about.namespace.get_or_insert_with(|| namespace.clone());
                if let Err(error) = write_patiently(&api, &event, series).await {
                    dropped.inc();
                    tracing::warn!("cannot record the Event {}: {error}", event.reason);
                }
            }
        };
        (recorder, writer)
    }

    pub fn record(&self, event: impl Into<PendingEvent>) {
        let mut event = event.into();
        event.message.truncate(event.message.floor_char_boundary(LONGEST_MESSAGE));
        let admitted = self.history.lock().admit(&event, Timestamp::now());
        if admitted.is_some_and(|series| self.queue.try_send((event, series)).is_err()) {
            self.dropped.inc();
        }
    }
}

/// Writing the same count under the same name again does no harm.
async fn write_patiently(
    api: &ApiClient,
    event: &PendingEvent,
    series: Series,
) -> Result<(), ApiError> {
    let mut retries = RETRIES.into_iter();
    loop {
        match (write(api, event, series).await, retries.next()) {
            (Err(error), Some(wait)) if error.outcome_unknown() || error.status == 429 => {
                tokio::time::sleep(wait).await;
            }
            (Err(error), _) if !error.is_conflict() => return Err(error),
            _ => return Ok(()),
        }
    }
}

async fn write(api: &ApiClient, event: &PendingEvent, series: Series) -> Result<(), ApiError> {
    let events =
        Collection::new("v1", "events", event.about.namespace.as_deref().unwrap_or_default());
    let object = event.about.name.as_deref().unwrap_or_default();
    let prefix = object[..object.floor_char_boundary(LONGEST_PREFIX)].trim_end_matches(['.', '-']);
    let name = format!("{prefix}.{:016x}", series.suffix);
    let last = whole_seconds(series.last);
    if series.sent_before {
        let patch = json!({"count": series.count, "lastTimestamp": last});
        match api.call(events.member(Method::PATCH, &name)?.with_body(&patch)).await {
            Err(error) if error.is_not_found() => {}
            result => return result.map(drop),
        }
    }
    let body = json!({
        "metadata": {"name": name},
        "involvedObject": event.about,
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "message": event.message,
        "source": {"component": event.component},
        "reportingComponent": event.component,
        "count": series.count,
        "firstTimestamp": whole_seconds(series.first),
        "lastTimestamp": last,
    });
    api.call(events.create(&body)).await.map(drop)
}
