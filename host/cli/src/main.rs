//! The `rootstock` binary.

mod cluster;
mod components;
mod console;
mod dev;
mod doctor;
mod driver;
mod entry;
mod inspect;
mod run;
mod runtime;
mod scaffold;
mod steer;
mod validate;
mod workbench;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use workbench::{call, conformance};

/// Makes, repairs, rolls and deletes the VMs behind Kubernetes nodes.
#[derive(Parser)]
#[command(name = "rootstock", version)]
enum Command {
    /// Run the controller
    Run(Box<run::Args>),
    /// Start a local cluster with a fake cloud, to try things out
    Dev(dev::Args),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Check classes, pools and driver ConfigMaps, without a cluster
    Validate(validate::Args),
    /// Check a cluster before its first Machine, and say how to mend what is wrong
    Doctor(doctor::Args),
    /// Show deployments, sets and Machines, and what each waits for
    Status(inspect::status::Args),
    /// Show why a Machine or a pool is where it is, or why a Machine went
    Explain(inspect::explain::Args),
    /// Replace Machines, successor first
    Replace(steer::replace::Args),
    /// Keep Machines from being drained, failed, swept or terminated
    Hold(steer::hold::HoldArgs),
    /// End a hold
    Release(steer::hold::Args),
    /// Follow, pause, restart or undo a pool's rollout
    #[command(subcommand)]
    Rollout(steer::rollout::Command),
    /// Show the VMs without a Machine, and when the sweep will delete them
    Orphans(inspect::orphans::Args),
    /// Install, write, test and publish drivers
    #[command(subcommand)]
    Driver(DriverCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum DriverCommand {
    /// Show which drivers and overlays serve which classes, and what is refused
    List(driver::list::Args),
    /// Show what a component is and what it asks for, without a cluster
    Inspect(driver::inspect::Args),
    /// Check a driver or overlay, put it into its ConfigMap and wait until it serves
    Install(Box<driver::install::Args>),
    /// Let a canary serve all classes
    Promote(driver::promote::Args),
    /// Go back to a driver or overlay that served before
    Rollback(driver::rollback::Args),
    /// Publish a component in an OCI registry
    Push(driver::push::Args),
    /// Make a new project for a driver or an overlay
    New(scaffold::Args),
    /// Run the conformance suite against a driver
    Test(conformance::Args),
    /// Run one of a driver's functions against a class's cloud
    Call(call::Args),
}

fn main() -> ExitCode {
    components::use_precompiled();
    entry::start(execute)
}

/// Only the commands that return early have more to tell than success or an error.
async fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => run::execute(*args).await,
        Command::Dev(args) => return dev::execute(args).await,
        Command::Crds => print_crds(),
        Command::Validate(args) => return validate::execute(args).await,
        Command::Doctor(args) => return doctor::execute(args).await,
        Command::Status(args) => inspect::status::execute(args).await,
        Command::Explain(args) => inspect::explain::execute(args).await,
        Command::Replace(args) => steer::replace::execute(args).await,
        Command::Hold(args) => steer::hold::hold(args).await,
        Command::Release(args) => steer::hold::release(args).await,
        Command::Rollout(command) => steer::rollout::execute(command).await,
        Command::Orphans(args) => inspect::orphans::execute(args).await,
        Command::Driver(DriverCommand::List(args)) => driver::list::execute(args).await,
        Command::Driver(DriverCommand::Inspect(args)) => driver::inspect::execute(args).await,
        Command::Driver(DriverCommand::Install(args)) => driver::install::execute(*args).await,
        Command::Driver(DriverCommand::Rollback(args)) => driver::rollback::execute(args).await,
        Command::Driver(DriverCommand::Promote(args)) => driver::promote::execute(args).await,
        Command::Driver(DriverCommand::Call(args)) => call::execute(args).await,
        Command::Driver(DriverCommand::Push(args)) => driver::push::execute(args).await,
        Command::Driver(DriverCommand::New(args)) => scaffold::execute(args),
        Command::Driver(DriverCommand::Test(args)) => return conformance::execute(args).await,
        Command::Completions { shell } => print_completions(shell),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn print_crds() -> Result<()> {
    let yaml = serde_saphyr::to_string_multiple(&rootstock_api::crds())?;
    match io::stdout().write_all(yaml.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "rootstock", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
