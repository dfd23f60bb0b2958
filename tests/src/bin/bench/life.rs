//! The life of one MachineDeployment, phase by phase.

use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use rootstock_tests::harness::{Kind, PATIENCE, json, name, phase, secs, text};
use serde::Serialize;

use crate::meter::{Cost, Meter};
use crate::site::Site;

/// Long enough that the host sees each change by itself.
const BETWEEN_CHANGES: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Plan {
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = positive())]
    machines: usize,
    /// Length of the idle phase, and of the wait after the restart
    #[arg(long, value_name = "N", default_value_t = 30)]
    idle_seconds: u64,
    /// How often one Machine's annotation changes; its health changes a fifth as often
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = positive())]
    changes: usize,
}

pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

#[derive(Serialize)]
pub struct Life {
    pub machines: usize,
    pub phases: Vec<Phase>,
    /// Of the phases that are no probes.
    pub total: Cost,
}

#[derive(Serialize)]
pub struct Phase {
    pub name: &'static str,
    /// It answers a question of its own, and is no part of the total.
    pub probe: bool,
    /// How often it changed a single Machine.
    pub changes: usize,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Copy)]
enum Step {
    Up,
    Idle,
    Restart,
    Annotate,
    Flap,
    Roll,
    Down,
}

const STEPS: [(&str, Step); 7] = [
    ("up", Step::Up),
    ("idle", Step::Idle),
    ("restart", Step::Restart),
    ("annotate", Step::Annotate),
    ("flap", Step::Flap),
    ("roll", Step::Roll),
    ("down", Step::Down),
];

pub async fn run(site: &mut Site, plan: &Plan) -> Life {
    let mut meter = Meter::start(site).await;
    let mut phases = Vec::new();
    for (name, step) in STEPS {
        let changes = perform(site, plan, step).await;
        let cost = meter.lap(site).await;
        eprintln!("{name}: {:.1} s, {:.2} s of CPU", cost.wall_seconds, cost.cpu_seconds);
        let probe = matches!(step, Step::Restart | Step::Annotate | Step::Flap);
        phases.push(Phase { name, probe, changes, cost });
    }
    let counted = phases.iter().filter(|phase| !phase.probe);
    let total = counted.fold(Cost::default(), |sum, phase| sum.plus(&phase.cost));
    Life { machines: plan.machines, phases, total }
}

/// Gives the number of changes to a single Machine.
async fn perform(site: &mut Site, plan: &Plan, step: Step) -> usize {
    match step {
        Step::Up => site.scale(plan.machines).await,
        Step::Idle => site.rest(secs(plan.idle_seconds)).await,
        Step::Restart => {
            site.restart().await;
            site.catch_up(secs(plan.idle_seconds)).await;
        }
        Step::Annotate => return annotate(site, plan.changes).await,
        Step::Flap => return flap(site, plan.changes.div_ceil(10)).await,
        Step::Roll => {
            site.pool.roll().await;
            site.pool.settle(&mut site.host).await;
        }
        Step::Down => site.scale(0).await,
    }
    0
}

/// Changes that ask for nothing.
async fn annotate(site: &mut Site, changes: usize) -> usize {
    let (machine, _) = site.pool.first_and_count(Kind::Machine).await;
    for change in 0..changes {
        let patch =
            json!({"metadata": {"annotations": {"example.com/change": change.to_string()}}});
        site.pool.patch(Kind::Machine, name(&machine), patch).await;
        tokio::time::sleep(BETWEEN_CHANGES).await;
    }
    changes
}

/// Changes that reach the Machine's phase, and through it the status of its set and deployment.
async fn flap(site: &mut Site, rounds: usize) -> usize {
    let (machine, _) = site.pool.first_and_count(Kind::Machine).await;
    let node = text(&machine["metadata"]["labels"]["node"]);
    for (pressure, wanted) in [("True", "Unknown"), ("False", "Running")].repeat(rounds) {
        site.pool.set_condition(node, "DiskPressure", pressure).await;
        let deadline = Instant::now() + PATIENCE;
        while phase(&site.pool.get(Kind::Machine, name(&machine)).await) != wanted {
            assert!(Instant::now() < deadline, "{} does not turn {wanted}", name(&machine));
            tokio::time::sleep(BETWEEN_CHANGES).await;
        }
    }
    site.pool.settle(&mut site.host).await;
    2 * rounds
}
