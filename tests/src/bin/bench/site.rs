//! The host and all that surrounds it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::{Fault, Host, PATIENCE, World, json, secs, until};

use crate::pool::Pool;

const EC2_LATENCY: Duration = Duration::from_millis(50);
const JOIN_DELAY: Duration = Duration::from_secs(3);
/// With these, the client's own limits do not set the pace.
const TUNED: [(&str, u32); 3] =
    [("kube-api-qps", 2000), ("kube-api-burst", 4000), ("concurrent-syncs", 200)];

pub struct Site {
    // In the order in which they must go.
    pub host: Host,
    pub pool: Pool,
    pub ec2: Ec2,
    pub world: World,
    binary: PathBuf,
    arguments: Vec<String>,
}

impl Site {
    /// Ends when the host leads and has seen the empty pool.
    pub async fn start(binary: &Path, arguments: &[String]) -> Self {
        let world = World::private().await;
        world.kubelets.configure(|kubelets| {
            kubelets.join_delay = JOIN_DELAY;
            kubelets.leases = false;
            // Every VM here outlives the host's interest in its Node.
            kubelets.unknown_delay = secs(24 * 3600);
        });
        let ec2 = Ec2::for_world(&world).await;
        ec2.inject(|_: &_| true, Fault::HangReply(EC2_LATENCY));
        ec2.class(&world, Pool::FIRST_CLASS, json!({})).await;
        ec2.class(&world, Pool::SECOND_CLASS, json!({"ami": "ami-00000002"})).await;
        let mut pool = Pool::create(&world, &ec2).await;

        let mut host = start_host(&world, binary, arguments).await;
        pool.settle(&mut host).await;
        Self { host, pool, ec2, world, binary: binary.into(), arguments: arguments.into() }
    }

    /// A second host like the first, with its driver loaded.
    pub async fn start_standby(&self) -> Host {
        let standby = start_host(&self.world, &self.binary, &self.arguments).await;
        let loaded = async || standby.metric("rootstock_driver_info", &[]).await;
        until("the standby has its driver", loaded).await;
        standby
    }

    pub async fn scale(&mut self, replicas: usize) {
        self.pool.scale(replicas).await;
        self.pool.settle(&mut self.host).await;
    }

    /// Stops the host in good order, which frees its leases, and starts it again.
    pub async fn restart(&mut self) {
        let status = self.host.terminate().await;
        assert!(status.success(), "the host ended with {status}");
        self.host.restart().await;
    }

    /// Leaves the fleet alone, and fails if it has changed by the end.
    pub async fn rest(&mut self, period: Duration) {
        let launched = self.ec2.instance_count();
        tokio::time::sleep(period).await;
        assert!(self.host.is_running(), "the host has ended");
        assert!(self.pool.is_settled().await, "the idle fleet has changed");
        assert_eq!(self.ec2.instance_count(), launched, "the idle fleet has launched VMs");
    }

    /// Rests, one `period` after another, until the host leads, has read everything and has loaded
    /// its driver. Until then it would look cheaper than it is.
    pub async fn catch_up(&mut self, period: Duration) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.rest(period).await;
            if self.host.metric("rootstock_watch_stale", &[]).await == Some(0.0)
                && self.host.metric("rootstock_driver_info", &[]).await.is_some()
            {
                return;
            }
            assert!(Instant::now() < deadline, "the host does not catch up");
        }
    }
}

async fn start_host(world: &World, binary: &Path, arguments: &[String]) -> Host {
    let builder = world.host().program(binary, &["run"]).flag("leader-elect", true);
    // As arguments, so that those of the user come later and win.
    let tuned = TUNED.iter().map(|(name, value)| format!("--{name}={value}"));
    tuned.chain(arguments.iter().cloned()).fold(builder, |all, one| all.arg(one)).start().await
}
