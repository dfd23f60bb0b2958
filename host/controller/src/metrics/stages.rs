//! How long the stages of Machines' lives took, by pool, and why they ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use rootstock_api::{Machine, keys};
use rootstock_lifecycle::{EndReason, Place, Stage};

use super::writer::{Labels, Writer};

/// How long the series of a pool with no Machines stay, so that its last deletion is scraped.
const KEPT_WHEN_EMPTY: Duration = Duration::from_mins(15);
const FAILED_JOINS: &str = "mcm_machine_num_failed_join";
const GAUGES: [(Stage, &str); 5] = [
    (Stage::Create, "mcm_machine_create_duration_seconds"),
    (Stage::Initialize, "mcm_machine_initialize_duration_seconds"),
    (Stage::Join, "mcm_machine_join_duration_seconds"),
    (Stage::Drain, "mcm_machine_drain_duration_seconds"),
    (Stage::Delete, "mcm_machine_delete_duration_seconds"),
];

pub(crate) struct Stages {
    pub(super) namespace: String,
    /// By metric, pool and labels: the value, and when it last changed.
    series: Mutex<BTreeMap<Key, (i64, Instant)>>,
    replacements: Histogram,
    ends: [Counter; EndReason::ALL.len()],
}

type Key = (&'static str, String, Labels);

impl Default for Stages {
    fn default() -> Self {
        let buckets = [5.0, 15.0, 30.0, 60.0, 120.0, 180.0, 300.0, 600.0, 1200.0, 1800.0, 3600.0];
        let replacements = Histogram::new(buckets);
        Self {
            namespace: String::new(),
            series: Mutex::default(),
            replacements,
            ends: Default::default(),
        }
    }
}

impl Stages {
    pub fn took(&self, stage: Stage, place: Place, duration: Duration) {
        if stage == Stage::Replace {
            self.replacements.observe(duration.as_secs_f64());
        } else if let Some((_, name)) = GAUGES.iter().find(|(each, _)| *each == stage) {
            let seconds = duration.as_secs_f64().round() as i64;
            self.update(name, place, stage != Stage::Drain, |_| seconds);
        }
    }

    pub fn ended(&self, reason: EndReason) {
        self.ends[reason as usize].inc();
    }

    pub fn failed_to_join(&self, place: Place) {
        self.update(FAILED_JOINS, place, true, |count| count + 1);
    }

    fn update(&self, name: &'static str, place: Place, by_zone: bool, new: impl Fn(i64) -> i64) {
        let Place { deployment, instance_type, zone } = place;
        if deployment.is_empty() {
            return;
        }
        let mut labels =
            vec![("namespace", self.namespace.clone()), ("machine_deployment", deployment.clone())];
        if by_zone {
            labels.extend([("instance_type", instance_type), ("zone", zone)]);
        }
        let mut series = self.series.lock();
        let entry = series.entry((name, deployment, labels)).or_insert((0, Instant::now()));
        *entry = (new(entry.0), Instant::now());
    }

    pub(super) fn encode(&self, out: &mut Writer, machines: &[Arc<Machine>]) -> fmt::Result {
        let pools: BTreeSet<&str> =
            machines.iter().filter_map(|each| each.metadata.label(keys::POOL_LABEL)).collect();
        let mut series = self.series.lock();
        series.retain(|(_, pool, _), (_, changed)| {
            pools.contains(&**pool) || changed.elapsed() < KEPT_WHEN_EMPTY
        });
        let named = |name: &'static str| {
            let series = series.iter().filter(move |((each, ..), _)| *each == name);
            series.map(|((.., labels), (value, _))| (labels.clone(), *value))
        };
        for (_, name) in GAUGES {
            out.gauges(name, "The latest such stage of a Machine in this pool.", named(name))?;
        }
        // Declared a gauge, as a counter would have `_total` added to upstream's name.
        out.gauges(FAILED_JOINS, "Machines whose Node never joined.", named(FAILED_JOINS))?;
        let ends = EndReason::ALL
            .map(|it| (vec![("reason", it.to_string())], self.ends[it as usize].clone()));
        out.family("rootstock_machines_ended", "Machines and orphaned VMs that have gone.", ends)?;
        let help = "From a Machine's first sign of death until its successor runs.";
        out.metric("rootstock_machine_replacement_duration_seconds", help, &self.replacements)
    }
}
