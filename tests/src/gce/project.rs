//! The simulated project, and the operations by which it changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{Timestamp, tz};
use rootstock_devcluster::simulator::{Audit, Refusal};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::request::{Request, invalid, not_found};
use crate::harness::text;

pub const PROJECT: &str = "garden-test";
pub const REGION: &str = "europe-west1";
/// Every zone of [`REGION`] exists.
pub const ZONE: &str = "europe-west1-b";
/// Links name this host, whichever one was called.
pub(super) const LINKS: &str = "https://www.googleapis.com/compute/v1/";

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long each operation runs.
    pub operation_time: Duration,
    pub page_size: usize,
    /// A launch that fails leaves the disks that it made.
    pub failures_leave_disks: bool,
    /// The public half of the service account's key, as PKCS#1 in DER.
    pub public_key: Vec<u8>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            operation_time: Duration::from_millis(100),
            page_size: 500,
            failures_leave_disks: false,
            public_key: Vec::new(),
        }
    }
}

/// What an operation does when it ends.
pub(super) type Effect = Box<dyn FnOnce(&mut Project) + Send>;

struct Running {
    path: String,
    due: Instant,
    failure: Option<Refusal>,
    effect: Effect,
}

pub(super) struct Project {
    pub settings: Settings,
    /// VMs, disks and operations by their paths, as they are shown.
    pub resources: BTreeMap<String, Value>,
    /// Each strikes the next request of its method, which is accepted and fails later.
    pub late_failures: Vec<(&'static str, Refusal)>,
    /// Those that Compute Engine takes, and those that are good only for impersonation.
    pub tokens: (BTreeSet<String>, BTreeSet<String>),
    pub requests: Vec<Request>,
    /// Where a request or a reply has departed from a discovery document.
    pub faults: Vec<String>,
    pub audit: Audit,
    running: VecDeque<Running>,
    by_request_id: BTreeMap<String, String>,
    last_id: u64,
}

/// Compute Engine gives times in its own zone.
pub fn stamp(time: Timestamp) -> String {
    format!("{:.3}", time.display_with_offset(tz::offset(-8)))
}

impl Project {
    pub fn new(audit: Audit) -> Self {
        let (settings, resources, late_failures, tokens) = Default::default();
        let (requests, faults, running, by_request_id) = Default::default();
        let last_id = 7_000_000_000_000_000_000;
        Self {
            settings,
            resources,
            late_failures,
            tokens,
            requests,
            faults,
            audit,
            running,
            by_request_id,
            last_id,
        }
    }

    /// `path` ends in its name.
    pub fn add(&mut self, path: &str, kind: &str, mut resource: Value) -> &mut Value {
        self.last_id += 1;
        let mut parts = path.rsplitn(3, '/');
        resource["name"] = json!(parts.next());
        resource["zone"] = json!(format!("{LINKS}{}", parts.nth(1).unwrap_or_default()));
        resource["id"] = json!(self.last_id.to_string());
        resource["kind"] = json!(format!("compute#{kind}"));
        resource["selfLink"] = json!(format!("{LINKS}{path}"));
        resource[if kind == "operation" { "insertTime" } else { "creationTimestamp" }] =
            json!(stamp(Timestamp::now()));
        self.resources.entry(path.to_owned()).insert_entry(resource).into_mut()
    }

    /// Those of a collection, whose path ends in a slash.
    pub fn within<'a>(&'a self, collection: &'a str) -> impl Iterator<Item = &'a Value> {
        let from = self.resources.range(collection.to_owned()..);
        from.take_while(move |(path, _)| path.starts_with(collection)).map(|(_, resource)| resource)
    }

    /// As a call sees it that lags by so much.
    pub fn find(&self, path: &str, lag: Duration) -> Result<Value, Refusal> {
        let found = self.resources.get(path).filter(|resource| is_older(resource, lag));
        found.map(show).ok_or_else(|| not_found(path))
    }

    /// The operation of an earlier request with the same ID, whatever has become of it.
    pub fn repeated(&self, request: &Request) -> Result<Option<Value>, Refusal> {
        let Some(id) = request.query.get("requestId") else { return Ok(None) };
        let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && u128::from_str_radix(&id.replace('-', ""), 16).is_ok_and(|number| number != 0);
        if !is_uuid {
            return Err(invalid("requestId", "It must be a UUID."));
        }
        Ok(self.by_request_id.get(id).and_then(|path| self.resources.get(path)).cloned())
    }

    pub fn late_failure(&mut self, request: &Request) -> Option<Refusal> {
        let at = self.late_failures.iter().position(|(method, _)| *method == request.method)?;
        Some(self.late_failures.remove(at).1)
    }

    /// Gives the new operation's path.
    pub fn record(&mut self, operation_type: &str, target: &str, status: &str) -> String {
        let zone = target.rsplitn(3, '/').nth(2).unwrap_or_default();
        let path = format!("{zone}/operations/operation-{}", self.last_id);
        let operation = json!({
            "operationType": operation_type,
            "targetLink": format!("{LINKS}{target}"),
            "targetId": self.resources[target]["id"],
            "status": status,
        });
        self.add(&path, "operation", operation);
        path
    }

    pub fn begin(
        &mut self,
        request: &Request,
        target: &str,
        failure: Option<Refusal>,
        effect: Effect,
    ) -> Value {
        let path =
            self.record(request.method.rsplit('.').next().unwrap_or_default(), target, "RUNNING");
        let operation = self.resources.get_mut(&path).expect("it was just added");
        if let Some(id) = request.query.get("requestId") {
            operation["clientOperationId"] = json!(id);
            self.by_request_id.insert(id.clone(), path.clone());
        }
        let due = Instant::now() + self.settings.operation_time;
        self.running.push_back(Running { path, due, failure, effect });
        operation.clone()
    }

    /// Ends the operations that are due, in the order in which they began.
    pub fn settle(&mut self, now: Instant) {
        while let Some(ended) = self.running.pop_front_if(|running| running.due <= now) {
            (ended.effect)(self);
            let Some(operation) = self.resources.get_mut(&ended.path) else { continue };
            operation["status"] = json!("DONE");
            operation["endTime"] = json!(stamp(Timestamp::now()));
            if let Some(Refusal { status, code, message, .. }) = ended.failure {
                operation["httpErrorStatusCode"] = json!(status);
                operation["error"] = json!({"errors": [{"code": code, "message": message}]});
            }
        }
    }

    /// Of a VM or a disk.
    pub fn set_labels(&mut self, request: &Request) -> Result<Value, Refusal> {
        let path = request.target();
        if self.find(&path, Duration::ZERO)?["labelFingerprint"] != request.body["labelFingerprint"]
        {
            let message = "Labels fingerprint either invalid or resource labels have changed";
            return Err(Refusal::new(412, "conditionNotMet", message));
        }
        check_labels(&request.body["labels"])?;
        let failure = self.late_failure(request);
        let labels = failure.is_none().then(|| request.body["labels"].clone());
        let target = path.clone();
        let effect = move |project: &mut Self| {
            if let Some((resource, labels)) = project.resources.get_mut(&target).zip(labels) {
                resource["labels"] = if labels.is_null() { json!({}) } else { labels };
            }
        };
        Ok(self.begin(request, &path, failure, Box::new(effect)))
    }
}

pub(super) fn is_older(resource: &Value, age: Duration) -> bool {
    let made = || text(&resource["creationTimestamp"]).parse::<Timestamp>().ok();
    age.is_zero() || made().is_none_or(|made| made + age <= Timestamp::now())
}

/// What is empty is left out.
pub(super) fn show(resource: &Value) -> Value {
    let mut shown = resource.clone();
    if resource["kind"] != "compute#operation" {
        let digest = Sha256::digest(resource["labels"].to_string());
        shown["labelFingerprint"] = json!(BASE64_STANDARD.encode(&digest[..8]));
    }
    let is_empty =
        |member: &Value| member.is_null() || *member == json!([]) || *member == json!({});
    shown.as_object_mut().expect("an object").retain(|_, member| !is_empty(member));
    shown
}

pub(super) fn check_labels(labels: &Value) -> Result<(), Refusal> {
    let fits = |text: &str| {
        text.chars().count() <= 63
            && text.chars().all(|it| it.is_lowercase() || it.is_numeric() || "-_".contains(it))
    };
    let mut all = labels.as_object().into_iter().flatten();
    let is_valid = all.clone().count() <= 64
        && all.all(|(key, value)| {
            key.starts_with(char::is_lowercase) && fits(key) && fits(text(value))
        });
    is_valid
        .then_some(())
        .ok_or_else(|| invalid("resource.labels", "A label violates its constraints."))
}
