//! `rootstock dev`: a whole cluster on loopback.

mod cluster;
mod demo;
mod guests;
mod progress;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use cluster::{Cluster, KUBECONFIG, LOG};
use demo::FLEET;
use guests::{Guests, SILENCE};
use progress::{POLL, Progress};
use rootstock_devcluster::Kind;
use rootstock_devcluster::assets::on_path;

use crate::console::{INTERRUPTED, say, stop_signal};

#[derive(clap::Args)]
#[command(after_help = "etcd and kube-apiserver come from the folder in KUBEBUILDER_ASSETS, or \
    are installed once into ~/.cache/rootstock: with micromamba if it is there, else from \
    controller-tools' envtest release.")]
pub struct Args {
    /// Show a fleet coming up, a repair, a notice, a rolling update and a driver swap, and then end
    #[arg(long)]
    demo: bool,
    /// More flags for the controller, as for `rootstock run`
    #[arg(last = true, value_name = "RUN_FLAGS")]
    run_flags: Vec<String>,
}

pub async fn execute(args: Args) -> Result<ExitCode> {
    let stop = stop_signal()?;
    let work = async {
        let cluster = Cluster::start(&args.run_flags).await?;
        if args.demo { demo::run(cluster).await } else { serve(cluster).await }
    };
    // A signal drops the work, and with it the cluster.
    tokio::select! {
        outcome = work => return outcome.map(|()| ExitCode::SUCCESS),
        () = stop => {}
    }
    say("\nStopped and cleaned up.");
    Ok(if args.demo { INTERRUPTED.into() } else { ExitCode::SUCCESS })
}

async fn serve(mut cluster: Cluster) -> Result<()> {
    introduce(&cluster)?;
    let (mut progress, mut guests) = (Progress::new(), Guests::default());
    loop {
        cluster.ensure_running()?;
        if let Ok(machines) = cluster.api.list(Kind::Machine).await {
            progress.report(&machines);
            guests.follow(&machines, &cluster.cloud, &cluster.kubelets);
        }
        tokio::time::sleep(POLL).await;
    }
}

fn introduce(cluster: &Cluster) -> Result<()> {
    let fleet = cluster.folder.write("fleet.yaml", FLEET)?;
    let folder = cluster.folder.path();
    say("\nThe cluster is ready. In another terminal:\n");
    say(&format!("  export KUBECONFIG={}", quoted(&folder.join(KUBECONFIG))));
    if on_path("kubectl").is_none() && cluster.binaries.join("kubectl").is_file() {
        say(&format!("  export PATH=\"$PATH\":{}", quoted(&cluster.binaries)));
    }
    say(&format!("  kubectl apply -f {}", quoted(&fleet)));
    say("  rootstock status --watch\n");
    say(&format!("To trouble the cloud: curl {}/happen --json with one of\n", cluster.cloud.url()));
    say(r#"  '{"what": "kill", "vm": "MACHINE"}'"#);
    say(r#"  '{"what": "announce", "vm": "MACHINE", "seconds": 3600}'"#);
    say(r#"  '{"what": "resize", "vm": "MACHINE", "size": "huge"}'"#);
    say(r#"  '{"what": "run-out", "sizes": ["small"]}'"#);
    say(&format!(
        "\nOther drivers' Machines get Nodes too. To cut one off, annotate it {SILENCE}=true\n"
    ));
    say(&format!("Metrics:    {}/metrics", cluster.controller_url));
    say(&format!("Log:        {}", folder.join(LOG).display()));
    say("\nCtrl-C stops the cluster and removes its data.\n");
    Ok(())
}

/// A path as one word of a shell command.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
