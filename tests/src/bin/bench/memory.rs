//! The host's memory at rest, as the cluster fills with objects that are not its own.
//!
//! Each load is measured twice against the restarted host before it: as the objects arrive, and
//! when a new process finds them.

use std::time::Duration;

use futures::{StreamExt, stream};
use rootstock_tests::harness::{Kind, Value, World, json, name, secs};
use serde::Serialize;

use crate::ballast;
use crate::life::positive;
use crate::site::Site;
use crate::usage::{anonymous_mib, peak_rss_mib, reset_peak_rss, rss_mib};

const PODS_PER_NODE: usize = 100;
const WRITES_IN_FLIGHT: usize = 16;

#[derive(clap::Args)]
pub struct Plan {
    /// Machines of the small cluster. It then grows to one for every 100 pods
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = positive())]
    machines: usize,
    #[arg(long, value_name = "N", default_value_t = 30_000)]
    pods: usize,
    /// Images that each Node lists
    #[arg(long, value_name = "N", default_value_t = 500)]
    images: usize,
    /// Unrelated Secrets of 512 KiB beside the Machines, and as many ConfigMaps
    #[arg(long, value_name = "N", default_value_t = 100)]
    secrets: usize,
    /// Wait before each reading
    #[arg(long, value_name = "N", default_value_t = 15)]
    idle_seconds: u64,
}

#[derive(Serialize)]
pub struct Stage {
    pub name: String,
    /// Of the JSON that the stage put into the cluster.
    pub objects_mib: f64,
    pub live: Reading,
    pub restarted: Reading,
}

#[derive(Serialize)]
pub struct Reading {
    pub rss_mib: f64,
    pub anonymous_mib: f64,
    pub peak_rss_mib: f64,
    /// Over the restarted host of the stage before.
    pub added_mib: Option<f64>,
}

struct Stages {
    idle: Duration,
    done: Vec<Stage>,
}

pub async fn run(site: &mut Site, plan: &Plan) -> Vec<Stage> {
    let mut stages = Stages { idle: secs(plan.idle_seconds), done: Vec::new() };
    site.scale(plan.machines).await;
    stages.measure(site, format!("{} Machines", plan.machines), 0).await;

    let machines = plan.pods.div_ceil(PODS_PER_NODE);
    if machines > plan.machines {
        site.scale(machines).await;
        stages.measure(site, format!("{machines} Machines"), 0).await;
    }
    let nodes = site.world.kubelets.node_names();

    let bytes = each(plan.pods, |n| add_pod(&site.world, n, &nodes[n % nodes.len()])).await;
    stages.measure(site, format!("{} pods", plan.pods), bytes).await;

    let bytes = each(nodes.len(), |n| add_images(&site.world, &nodes[n], plan.images)).await;
    stages.measure(site, format!("{} images a Node", plan.images), bytes).await;

    for kind in ["Secret", "ConfigMap"] {
        let bytes = each(plan.secrets, |n| add(&site.world, ballast::blob(kind, n))).await;
        stages.measure(site, format!("{} {kind}s", plan.secrets), bytes).await;
    }
    stages.done
}

impl Stages {
    async fn measure(&mut self, site: &mut Site, name: String, bytes: usize) {
        let live = self.read(site).await;
        site.restart().await;
        let restarted = self.read(site).await;
        eprintln!("{name}: {:.1} MiB, restarted {:.1} MiB", live.rss_mib, restarted.rss_mib);
        let objects_mib = bytes as f64 / f64::from(1 << 20);
        self.done.push(Stage { name, objects_mib, live, restarted });
    }

    async fn read(&self, site: &mut Site) -> Reading {
        site.catch_up(secs(2)).await;
        site.rest(self.idle).await;
        let host = site.host.id();
        let rss_mib = rss_mib(host);
        let reading = Reading {
            rss_mib,
            anonymous_mib: anonymous_mib(host),
            peak_rss_mib: peak_rss_mib(host),
            added_mib: self.done.last().map(|before| rss_mib - before.restarted.rss_mib),
        };
        reset_peak_rss(host);
        reading
    }
}

/// Sums the bytes that `count` writes report.
async fn each<F: Future<Output = usize>>(count: usize, write: impl FnMut(usize) -> F) -> usize {
    let writes = stream::iter(0..count).map(write).buffer_unordered(WRITES_IN_FLIGHT);
    writes.fold(0, async |sum, bytes| sum + bytes).await
}

async fn add(world: &World, object: Value) -> usize {
    world.api.create(&object).await.expect("an accepted object").to_string().len()
}

async fn add_pod(world: &World, number: usize, node: &str) -> usize {
    let pod = ballast::pod(number, node);
    world.api.create(&pod).await.expect("an accepted pod");
    let status = json!({"status": ballast::pod_status(number)});
    world.patch(Kind::Pod, &format!("{}/status", name(&pod)), status).await.to_string().len()
}

async fn add_images(world: &World, node: &str, count: usize) -> usize {
    let status = json!({"status": {"images": ballast::images(count)}});
    let bytes = status.to_string().len();
    world.patch(Kind::Node, &format!("{node}/status"), status).await;
    bytes
}
