//! Runs a range of seeds on all cores.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use rootstock_simulation::{Promise, seeded};

/// A third of a seed's time would go to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "\
usage: simulate [FIRST [SEEDS]]             judge seeds (defaults: 0 and 10000); one alone prints its trace
       simulate --digests [FIRST [SEEDS]]   print each seed with the digests of its transcript
       simulate --transcript SEED           print all that the host did, in full";
/// No new seed is begun after this many have failed.
const MAX_FAILURES: usize = 50;

#[derive(Default)]
struct Tally {
    seeds: u64,
    requests: usize,
    faults: usize,
    launches: usize,
    failures: BTreeMap<u64, Failure>,
}

struct Failure {
    promise: Promise,
    report: String,
}

fn main() -> ExitCode {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    let option = words.first().is_some_and(|word| word.starts_with('-')).then(|| words.remove(0));
    let numbers: Result<Vec<u64>, _> = words.iter().map(|word| word.parse()).collect();
    let (first, count) = match numbers.as_deref() {
        Ok([]) => (0, 10_000),
        Ok(&[first]) => (first, 10_000),
        Ok(&[first, count]) if count > 0 => (first, count),
        _ => return usage(),
    };
    match option.as_deref() {
        None => {
            let holds = if count == 1 { replay(first) } else { survey(first, count) };
            return if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        Some("--digests") => print_digests(first, count),
        Some("--transcript") if words.len() == 1 => {
            print!("{}", seeded::run(first).world.transcript());
        }
        Some(_) => return usage(),
    }
    ExitCode::SUCCESS
}

fn usage() -> ExitCode {
    eprintln!("{USAGE}");
    ExitCode::from(2)
}

/// On all cores. Each core stops when `take` breaks.
fn run_seeds(first: u64, count: u64, take: impl Fn(&seeded::Run) -> ControlFlow<()> + Sync) {
    let next = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|offset| *offset < count)
                    .try_for_each(|offset| take(&seeded::run(first.wrapping_add(offset))))
            });
        }
    });
}

fn print_digests(first: u64, count: u64) {
    let lines = Mutex::new(BTreeMap::new());
    run_seeds(first, count, |run| {
        let verdict = run.breach.as_ref().map_or("holds", |breach| breach.promise.name());
        let line = format!("{} {verdict}", run.world.digests().join(" "));
        lines.lock().expect("no thread panics").insert(run.seed, line);
        ControlFlow::Continue(())
    });
    for (seed, line) in lines.into_inner().expect("no thread panics") {
        println!("{seed} {line}");
    }
}

fn replay(seed: u64) -> bool {
    let run = seeded::run(seed);
    println!(
        "{}\n{}",
        run.full_trace(),
        run.to_string().lines().take(2).collect::<Vec<_>>().join("\n")
    );
    run.breach.is_none()
}

fn survey(first: u64, count: u64) -> bool {
    let (began, tally) = (Instant::now(), Mutex::new(Tally::default()));
    run_seeds(first, count, |run| {
        let failures = tally.lock().expect("no thread panics").add(run);
        if failures < MAX_FAILURES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let tally = tally.into_inner().expect("no thread panics");
    tally.print_failures();
    let Tally { seeds, requests, faults, launches, failures } = tally;
    println!(
        "{seeds} seeds from {first} in {:.1?}: {requests} requests, {faults} of them struck by a fault, {launches} VMs, {} failures",
        began.elapsed(),
        failures.len()
    );
    failures.is_empty()
}

impl Tally {
    /// Returns how many seeds have failed.
    fn add(&mut self, run: &seeded::Run) -> usize {
        self.seeds += 1;
        self.requests += run.world.requests().len();
        self.faults +=
            run.world.requests().iter().filter(|request| request.fault.is_some()).count();
        self.launches += run.world.cloud.vms.len();
        if let Some(breach) = &run.breach {
            self.failures
                .insert(run.seed, Failure { promise: breach.promise, report: run.to_string() });
        }
        self.failures.len()
    }

    /// A trace for the first failure of each promise, and then a line for every failure.
    fn print_failures(&self) {
        let mut first_of = BTreeMap::new();
        for failure in self.failures.values() {
            first_of.entry(failure.promise).or_insert(&failure.report);
        }
        first_of.values().for_each(|report| println!("{report}\n"));
        for failure in self.failures.values() {
            println!("{}", failure.report.lines().next().unwrap_or_default());
        }
        if let Some(seed) = self.failures.keys().next() {
            println!("To replay one: make simulate FIRST={seed} SEEDS=1");
        }
    }
}
