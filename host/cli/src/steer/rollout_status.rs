//! `rootstock rollout status`.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use rootstock_api::duration;
use rootstock_lifecycle::outlook::{Rollout, Scene};
use tokio::time::{Instant, sleep};

use crate::cluster::{FleetFlags, Mirror, Name, lease_warning};
use crate::console::{say_in_one_line, warn};

const REFRESH: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if the rollout is stuck, or at the timeout.")]
pub struct Args {
    pool: Name,
    /// Wait until it is over
    #[arg(short, long, value_name = "BOOL", num_args = 0..=1, require_equals = true,
          default_value_t = true, default_missing_value = "true", action = clap::ArgAction::Set)]
    watch: bool,
    /// How long to wait at most; 0 is for ever
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    fleet: FleetFlags,
}

pub async fn execute(args: Args) -> Result<()> {
    let mirror = args.fleet.mirror().await?;
    args.pool.find_pool(&mirror.cache(), &mirror.cluster.namespace)?;
    lease_warning(&mirror.cluster).await.into_iter().flatten().for_each(warn);
    tokio::select! {
        () = mirror.follow() => Ok(()),
        end = tell(&args, &mirror) => end,
    }
}

async fn tell(args: &Args, mirror: &Mirror) -> Result<()> {
    let (name, started, mut told) = (&args.pool.name, Instant::now(), String::new());
    loop {
        let cache = &mirror.cache();
        let pool = args.pool.find_pool(cache, &mirror.cluster.namespace)?;
        let cause = match (Scene { cache, now: Timestamp::now() }).rollout(&pool) {
            Rollout::Done => {
                say_in_one_line(format!("pool/{name} is rolled out"));
                return Ok(());
            }
            Rollout::Stuck(cause) => bail!("the rollout of pool/{name} is stuck: {cause}"),
            Rollout::Waiting(cause) => mirror.outage().unwrap_or(cause),
        };
        if cause != told {
            say_in_one_line(&cause);
            told = cause;
        }
        if !args.watch {
            return Ok(());
        }
        if !args.timeout.is_zero() && started.elapsed() >= args.timeout {
            bail!("pool/{name} is not rolled out after {}", duration::format(args.timeout));
        }
        sleep(REFRESH).await;
    }
}
