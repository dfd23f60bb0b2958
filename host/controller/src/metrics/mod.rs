//! Prometheus metrics: upstream's names, and `rootstock_*`.

mod objects;
mod process;
mod queues;
mod stages;
mod traffic;
mod writer;

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rootstock_api::{Machine, MachineDeployment, MachineSet};

use self::queues::Queues;
pub(crate) use self::queues::{Backlog, Halves, Queue};
use self::stages::Stages;
use self::traffic::Watches;
pub(crate) use self::traffic::{RequestMetrics, WatchMetrics};
use self::writer::Writer;

/// What the engine knows at one moment. A standby's is empty.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// `None` until every kind has been listed.
    pub fleet: Option<Fleet>,
    pub frozen: bool,
    pub backlog: Backlog,
}

pub(crate) struct Fleet {
    pub machines: Vec<Arc<Machine>>,
    pub sets: Vec<Arc<MachineSet>>,
    pub deployments: Vec<Arc<MachineDeployment>>,
}

#[derive(Default)]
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
        let mut metrics = Self { started: Timestamp::now(), requests, drivers, ..Self::default() };
        metrics.stages.namespace = namespace.to_owned();
        metrics
    }

    pub fn render(self: Arc<Self>, halves: Halves, now: Snapshot) -> Result<String, fmt::Error> {
        let mut registry = Registry::default();
        let scrape = Scrape { metrics: Arc::clone(&self), halves, snapshot: now };
        registry.register_collector(Box::new(scrape));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry)?;
        if halves.machines {
            prometheus_text::encode(&mut text, &self.drivers)?;
        }
        Ok(text)
    }
}

#[derive(derive_more::Debug)]
#[debug("Scrape")]
struct Scrape {
    metrics: Arc<Metrics>,
    halves: Halves,
    snapshot: Snapshot,
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let out = &mut Writer(encoder);
        self.about_the_process(out)?;
        if self.halves.fleet {
            self.fleet_half(out)?;
        }
        if self.halves.machines {
            self.machine_half(out)?;
        }
        Ok(())
    }
}

impl Scrape {
    fn about_the_process(&self, out: &mut Writer) -> fmt::Result {
        let metrics @ Metrics { leader, dropped_events, withheld, started, .. } = &*self.metrics;
        let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        out.gauges("rootstock_build_info", "The host's version.", [(version, 1)])?;
        out.metric("rootstock_leader", "1 while this process is the one that acts.", leader)?;
        let help = "Events that could not be written.";
        out.metric("rootstock_events_dropped", help, dropped_events)?;
        out.metric("rootstock_dry_run_actions", "Actions that a dry run reported.", withheld)?;
        out.gauge("process_start_time_seconds", "Start, in Unix time.", started.as_second())?;
        process::encode(out)?;
        metrics.requests.encode(out)?;
        metrics.watches.encode(out)?;
        metrics.queues.encode(out, self.halves, &self.snapshot.backlog)?;

        let kinds = [
            (self.halves.fleet, "machine-controller-manager", "Machineset-count"),
            (self.halves.fleet, "machine-controller-manager", "Machinedeployment-count"),
            (self.halves.machines, "machine-controller-manager-provider", "Machine-count"),
        ];
        let failures = kinds.into_iter().filter(|(shown, ..)| *shown).map(|(_, binary, kind)| {
            ([("binary", binary), ("kind", kind)], metrics.failed_scrapes.clone())
        });
        out.family("mcm_misc_scrape_failure", "Scrapes that lacked the objects.", failures)
    }

    fn fleet_half(&self, out: &mut Writer) -> fmt::Result {
        let help = "Machines that a set deleted after they failed their health check.";
        out.metric("mcm_machine_stale_machines", help, &self.metrics.stale_machines)?;
        let Some(fleet) = &self.snapshot.fleet else { return Ok(()) };
        objects::sets(out, &fleet.sets)?;
        objects::deployments(out, &fleet.deployments)
    }

    fn machine_half(&self, out: &mut Writer) -> fmt::Result {
        let help = "1 while Machines are left alone because an API server is down.";
        out.gauge("mcm_machine_controller_frozen", help, self.snapshot.frozen.into())?;
        let Some(fleet) = &self.snapshot.fleet else { return Ok(()) };
        objects::machines(out, &fleet.machines)?;
        self.metrics.stages.encode(out, &fleet.machines)
    }
}
