//! What the passes over one set or deployment remember of their own requests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::Meta;
use serde::Serialize;
use serde_json::json;

use crate::action::{Action, Finished, Outcome, Part, Target, merge_diff};
use crate::object::{Cluster, Kind};
use crate::plan::{Facts, Plan};

/// How long counts that are still moving may wait to be written.
const STATUS_DELAY: Duration = Duration::from_secs(2);

pub struct Parent {
    pub target: Target,
    /// Objects that the cache may show wrongly, since a write met a conflict or got no answer.
    doubts: BTreeSet<Target>,
    /// The Events for writes in flight.
    announcements: BTreeMap<Target, Announcement>,
    /// The last plan read this object live, and found it fit to adopt.
    pub confirmed: bool,
    last_complaint: Option<(i64, String)>,
    status_due: Option<Timestamp>,
}

pub struct Announcement {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Announcement {
    pub fn normal(reason: &'static str, message: String) -> Self {
        Self { warning: false, reason, message }
    }
}

impl Parent {
    pub fn new(kind: Kind, meta: &Meta) -> Self {
        Self {
            target: Target::of(kind, meta),
            doubts: BTreeSet::new(),
            announcements: BTreeMap::new(),
            confirmed: false,
            last_complaint: None,
            status_due: None,
        }
    }

    pub fn learn(&mut self, finished: &[Finished], plan: &mut Plan) {
        self.confirmed = false;
        for Finished { action, outcome } in finished {
            match (action, outcome) {
                (Action::Read(_), Outcome::Failed(error)) if !error.is_not_found() => {}
                (Action::Read(target), _) => {
                    self.doubts.remove(target);
                    self.confirmed |= matches!(outcome, Outcome::Object(live)
                        if live.meta().uid == self.target.uid && !live.meta().is_deleting());
                }
                (Action::Patch { target, .. }, Outcome::Failed(error))
                    if !error.is_conflict() && !error.is_not_found() =>
                {
                    let message = format!("Error updating {target}: {error}");
                    plan.warn(self.target.clone(), "FailedUpdate", message);
                }
                (Action::Delete { .. }, Outcome::Failed(error))
                    if !error.is_conflict() && !error.is_not_found() =>
                {
                    plan.warn(
                        self.target.clone(),
                        "FailedDelete",
                        format!("Error deleting: {error}"),
                    );
                }
                (Action::Patch { part: Part::Status, .. }, _) => {}
                (_, Outcome::Done | Outcome::Object(_)) => self.report_success(action, plan),
                _ => {}
            }
            if let (Some(target), Outcome::Failed(error)) = (action.target(), outcome)
                && !action.only_reads()
                && (error.is_conflict() || error.outcome_unknown())
            {
                self.doubts.insert(target.clone());
            }
        }
        self.announcements.clear();
    }

    /// Plans `action`, and an Event for when it has succeeded.
    pub fn act_and_announce(&mut self, plan: &mut Plan, action: Action, event: Announcement) {
        let (target, reason) = (action.target().cloned(), event.message.clone());
        self.announcements.extend(target.map(|target| (target, event)));
        plan.act(action, reason);
    }

    fn report_success(&mut self, action: &Action, plan: &mut Plan) {
        match action.target().and_then(|target| self.announcements.remove(target)) {
            Some(event) if event.warning => {
                plan.warn(self.target.clone(), event.reason, event.message)
            }
            Some(event) => plan.note(self.target.clone(), event.reason, event.message),
            None => {}
        }
    }

    /// Reads the doubtful objects of one cluster. False if there are none.
    pub fn resolve_doubts(&self, cluster: Cluster, plan: &mut Plan) -> bool {
        let before = plan.steps.len();
        for target in self.doubts.iter().filter(|target| target.kind.cluster() == cluster) {
            plan.act(Action::Read(target.clone()), "learn what a failed write left behind");
        }
        plan.steps.len() > before
    }

    /// Warns once for each generation and cause.
    pub fn complain(
        &mut self,
        meta: &Meta,
        reason: &'static str,
        message: String,
        plan: &mut Plan,
    ) {
        let complaint = Some((meta.generation, message.clone()));
        if self.last_complaint != complaint {
            self.last_complaint = complaint;
            plan.warn(self.target.clone(), reason, message);
        }
    }

    /// Whether Machines may be given up, and if not, says so. While their watch is broken, those
    /// that are counted on to stay may have gone.
    pub fn may_shrink(&mut self, facts: Facts, meta: &Meta, plan: &mut Plan) -> bool {
        let is_blind = facts.cache.stale.contains(&Kind::Machine);
        if is_blind {
            let message = "No Machine is given up while the watch on Machines is broken";
            self.complain(meta, "WatchStale", message.to_owned(), plan);
        }
        !is_blind
    }

    /// Whether to write a status that `differs`. Unless it is `urgent`, changes gather for a while.
    pub fn status_is_due(
        &mut self,
        differs: bool,
        urgent: bool,
        now: Timestamp,
        plan: &mut Plan,
    ) -> bool {
        let due = self.status_due.take().unwrap_or(now + STATUS_DELAY);
        if differs && !urgent && now < due {
            self.status_due = Some(due);
            plan.wake_at(due);
            return false;
        }
        differs
    }

    /// The status subresource ignores a UID, so only the version keeps a write from a successor of
    /// the name. Beside another patch to the same object it could only conflict, and is left out.
    pub fn write_status<T: Serialize>(&self, meta: &Meta, old: &T, new: &T, plan: &mut Plan) {
        let Some(status) = merge_diff(&json!(old), &json!(new)) else { return };
        let mut patch = json!({"status": status});
        if !plan.steps.iter().any(|step| step.action.target() == Some(&self.target)) {
            patch["metadata"]["resourceVersion"] = json!(meta.resource_version);
        }
        let action = Action::Patch { target: self.target.clone(), part: Part::Status, patch };
        plan.act(action, "update the status");
    }
}
