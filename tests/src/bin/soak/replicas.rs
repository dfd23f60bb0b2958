//! The two hosts, and what befalls them and their API server.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use rootstock_tests::harness::{ApiProxy, Host, Interference, PATIENCE, World, secs};
use tokio::time::sleep;

use crate::diary::{Deck, Diary};

/// Short, so that minutes hold many changes of leader and many repairs.
const FLAGS: [(&str, &str); 10] = [
    ("leader-elect", "true"),
    ("leader-elect-lease-duration", "8s"),
    ("leader-elect-renew-deadline", "6s"),
    ("leader-elect-retry-period", "1s"),
    ("machine-absence-evidence", "10s"),
    ("machine-creation-timeout", "3m"),
    ("machine-health-timeout", "1m"),
    ("machine-safety-orphan-vms-period", "30s"),
    ("machine-witness-period", "5s"),
    ("v", "3"),
];
/// Is never killed, so that its memory has the whole run in which to grow.
const VETERAN: usize = 0;
const MORTAL: usize = 1;

struct Replica {
    host: Host,
    link: ApiProxy,
    is_stopped: bool,
}

pub struct Replicas([Replica; 2]);

#[derive(Clone, Copy)]
enum Trouble {
    Kill,
    Pause,
    Cut,
    Outage,
}

impl Replicas {
    pub async fn start(world: &World, binary: &Path) -> Self {
        let start = async || {
            let link = world.proxy().await;
            let builder = world.host().program(binary, &["run"]).through(&link);
            let builder = FLAGS.iter().fold(builder, |all, (name, value)| all.flag(name, value));
            Replica { host: builder.start().await, link, is_stopped: false }
        };
        Self([start().await, start().await])
    }

    pub fn veteran(&self) -> &Host {
        &self.0[VETERAN].host
    }

    pub async fn suffer(
        &mut self,
        world: &World,
        diary: &Diary,
        mut random: Rng,
        end: Instant,
    ) -> Result<()> {
        use Trouble::*;
        let mut deck = Deck::new(&[Kill, Kill, Pause, Cut, Outage], 4000..14_000, end);
        while let Some((trouble, mut dice)) = deck.deal(&mut random).await {
            self.ensure_running()?;
            // Some end within a lease, and some outlast it.
            let length = secs(dice.u64(2..14));
            let leader = if self.leads(MORTAL).await { MORTAL } else { VETERAN };
            let detail = format!("replica {leader} for {length:?}");
            match trouble {
                Kill => self.kill_a_leader(diary, &mut dice).await,
                Pause => {
                    diary.count("SIGSTOP", &detail);
                    self.0[leader].host.pause();
                    sleep(length).await;
                    self.0[leader].host.resume();
                }
                Cut => {
                    use Interference::{LoseReply, Refuse, Silence};
                    let how = [Silence, Refuse(503), LoseReply][dice.usize(..3)];
                    diary.count("cut off from the API server", &format!("{detail}, {how:?}"));
                    let link = &self.0[leader].link;
                    let rule = link.interfere(how, |_| true);
                    sleep(length).await;
                    link.lift(rule);
                }
                Outage => {
                    diary.count("API server killed", &format!("for {length:?} and its start"));
                    world.plane.stop_api_server();
                    sleep(length).await;
                    world.plane.start_api_server().await?;
                }
            }
        }
        Ok(())
    }

    /// If the veteran leads, it sleeps until it has lost its leases, and wakes beside a new leader.
    async fn kill_a_leader(&mut self, diary: &Diary, dice: &mut Rng) {
        if !self.leads(MORTAL).await {
            diary.count("SIGSTOP", &format!("replica {VETERAN} until the other leads"));
            self.0[VETERAN].host.pause();
            let deadline = Instant::now() + secs(20);
            while !self.leads(MORTAL).await && Instant::now() < deadline {
                sleep(secs(1)).await;
            }
            self.0[VETERAN].host.resume();
            sleep(secs(dice.u64(2..10))).await;
        }
        let role = if self.leads(MORTAL).await { "the leader" } else { "a standby" };
        diary.count(&format!("SIGKILL of {role}"), &format!("replica {MORTAL}"));
        self.0[MORTAL].host.restart().await;
    }

    async fn leads(&self, replica: usize) -> bool {
        self.0[replica].host.metric("rootstock_leader", &[]).await == Some(1.0)
    }

    /// Stops the other replica until [`Self::rejoin`].
    pub async fn leave_veteran_alone(&mut self) -> Result<()> {
        self.ensure_running()?;
        self.0[MORTAL].host.terminate().await;
        self.0[MORTAL].is_stopped = true;
        self.until_veteran_reports("rootstock_leader", &[]).await
    }

    pub async fn rejoin(&mut self) {
        self.0[MORTAL].host.restart().await;
        self.0[MORTAL].is_stopped = false;
    }

    pub async fn until_veteran_serves(&self, digest: &str) -> Result<()> {
        self.until_veteran_reports("rootstock_driver_info", &[("digest", digest)]).await
    }

    async fn until_veteran_reports(&self, metric: &str, labels: &[(&str, &str)]) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while self.veteran().metric(metric, labels).await != Some(1.0) {
            ensure!(Instant::now() < deadline, "replica {VETERAN} lacks {metric} {labels:?}");
            sleep(secs(1)).await;
        }
        Ok(())
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        for (number, replica) in self.0.iter_mut().enumerate() {
            if !replica.is_stopped && !replica.host.is_running() {
                bail!("replica {number} has ended by itself");
            }
        }
        Ok(())
    }

    pub fn ensure_no_panic(&self) -> Result<()> {
        for (number, replica) in self.0.iter().enumerate() {
            if let Some(line) = replica.host.log().lines().find(|it| it.contains(" panicked at ")) {
                bail!("replica {number}: {line}");
            }
        }
        Ok(())
    }

    pub fn save_logs(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        for (number, replica) in self.0.iter().enumerate() {
            fs::write(folder.join(format!("replica-{number}.log")), replica.host.log())?;
        }
        Ok(())
    }
}
