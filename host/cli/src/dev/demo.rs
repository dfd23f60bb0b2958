//! A guided tour of a fleet's life. Each step waits for what it claims, and fails without it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rootstock_devcluster::api::name;
use rootstock_devcluster::cloud::Happening;
use rootstock_devcluster::{Kind, manifests};
use rootstock_sandbox::digest;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::progress::{POLL, Progress, phase};
use crate::components;
use crate::console::say;

pub const FLEET: &str = include_str!("fleet.yaml");

const PATIENCE: Duration = Duration::from_secs(300);
const DEPLOYMENT: &str = "workers";

struct Demo {
    cluster: Cluster,
    progress: Progress,
}

pub async fn run(cluster: Cluster) -> Result<()> {
    let mut demo = Demo { cluster, progress: Progress::new() };
    say("\n1. A fleet of three comes up");
    let machines = demo.bring_up().await?;
    say("\n2. A VM is killed, and replaced without waiting for a timeout");
    demo.kill(name(&machines[0])).await?;
    say("\n3. The cloud gives notice, and the VM goes only once its successor runs");
    demo.give_notice(name(&machines[1])).await?;
    say("\n4. A rolling update moves the fleet to larger VMs, one at a time");
    demo.roll().await?;
    say("\n5. The driver is swapped by ConfigMap, while the controller runs");
    demo.swap_driver().await?;
    say("\n6. The fleet is deleted");
    demo.tear_down().await
}

impl Demo {
    async fn bring_up(&mut self) -> Result<Vec<Value>> {
        for document in FLEET.split("\n---\n") {
            self.cluster.api.apply(&serde_saphyr::from_str(document)?).await?;
        }
        self.until_running(3, |_| true).await
    }

    async fn kill(&mut self, victim: &str) -> Result<()> {
        let vm = self.cluster.cloud.vm(victim).context("a running Machine has no VM")?;
        self.cluster.cloud.terminate(&vm.id);
        self.progress.note(&format!("terminated {}, the VM of {victim}, in the cloud", vm.id));
        self.until_running(3, |machine| name(machine) != victim).await.map(drop)
    }

    async fn give_notice(&mut self, victim: &str) -> Result<()> {
        self.cluster.cloud.undergo(Happening::Announce { vm: victim.into(), seconds: Some(3600) });
        self.progress.note(&format!("the cloud will retire the host of {victim} in an hour"));
        let deadline = Instant::now() + PATIENCE;
        loop {
            let machines = self.look(deadline, "a successor").await?;
            let running = machines.iter().filter(|it| phase(it) == "Running").count();
            ensure!(running >= 3, "only {running} Machines run");
            if machines.iter().all(|machine| name(machine) != victim) {
                return Ok(());
            }
        }
    }

    async fn roll(&mut self) -> Result<()> {
        self.change(json!({"template": {"spec": {"class": {"name": "large"}}}})).await?;
        self.until_running(3, |machine| machine["spec"]["class"]["name"] == "large").await.map(drop)
    }

    async fn swap_driver(&mut self) -> Result<()> {
        let built_in = components::built_in("fake").context("no fake driver is built in")?;
        let component = manifests::new_edition(built_in, 2);
        let (old, new) = (digest(built_in), digest(&component));
        let settings = self.cluster.cloud.driver_settings();
        let config_map = manifests::driver_config_map("fake", &settings, Some(&component));
        self.cluster.api.apply(&config_map).await?;
        self.progress
            .note(&format!("put a new component of {} kB in driver-fake", component.len() / 1000));
        let deadline = Instant::now() + PATIENCE;
        while !self.cluster.metrics().await?.contains(&new) {
            self.look(deadline, "the new driver").await?;
        }
        self.progress.note(&format!("the driver was {old:.19} and is {new:.19}; scaling to four"));
        self.change(json!({"replicas": 4})).await?;
        self.until_running(4, |_| true).await.map(drop)
    }

    async fn tear_down(&mut self) -> Result<()> {
        self.cluster.api.delete(Kind::MachineDeployment, DEPLOYMENT).await?;
        self.until_running(0, |_| true).await?;
        let cloud = &self.cluster.cloud;
        let left = cloud.audit.live_count() + cloud.account().leftovers.len();
        ensure!(left == 0, "{left} VMs or NICs are left in the cloud");
        let doubled = cloud.audit.machines_with_two_vms();
        ensure!(doubled.is_empty(), "these Machines had two VMs: {}", doubled.join(", "));
        let launched = cloud.account().vms.len();
        say(&format!("\n{launched} VMs were launched, no Machine had two, and none is left."));
        say("Run `rootstock dev` for a cluster of your own.");
        Ok(())
    }

    async fn change(&self, spec: Value) -> Result<()> {
        let patch = json!({"spec": spec});
        self.cluster.api.patch(Kind::MachineDeployment, DEPLOYMENT, &patch).await.map(drop)
    }

    async fn until_running(
        &mut self,
        count: usize,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let machines = self.look(deadline, &format!("{count} running Machines")).await?;
            let is_ready = |machine| phase(machine) == "Running" && is_wanted(machine);
            if machines.len() == count && machines.iter().all(is_ready) {
                return Ok(machines);
            }
        }
    }

    /// Waits a moment, and reports what has changed.
    async fn look(&mut self, deadline: Instant, awaited: &str) -> Result<Vec<Value>> {
        ensure!(Instant::now() < deadline, "waited {PATIENCE:?} in vain for {awaited}");
        tokio::time::sleep(POLL).await;
        self.cluster.ensure_running()?;
        let machines = self.cluster.api.list(Kind::Machine).await?;
        self.progress.report(&machines);
        Ok(machines)
    }
}
