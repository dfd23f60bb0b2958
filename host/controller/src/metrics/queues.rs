//! Upstream's work queue metrics. An item is one request or driver call here.

use std::fmt;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use rootstock_lifecycle::Subject;

use super::writer::Writer;

const NAMES: [&str; 8] = [
    "machinedeployment",
    "machineset",
    "machine",
    "machineclass",
    "secret",
    "node",
    "machinesafetyorphanvms",
    "machinesafetyapiserver",
];
const FLEET_QUEUES: usize = 2;

/// Whose metrics a port serves.
#[derive(Clone, Copy)]
pub(crate) struct Halves {
    pub fleet: bool,
    pub machines: bool,
}

/// The work that is waiting or under way.
#[derive(Default)]
pub(crate) struct Backlog {
    /// One entry for each subject that waits for its turn.
    pub due: Vec<Queue>,
    /// The age of each job in flight.
    pub running: Vec<(Queue, Duration)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Queue(usize);

impl Queue {
    pub fn of(subject: &Subject) -> Self {
        Self(match subject {
            Subject::Deployment(_) => 0,
            Subject::Set(_) => 1,
            Subject::Machine(_) => 2,
            Subject::Class(_) | Subject::Survey(_) | Subject::Notices(_) => 3,
            Subject::Secret(_) => 4,
            Subject::Node(_) => 5,
            Subject::Sweep => 6,
            Subject::ApiServers => 7,
        })
    }
}

pub(crate) struct Queues {
    adds: [Counter; NAMES.len()],
    retries: [Counter; NAMES.len()],
    durations: [Histogram; NAMES.len()],
}

impl Default for Queues {
    fn default() -> Self {
        let durations = NAMES.map(|_| Histogram::new(exponential_buckets(1e-8, 10.0, 10)));
        Self { adds: Default::default(), retries: Default::default(), durations }
    }
}

impl Queues {
    pub fn began(&self, queue: Queue) {
        self.adds[queue.0].inc();
    }

    pub fn ended(&self, queue: Queue, took: Duration, failed: bool) {
        self.durations[queue.0].observe(took.as_secs_f64());
        self.retries[queue.0].inc_by(failed.into());
    }

    pub(super) fn encode(&self, out: &mut Writer, halves: Halves, now: &Backlog) -> fmt::Result {
        let shown =
            |index: &usize| if *index < FLEET_QUEUES { halves.fleet } else { halves.machines };
        let queues =
            || (0..NAMES.len()).filter(shown).map(|index| ([("name", NAMES[index])], index));
        let running = |index| {
            let jobs = now.running.iter().filter(move |(queue, _)| queue.0 == index);
            jobs.map(|(_, age)| age.as_secs_f64())
        };

        let adds = queues().map(|(name, index)| (name, self.adds[index].clone()));
        out.family("mcm_workqueue_adds", "Requests and driver calls begun.", adds)?;
        let retries = queues().map(|(name, index)| (name, self.retries[index].clone()));
        out.family("mcm_workqueue_retries", "Requests and driver calls that failed.", retries)?;
        let durations = queues().map(|(name, index)| (name, self.durations[index].clone()));
        out.family("mcm_workqueue_work_duration_seconds", "Time per request or call.", durations)?;

        let depth = |index| now.due.iter().filter(|queue| queue.0 == index).count() as i64;
        let depths = queues().map(|(name, index)| (name, ConstGauge::new(depth(index))));
        out.family("mcm_workqueue_depth", "Objects that wait for their turn.", depths)?;
        let sum = |index| ConstGauge::new(running(index).fold(0.0, |sum, age| sum + age));
        let sums = queues().map(|(name, index)| (name, sum(index)));
        out.family("mcm_workqueue_unfinished_work_seconds", "Summed age of work in flight.", sums)?;
        let oldest = |index| ConstGauge::new(running(index).fold(0.0, f64::max));
        let oldest = queues().map(|(name, index)| (name, oldest(index)));
        let name = "mcm_workqueue_longest_running_processor_seconds";
        out.family(name, "Age of the oldest work in flight.", oldest)
    }
}
