//! All that a world holds. The other modules say how it changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rootstock_lifecycle::{Cluster, Engine, Kind, Observation, Settings};
use serde_json::Value;

use crate::api::Api;
use crate::checker::{Checker, Promise};
use crate::cloud::Cloud;
use crate::journal::Journal;
use crate::request::{Backlog, Fault, Request};
use crate::time::secs;

/// Picks the fault of a request, or leaves that to older rules.
type Rule = Box<dyn FnMut(&Request) -> Option<Fault>>;
type Task = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub cloud: Cloud,
    pub cluster: ClusterSettings,
    /// The host reads them when it starts.
    pub settings: Settings,
    pub(crate) api: Api,
    pub(crate) host: Host,
    pub(crate) watches: Watches,
    pub(crate) rules: Vec<Rule>,
    pub(crate) journal: Journal,
    pub(super) checker: Checker,
    pub(super) expected: Vec<Expected>,
    /// By time, then in the order in which they were added.
    pub(super) agenda: BTreeMap<(Timestamp, u64), Task>,
    pub(super) tasks_added: u64,
    pub(super) changes_spread: usize,
    /// When the last step of a restore is due.
    pub(crate) restore_ends: Timestamp,
}

impl World {
    pub fn now(&self) -> Timestamp {
        self.api.now
    }

    pub fn since(&self, time: Timestamp) -> Duration {
        self.now().duration_since(time).unsigned_abs()
    }

    pub fn after(&mut self, wait: Duration, task: impl FnOnce(&mut Self) + 'static) {
        self.at(self.now() + wait, task);
    }

    pub(crate) fn at(&mut self, time: Timestamp, task: impl FnOnce(&mut Self) + 'static) {
        self.tasks_added += 1;
        self.agenda.insert((time.max(self.now()), self.tasks_added), Box::new(task));
    }

    /// Adds a line to the trace.
    pub fn note(&mut self, text: impl Into<String>) {
        self.journal.notes.push((self.journal.requests.len(), self.now(), text.into()));
    }
}

/// A breach that a test causes on purpose.
pub(super) struct Expected {
    pub promise: Promise,
    pub words: String,
    pub has_happened: bool,
}

/// How the cluster behaves.
pub struct ClusterSettings {
    /// How long after a kubelet falls silent its Node turns `Unknown`.
    pub node_grace: Duration,
    /// What a Node registers with.
    pub taints: Vec<Value>,
    /// How long after registration a Node gets its provider ID.
    pub provider_id_lag: Duration,
    /// Whether a cloud controller deletes the silent Nodes of VMs that have ended.
    pub removes_dead_nodes: bool,
    pub pod_start_time: Duration,
    pub attach_time: Duration,
    pub detach_time: Duration,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            node_grace: secs(40),
            taints: Vec::new(),
            provider_id_lag: Duration::ZERO,
            removes_dead_nodes: false,
            pod_start_time: secs(5),
            attach_time: secs(5),
            detach_time: secs(10),
        }
    }
}

#[derive(Default)]
pub(crate) struct Host {
    pub engine: Option<Engine>,
    /// Those that it started with.
    pub settings: Settings,
    /// Counts starts and stops, so that what was under way for a dead host can be dropped.
    pub term: u64,
    /// The host's clock less the world's.
    pub skew: SignedDuration,
    /// With the term, the seed of all that the host draws at random.
    pub entropy: u64,
    pub loses_reports: bool,
    /// The least time between two API requests, and when the next may go.
    pub request_gap: Duration,
    pub next_request: Timestamp,
    pub minute_began: Timestamp,
    pub requests_before_minute: usize,
    pub next_livelock_check: usize,
    pub idle_polls: usize,
}

impl Host {
    pub(crate) fn next_wake(&self) -> Option<Timestamp> {
        Some(self.next_request.max(self.engine.as_ref()?.next_wake()? - self.skew))
    }
}

#[derive(Default)]
pub(crate) struct Watches {
    pub open: BTreeMap<Kind, Watch>,
    /// Outlives a host.
    pub lags: BTreeMap<Kind, Duration>,
    pub down: BTreeSet<Cluster>,
}

#[derive(Default)]
pub(crate) struct Watch {
    pub listed: bool,
    pub held: bool,
    pub known_broken: bool,
    pub queue: VecDeque<Delivery>,
}

pub(crate) struct Delivery {
    pub happened: Timestamp,
    /// When it arrives, unless an earlier one is later.
    pub due: Timestamp,
    pub observation: Observation,
}

impl Watches {
    pub(crate) fn forget_lags(&mut self) {
        self.lags.clear();
    }

    /// Of the watches that are broken or have something to deliver.
    pub(crate) fn backlogs(&self, now: Timestamp) -> Vec<Backlog> {
        let behind = self.open.iter().filter(|(_, it)| it.known_broken || !it.queue.is_empty());
        let backlog = |(&kind, watch): (&Kind, &Watch)| Backlog {
            kind,
            since: watch.queue.front().map_or(now, |oldest| oldest.happened),
            is_known: watch.known_broken,
        };
        behind.map(backlog).collect()
    }

    /// Whether an API server is down, or some watch is slower than usual.
    pub(crate) fn hinder_the_host(&self) -> bool {
        let is_slow = |watch: &Watch| {
            watch.held || watch.queue.front().is_some_and(|it| it.due > it.happened + secs(1))
        };
        !self.down.is_empty() || self.open.values().any(is_slow)
    }

    pub(crate) fn close_all(&mut self) {
        self.open.clear();
    }
}
