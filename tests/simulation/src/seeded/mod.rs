//! One seed is one life of one or two small pools: a storm of faults and edits, then calm, then silence.

mod bounds;
mod calm;
mod chance;
mod episodes;
mod mistakes;
mod request_faults;
mod scenario;
mod steering;

use std::collections::BTreeSet;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;

use self::scenario::Scenario;
use crate::checker::{Breach, Promise, Verdict};
use crate::{World, mins};

const SHORT_TRACE: usize = 40;
const TIME_TO_CONVERGE: Duration = crate::hours(4);
/// Longer than every period and back-off of the host's.
const SILENCE: Duration = mins(21);

/// A finished run.
pub struct Run {
    pub seed: u64,
    pub world: World,
    pub breach: Option<Breach>,
    scenario: Scenario,
}

/// The same seed always gives the same run.
pub fn run(seed: u64) -> Run {
    let mut random = Rng::with_seed(seed);
    let scenario = Scenario::draw(&mut random);
    let mut trial = Trial { world: scenario.build(), changes_served: 0 };
    let result = catch_unwind(AssertUnwindSafe(|| trial.live(&scenario, &mut random)));
    let breach = result.unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Breach::new(Promise::NoPanicOrSpin, "", text.unwrap_or("a panic")))
    });
    Run { seed, world: trial.world, breach: breach.err(), scenario }
}

struct Trial {
    world: World,
    changes_served: usize,
}

impl Trial {
    fn live(&mut self, scenario: &Scenario, random: &mut Rng) -> Verdict {
        request_faults::begin(&mut self.world, random.fork());
        for _ in 0..scenario.episodes {
            self.pass(episodes::gap(random))?;
            episodes::stage_one(&mut self.world, random);
            self.pass(
                self.world
                    .restore_ends
                    .duration_since(self.world.now())
                    .try_into()
                    .unwrap_or_default(),
            )?;
        }
        self.pass(episodes::gap(random))?;
        calm::begin(&mut self.world);
        self.pass(chance::LONGEST)?;
        steering::withdraw_all(&mut self.world);
        self.converge()?;
        self.stay_silent()
    }

    fn pass(&mut self, duration: Duration) -> Verdict {
        let end = self.world.now() + duration;
        while self.world.try_step(end)? {
            scenario::serve_nodes(&mut self.world, &mut self.changes_served);
        }
        Ok(())
    }

    fn converge(&mut self) -> Verdict {
        let began = self.world.now();
        loop {
            // It must last, since the Node of a VM that has just gone is still Ready.
            if calm::check_converged(&self.world).is_ok() {
                self.pass(mins(1))?;
            }
            let Err(shortfall) = calm::check_converged(&self.world) else { return Ok(()) };
            if self.world.since(began) > TIME_TO_CONVERGE {
                return Err(shortfall);
            }
            self.pass(mins(2))?;
            calm::heed_warnings(&mut self.world);
        }
    }

    fn stay_silent(&mut self) -> Verdict {
        self.world.note("the fleet has converged");
        let before = self.world.requests().len();
        self.pass(SILENCE)?;
        // The sweep may only now come upon a stranger's VM, and says so once.
        let mut writes =
            self.world.requests()[before..].iter().filter(|it| !it.action.only_reads());
        let mut told = BTreeSet::new();
        match writes.find(|it| !(calm::tells_of_orphans(it) && told.insert(it.name()))) {
            Some(noise) => Err(Breach::new(
                Promise::NoSilentStall,
                noise.name(),
                format!("a settled fleet caused: {noise}"),
            )),
            None => calm::check_converged(&self.world),
        }
    }
}

impl Run {
    pub fn full_trace(&self) -> String {
        self.world.trace(usize::MAX, |_| true)
    }
}

/// The seed, the breach, and the end of the trace as far as it concerns the suspect.
impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(breach) = &self.breach else {
            return write!(out, "seed {} holds\n{}", self.seed, self.scenario);
        };
        let vms = self.world.cloud.vms.iter().filter(|vm| vm.machine_name == breach.suspect);
        let names: Vec<&str> =
            vms.map(|vm| vm.node_name.as_str()).chain([breach.suspect.as_str()]).collect();
        let trace = self.world.trace(SHORT_TRACE, |line| {
            line.starts_with('*') || names.iter().any(|name| line.contains(name))
        });
        write!(out, "seed {} {breach}\n{}\n{trace}", self.seed, self.scenario)
    }
}
