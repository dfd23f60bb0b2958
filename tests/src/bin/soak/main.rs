//! Two replicas and every cloud's driver, under faults and restless users, and an audit of the result.

mod audit;
mod clouds;
mod diary;
mod replicas;
#[path = "../bench/usage.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod usage;
mod users;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fastrand::Rng;
use rootstock_tests::harness::{World, built, secs};

use audit::Audit;
use clouds::Clouds;
use diary::Diary;
use replicas::Replicas;
use users::Users;

/// What the allocator may keep, beyond what it held after the warm-up.
const MEMORY_SLACK_MIB: f64 = 16.0;
const QUIET: Duration = Duration::from_secs(10);

#[derive(Parser)]
#[command(about = "Troubles two replicas at random, then checks that the promises held")]
struct Args {
    /// How long the troubles last. Settling can take a driver's deletion window on top
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=1440))]
    minutes: u64,
    /// Fixes the order of the troubles, though not what each one meets [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The `rootstock` to run [default: the release build]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let binary = args.binary.unwrap_or_else(|| built("").with_file_name("release/rootstock"));
    let binary = binary.canonicalize().with_context(|| format!("no {}", binary.display()))?;
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    println!("seed {seed}");

    let (world, diary) = (World::private().await, Diary::default());
    let clouds = Clouds::start(&world).await;
    let mut replicas = Replicas::start(&world, &binary).await;
    let period = secs(60 * args.minutes);
    let outcome = soak(&world, &clouds, &mut replicas, &diary, period, Rng::with_seed(seed)).await;
    println!("\n{}\n{}", diary.totals(), clouds.totals());
    if let Err(error) = outcome {
        println!("\nFAILED with seed {seed}: {error:#}");
        let folder = built("").with_file_name("soak");
        replicas.save_logs(&folder)?;
        println!("The replicas' logs are in {}.", folder.display());
        return Ok(ExitCode::FAILURE);
    }
    println!("\nPassed: one VM for each Machine at all times, nothing leaked, level memory.");
    Ok(ExitCode::SUCCESS)
}

async fn soak(
    world: &World,
    clouds: &Clouds,
    replicas: &mut Replicas,
    diary: &Diary,
    period: Duration,
    mut random: Rng,
) -> Result<()> {
    let mut users = Users::new(world, clouds);
    let mut audit = Audit::new(world, clouds, diary);

    diary.note("warming up");
    users.create_pools().await?;
    audit.until_clean(replicas).await?;
    audit.remember_bystanders();
    users.roll_all().await?;
    let before = memory_at_rest(&mut users, &audit, replicas).await?;

    let end = Instant::now() + period;
    let ((), (), troubled) = tokio::join!(
        users.fidget(diary, random.fork(), end),
        clouds.misbehave(diary, random.fork(), end),
        replicas.suffer(world, diary, random.fork(), end),
    );
    troubled?;

    diary.note("settling");
    clouds.mend();
    audit.until_clean(replicas).await?;
    users.restore_sizes().await?;
    let after = memory_at_rest(&mut users, &audit, replicas).await?;
    diary.note(&format!("anonymous memory: {before:.1} MiB before, {after:.1} MiB after"));

    diary.note("deleting every pool");
    audit.release_bystanders();
    users.delete_pools().await?;
    audit.until_clean(replicas).await?;
    replicas.ensure_no_panic()?;
    ensure!(after <= before + MEMORY_SLACK_MIB, "memory grew from {before:.1} to {after:.1} MiB");
    Ok(())
}

/// Of the replica that is never killed, while it leads a settled fleet with newly swapped drivers.
async fn memory_at_rest(
    users: &mut Users<'_>,
    audit: &Audit<'_>,
    replicas: &mut Replicas,
) -> Result<f64> {
    replicas.leave_veteran_alone().await?;
    for digest in users.swap_all().await? {
        replicas.until_veteran_serves(&digest).await?;
    }
    audit.until_clean(replicas).await?;
    tokio::time::sleep(QUIET).await;
    let mib = usage::anonymous_mib(replicas.veteran().id());
    replicas.rejoin().await;
    Ok(mib)
}
