//! `make test-nodes`: real kubelets in emulated guests, one at a time, and the image under containerd.

mod chart;
mod guest;
mod pool;

use std::path::PathBuf;

use clap::Parser;
use guest::{API_SERVER, Hypervisor, SERVICES};
use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::*;

#[derive(Parser)]
struct Args {
    /// What `make image` has built
    #[arg(long)]
    image: PathBuf,
}

#[tokio::main]
async fn main() {
    let Args { image } = Args::parse();
    assert!(image.is_file(), "{} is missing", image.display());
    // No Node has such an address, so the API server never dials a guest's.
    let api_server_flags = format!(
        "--service-cluster-ip-range={SERVICES} --kubelet-preferred-address-types=ExternalDNS"
    );
    let options =
        PlaneOptions { api_server_flags, server_names: vec![API_SERVER], ..<_>::default() };
    let world = World::for_guide(options).await;
    let (second, ec2) = (World::on(world.plane.clone()).await, Ec2::start(None).await);
    let endpoint = format!("{API_SERVER}:443");
    let api_port = world.plane.url().rsplit(':').next().and_then(|port| port.parse().ok());
    let servers = vec![
        (endpoint.clone(), api_port.expect("a port")),
        (chart::FAKE_CLOUD.into(), second.cloud.server.address.port()),
    ];
    let hypervisor = Hypervisor::new(&world, servers).await;
    world.init_kubeadm(&endpoint).await;

    let mut host = pool::follow_guide(&world, &ec2).await;
    let pool = pool::Pool { world: &world, ec2: &ec2, hypervisor: &hypervisor };
    let first = pool.joins_tainted(&mut host).await;
    pool.is_drained_under_a_budget(first).await;
    let mut last = pool.is_replaced_when_killed(&image).await;
    chart::runs_the_image(&second, &mut last).await;
    println!("All passed.");
}
