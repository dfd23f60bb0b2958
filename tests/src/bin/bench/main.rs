//! What the host costs, against a real API server, the AWS component and the EC2 simulator.

mod ballast;
mod life;
mod memory;
mod meter;
mod overlay;
mod pool;
mod reaction;
mod report;
mod requests;
mod site;
mod usage;

use std::path::PathBuf;

use anyhow::Context;
use clap::{Parser, Subcommand};
use rootstock_tests::harness::built;

#[derive(Parser)]
#[command(about = "Measures what the host costs")]
struct Args {
    #[command(subcommand)]
    mode: Mode,
    /// The `rootstock` to measure [default: the release build]
    #[arg(long, global = true, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// One more argument for `rootstock run`, such as --host-arg=--concurrent-syncs=50
    #[arg(long, global = true, value_name = "ARGUMENT", allow_hyphen_values = true)]
    host_arg: Vec<String>,
    /// Print JSON in place of tables
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Mode {
    /// The life of one MachineDeployment, phase by phase
    Fleet(life::Plan),
    /// Idle memory, and what objects that are not the host's add to it
    Memory(memory::Plan),
    /// How soon the host acts on a new driver, a lost leader and a dead VM
    Reaction(reaction::Plan),
    /// What an overlay adds to the CPU time of a call
    Overlay,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let binary = args.binary.unwrap_or_else(|| built("").with_file_name("release/rootstock"));
    let site = async || {
        let binary = binary.canonicalize().with_context(|| format!("no {}", binary.display()))?;
        anyhow::Ok(site::Site::start(&binary, &args.host_arg).await)
    };
    let text = match &args.mode {
        Mode::Overlay => overlay::run().await?,
        Mode::Fleet(plan) => {
            let life = life::run(&mut site().await?, plan).await;
            if args.json { serde_json::to_string_pretty(&life)? } else { report::life(&life) }
        }
        Mode::Memory(plan) => {
            let stages = memory::run(&mut site().await?, plan).await;
            if args.json { serde_json::to_string_pretty(&stages)? } else { report::memory(&stages) }
        }
        Mode::Reaction(plan) => {
            let all = reaction::run(&mut site().await?, plan).await;
            if args.json { serde_json::to_string_pretty(&all)? } else { report::reactions(&all) }
        }
    };
    println!("{text}");
    Ok(())
}
