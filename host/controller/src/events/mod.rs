//! Kubernetes Events. Nothing waits for one to be written.

mod history;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use prometheus_client::metrics::counter::Counter;
use rootstock_api::whole_seconds;
use rootstock_lifecycle::{ApiError, Event, Kind};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::history::{History, Series};
use crate::api::{Api, Collection};
use crate::drivers::DriverEvent;
use crate::lease::{FLEET_LEASE, MACHINE_LEASE};
use crate::lock;

const QUEUED: usize = 4096;
const LONGEST_MESSAGE: usize = 1024;
/// Leaves room for the suffix in a name of 253 bytes.
const LONGEST_PREFIX: usize = 236;
const RETRIES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

pub(crate) struct Note {
    about: ObjectReference,
    component: &'static str,
    warning: bool,
    reason: &'static str,
    message: String,
}

impl Note {
    pub fn elected(lease: &'static str, uid: &str, identity: &str) -> Self {
        Self {
            about: reference("coordination.k8s.io/v1", "Lease", lease, uid),
            component: lease,
            warning: false,
            reason: "LeaderElection",
            message: format!("{identity} became leader"),
        }
    }
}

impl From<Event> for Note {
    fn from(Event { about, warning, reason, message }: Event) -> Self {
        let component = match (about.kind, reason) {
            (
                Kind::Set,
                "SuccessfulCreate" | "SuccessfulDelete" | "FailedCreate" | "FailedDelete",
            ) => "machineset-controller",
            (Kind::Set | Kind::Deployment, _) => FLEET_LEASE,
            _ => MACHINE_LEASE,
        };
        let about = reference(about.kind.api_version(), about.kind.name(), &about.name, &about.uid);
        Self { about, component, warning, reason, message }
    }
}

impl From<DriverEvent> for Note {
    fn from(DriverEvent { object, warning, reason, message, .. }: DriverEvent) -> Self {
        Self { about: object, component: MACHINE_LEASE, warning, reason, message }
    }
}

fn reference(api_version: &str, kind: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.to_owned()),
        kind: Some(kind.to_owned()),
        name: Some(name.to_owned()),
        uid: Some(uid.to_owned()),
        ..ObjectReference::default()
    }
}

#[derive(Clone)]
pub(crate) struct Recorder {
    history: Arc<Mutex<History>>,
    queue: mpsc::Sender<(Note, Series)>,
    dropped: Counter,
}

impl Recorder {
    /// The future writes the Events; after `stop`, only those that are already queued.
    pub fn new(
        api: Api,
        namespace: String,
        dropped: Counter,
        stop: CancellationToken,
    ) -> (Self, impl Future<Output = ()>) {
        let (queue, mut queued) = mpsc::channel::<(Note, Series)>(QUEUED);
        let recorder = Self { history: Arc::default(), queue, dropped: dropped.clone() };
        let writer = async move {
            loop {
                let (mut note, series) = tokio::select! {
                    biased;
                    Some(next) = queued.recv() => next,
                    () = stop.cancelled() => return,
                };
                note.about.namespace.get_or_insert_with(|| namespace.clone());
                if let Err(error) = write_patiently(&api, &note, series).await {
                    dropped.inc();
                    tracing::warn!("cannot record the Event {}: {error}", note.reason);
                }
            }
        };
        (recorder, writer)
    }

    pub fn record(&self, note: impl Into<Note>) {
        let mut note = note.into();
        note.message.truncate(note.message.floor_char_boundary(LONGEST_MESSAGE));
        let admitted = lock(&self.history).admit(&note, Timestamp::now());
        if admitted.is_some_and(|series| self.queue.try_send((note, series)).is_err()) {
            self.dropped.inc();
        }
    }
}

/// Writing the same count under the same name again does no harm.
async fn write_patiently(api: &Api, note: &Note, series: Series) -> Result<(), ApiError> {
    let mut retries = RETRIES.into_iter();
    loop {
        match (write(api, note, series).await, retries.next()) {
            (Err(error), Some(wait)) if error.outcome_unknown() || error.status == 429 => {
                tokio::time::sleep(wait).await;
            }
            (Err(error), _) if !error.is_conflict() => return Err(error),
            _ => return Ok(()),
        }
    }
}

async fn write(api: &Api, note: &Note, series: Series) -> Result<(), ApiError> {
    let events =
        Collection::new("v1", "events", note.about.namespace.as_deref().unwrap_or_default());
    let object = note.about.name.as_deref().unwrap_or_default();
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
    let event = json!({
        "metadata": {"name": name},
        "involvedObject": note.about,
        "type": if note.warning { "Warning" } else { "Normal" },
        "reason": note.reason,
        "message": note.message,
        "source": {"component": note.component},
        "reportingComponent": note.component,
        "count": series.count,
        "firstTimestamp": whole_seconds(series.first),
        "lastTimestamp": last,
    });
    api.call(events.create(&event)).await.map(drop)
}
