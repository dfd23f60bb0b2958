//! How soon the host acts on a new driver, a lost leader and a dead VM.

use std::time::{Duration, Instant};

use rootstock_sandbox::digest;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{Kind, PATIENCE, Signal, component_bytes, manifests, text};
use serde::Serialize;

use crate::life::positive;
use crate::site::Site;

const POLL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Plan {
    /// How often each reaction is measured
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive())]
    rounds: usize,
}

#[derive(Serialize)]
pub struct Reaction {
    pub name: &'static str,
    pub seconds: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Cause {
    Swap,
    Terminate,
    Kill,
    DeadVm,
}

const CAUSES: [(&str, Cause); 4] = [
    ("ConfigMap write until the new component serves", Cause::Swap),
    ("SIGTERM of the leader until the standby launches a VM", Cause::Terminate),
    ("SIGKILL of the leader until the standby launches a VM", Cause::Kill),
    ("Both witnesses until the replacement's launch", Cause::DeadVm),
];

pub async fn run(site: &mut Site, plan: &Plan) -> Vec<Reaction> {
    site.scale(1).await;
    let mut reactions = Vec::new();
    for (name, cause) in CAUSES {
        let mut seconds = Vec::new();
        for edition in (1..).take(plan.rounds) {
            let took = match cause {
                Cause::Swap => swap(site, edition).await,
                Cause::Terminate => fail_over(site, Signal::TERM).await,
                Cause::Kill => fail_over(site, Signal::KILL).await,
                Cause::DeadVm => replace(site).await,
            };
            eprintln!("{name}: {took:.2?}");
            seconds.push(took.as_secs_f64());
            site.pool.settle(&mut site.host).await;
        }
        reactions.push(Reaction { name, seconds });
    }
    reactions
}

/// Each edition has its own digest, so it is compiled anew.
async fn swap(site: &Site, edition: u32) -> Duration {
    let component = manifests::new_edition(&component_bytes("aws"), edition);
    let digest = digest(&component);
    let map = manifests::driver_config_map("aws", &site.ec2.driver_settings(), Some(&component));
    let start = Instant::now();
    site.world.apply(map).await;
    let serves =
        async || site.host.metric("rootstock_driver_info", &[("digest", &digest)]).await.is_some();
    time_until(start, "the new component serves", serves).await
}

/// The pool grows only once the leader has ended, so the launch is the standby's.
async fn fail_over(site: &mut Site, signal: Signal) -> Duration {
    let standby = site.start_standby().await;
    let mut leader = std::mem::replace(&mut site.host, standby);
    let (launched, start) = (site.ec2.instance_count(), Instant::now());
    leader.signal(signal);
    leader.exit().await;
    site.pool.scale(site.ec2.audit.live_count() + 1).await;
    time_until(start, "the standby launches", async || site.ec2.instance_count() > launched).await
}

/// The VM is terminated, and the clock starts as its Node turns `Unknown`.
async fn replace(site: &mut Site) -> Duration {
    let (machine, _) = site.pool.first_and_count(Kind::Machine).await;
    let instance = text(&machine["spec"]["providerID"]).rsplit('/').next().unwrap_or_default();
    site.ec2.terminate(instance, "Server.SpotInstanceTermination");
    let (launched, start) = (site.ec2.instance_count(), Instant::now());
    site.pool.set_condition(text(&machine["metadata"]["labels"]["node"]), "Ready", "Unknown").await;
    time_until(start, "a replacement is launched", async || site.ec2.instance_count() > launched)
        .await
}

/// Asks far more often than the harness's `until`.
async fn time_until(start: Instant, what: &str, is_so: impl AsyncFn() -> bool) -> Duration {
    while !is_so().await {
        assert!(start.elapsed() < PATIENCE, "waited {PATIENCE:?} until {what}");
        tokio::time::sleep(POLL).await;
    }
    start.elapsed()
}
