//! What the passes over one set or deployment remember of their own requests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::Meta;
use serde::Serialize;

use crate::{Cause, Cluster, Edit, Finished, Kind, Outcome, Plan, Purpose, Target, Wait};

pub const RESIZED: &str = "ScalingMachineSet";

/// How long counts that are still moving may wait to be written.
const STATUS_DELAY: Duration = Duration::from_secs(2);
/// The API server gives a request this long.
pub const LATEST_LANDING: Duration = Duration::from_mins(1);

pub struct Parent {
    pub target: Target,
    /// Objects that the cache may show wrongly, since a write met a conflict or got no answer.
    doubts: BTreeSet<Target>,
    /// The last plan read this object live, and found it fit to adopt.
    pub confirmed: bool,
    last_complaint: Option<(i64, String)>,
    /// An Event has told of the watch that is broken now.
    pub told_of_outage: bool,
    status_due: Option<Timestamp>,
    /// Machines whose deletion or replacement has had a write without an answer, and when that was noticed.
    unsure: BTreeMap<Target, Option<Timestamp>>,
    annotation_faults: Vec<String>,
}

impl Parent {
    pub fn new(kind: Kind, meta: &Meta) -> Self {
        Self {
            target: Target::of(kind, meta),
            doubts: BTreeSet::new(),
            confirmed: false,
            last_complaint: None,
            told_of_outage: false,
            status_due: None,
            unsure: BTreeMap::new(),
            annotation_faults: Vec::new(),
        }
    }

    pub fn learn(&mut self, finished: &[Finished], plan: &mut Plan) {
        self.confirmed = false;
        for Finished { step, outcome } in finished {
            let (Some(target), about) = (step.action.target(), || self.target.clone()) else {
                continue;
            };
            if matches!(
                (&step.purpose, target.kind),
                (Purpose::Cut(_) | Purpose::Replace, Kind::Machine)
            ) && matches!(outcome, Outcome::Failed(error) if error.outcome_unknown())
            {
                self.unsure.insert(target.clone(), None);
            }
            match (&step.purpose, outcome) {
                (Purpose::Reread, Outcome::Failed(error)) if !error.is_not_found() => continue,
                (Purpose::Reread, _) => {
                    self.doubts.remove(target);
                    self.confirmed |= matches!(outcome, Outcome::Object(live)
                        if live.meta().uid == self.target.uid && !live.meta().is_deleting());
                }
                (Purpose::CreateMachine | Purpose::CreateSet, _) => {}
                (Purpose::Cut(_), Outcome::Failed(error)) if error.is_refusal() => {
                    plan.warn(about(), "FailedDelete", format!("Error deleting: {error}"));
                }
                (_, Outcome::Failed(error)) if error.is_refusal() => {
                    plan.warn(about(), "FailedUpdate", format!("Error updating {target}: {error}"));
                }
                (Purpose::Resize { .. }, Outcome::Object(_)) => {
                    plan.note(about(), RESIZED, &step.reason)
                }
                (Purpose::Announced { warning, reason }, Outcome::Object(_)) => {
                    plan.tell(about(), *warning, reason, &step.reason)
                }
                _ => {}
            }
            if matches!(outcome, Outcome::Failed(error) if error.is_conflict() || error.outcome_unknown())
            {
                self.doubts.insert(target.clone());
            }
        }
    }

    /// Reads the doubtful objects of one cluster. False if there are none.
    pub fn resolve_doubts(&self, cluster: Cluster, plan: &mut Plan) -> bool {
        let before = plan.steps().len();
        for target in self.doubts.iter().filter(|target| target.kind.cluster() == cluster) {
            plan.reread(target.clone(), "learn what a failed write left behind");
        }
        plan.steps().len() > before
    }

    /// The Machines that such a write may still reach. Each may cost a Machine, or a place of the surge.
    pub fn unsure(&mut self, now: Timestamp, plan: &mut Plan) -> Vec<Target> {
        self.unsure
            .retain(|_, since| plan.defer_until(*since.get_or_insert(now) + LATEST_LANDING, now));
        self.unsure.keys().cloned().collect()
    }

    pub fn check_annotations(&mut self, faults: Vec<String>, plan: &mut Plan) {
        for fault in faults.iter().filter(|fault| !self.annotation_faults.contains(fault)) {
            plan.warn(self.target.clone(), "InvalidAnnotation", fault);
        }
        self.annotation_faults = faults;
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

    /// Says that a broken watch lets no Machine go. A hold shows in the status.
    pub fn explain_wait(&mut self, wait: &Wait, plan: &mut Plan) {
        if matches!(wait.cause, Cause::StaleWatch(_))
            && !std::mem::replace(&mut self.told_of_outage, true)
        {
            plan.warn(
                self.target.clone(),
                "WatchStale",
                format!("No Machine is given up while {wait}"),
            );
        }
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

    pub fn write_status<T: Serialize + PartialEq>(
        &self,
        meta: &Meta,
        old: &T,
        new: &T,
        plan: &mut Plan,
    ) {
        if let Some(action) =
            Edit::status(self.target.kind, meta).change(&["status"], old, new).action()
        {
            plan.act(Purpose::Status, action, "update the status");
        }
    }
}
