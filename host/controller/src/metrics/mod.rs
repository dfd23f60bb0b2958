//! Prometheus metrics: upstream's names, and `rootstock_*`.

mod objects;
mod page;
mod process;
mod queues;
mod stages;
mod traffic;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rootstock_api::{Machine, MachineDeployment, MachineSet};

use self::page::Page;
pub(crate) use self::queues::Queue;
use self::queues::Queues;
use self::stages::Stages;
use self::traffic::Watches;
pub(crate) use self::traffic::{RequestMetrics, WatchMetrics};

/// Whose metrics a port serves.
#[derive(Clone, Copy)]
pub(crate) struct Halves {
    pub fleet: bool,
    pub machines: bool,
}

/// What the engine knows at one moment. A standby's is empty.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// `None` until every kind has been listed.
    pub fleet: Option<Fleet>,
    pub frozen: bool,
    /// One entry for each subject that waits for its turn.
    pub due: Vec<Queue>,
    /// The age of each job in flight.
    pub running: Vec<(Queue, Duration)>,
}

pub(crate) struct Fleet {
    pub machines: Vec<Arc<Machine>>,
    pub sets: Vec<Arc<MachineSet>>,
    pub deployments: Vec<Arc<MachineDeployment>>,
}

pub(crate) struct Metrics {
    started: Timestamp,
    pub leader: Gauge,
    requests: RequestMetrics,
    pub watches: Watches,
    pub queues: Queues,
    pub stages: Stages,
    pub stale_machines: Counter,
    pub dropped_events: Counter,
    pub withheld: Counter,
    pub failed_scrapes: Counter,
    drivers: Registry,
}

impl Metrics {
    pub fn new(namespace: &str, requests: RequestMetrics, drivers: Registry) -> Self {
        Self {
            started: Timestamp::now(),
            leader: Gauge::default(),
            requests,
            watches: Watches::default(),
            queues: Queues::default(),
            stages: Stages::new(namespace),
            stale_machines: Counter::default(),
            dropped_events: Counter::default(),
            withheld: Counter::default(),
            failed_scrapes: Counter::default(),
            drivers,
        }
    }

    pub fn render(
        self: Arc<Self>,
        halves: Halves,
        snapshot: Snapshot,
    ) -> Result<String, fmt::Error> {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Scrape {
            metrics: Arc::clone(&self),
            halves,
            snapshot,
        }));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry)?;
        if halves.machines {
            prometheus_text::encode(&mut text, &self.drivers)?;
        }
        Ok(text)
    }
}

struct Scrape {
    metrics: Arc<Metrics>,
    halves: Halves,
    snapshot: Snapshot,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let page = &mut Page(encoder);
        self.about_the_process(page)?;
        if self.halves.fleet {
            self.fleet_half(page)?;
        }
        if self.halves.machines {
            self.machine_half(page)?;
        }
        Ok(())
    }
}

impl Scrape {
    fn about_the_process(&self, page: &mut Page) -> fmt::Result {
        let metrics = &self.metrics;
        let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        page.gauges("rootstock_build_info", "The host's version.", [(version, 1)])?;
        page.metric(
            "rootstock_leader",
            "1 while this process is the one that acts.",
            &metrics.leader,
        )?;
        page.metric(
            "rootstock_events_dropped",
            "Events that could not be written.",
            &metrics.dropped_events,
        )?;
        page.metric(
            "rootstock_dry_run_actions",
            "Actions that a dry run reported.",
            &metrics.withheld,
        )?;
        page.gauge(
            "process_start_time_seconds",
            "Start, in Unix time.",
            metrics.started.as_second(),
        )?;
        process::encode(page)?;
        metrics.requests.encode(page)?;
        metrics.watches.encode(page)?;
        metrics.queues.encode(page, self.halves, &self.snapshot)?;

        let kinds = [
            (self.halves.fleet, "machine-controller-manager", "Machineset-count"),
            (self.halves.fleet, "machine-controller-manager", "Machinedeployment-count"),
            (self.halves.machines, "machine-controller-manager-provider", "Machine-count"),
        ];
        let failures = kinds.into_iter().filter(|(shown, ..)| *shown).map(|(_, binary, kind)| {
            ([("binary", binary), ("kind", kind)], metrics.failed_scrapes.clone())
        });
        page.family("mcm_misc_scrape_failure", "Scrapes that lacked the objects.", failures)
    }

    fn fleet_half(&self, page: &mut Page) -> fmt::Result {
        let help = "Machines that a set deleted after they failed their health check.";
        page.metric("mcm_machine_stale_machines", help, &self.metrics.stale_machines)?;
        let Some(fleet) = &self.snapshot.fleet else { return Ok(()) };
        objects::sets(page, &fleet.sets)?;
        objects::deployments(page, &fleet.deployments)
    }

    fn machine_half(&self, page: &mut Page) -> fmt::Result {
        let help = "1 while Machines are left alone because an API server is down.";
        page.gauge("mcm_machine_controller_frozen", help, self.snapshot.frozen.into())?;
        let Some(fleet) = &self.snapshot.fleet else { return Ok(()) };
        objects::machines(page, &fleet.machines)?;
        self.metrics.stages.encode(page, &fleet.machines)
    }
}
