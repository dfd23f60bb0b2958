//! The `rootstock` binary.

mod components;
mod conformance;
mod console;
mod crds;
mod dev;
mod driver;
mod entry;
mod inspect;
mod run;
mod scaffold;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Makes, repairs, rolls and deletes the VMs behind Kubernetes nodes.
#[derive(Parser)]
#[command(name = "rootstock", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller
    Run(Box<run::Args>),
    /// Start a local cluster with a fake cloud, to try things out
    Dev(dev::Args),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Check MachineClasses with their driver, without a cluster
    Validate(validate::Args),
    /// Show deployments, sets and Machines, and what each waits for
    Status(inspect::status::Args),
    /// Show why one Machine is where it is
    Explain(inspect::explain::Args),
    /// Install, write, test and publish drivers
    #[command(subcommand)]
    Driver(DriverCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum DriverCommand {
    #[command(flatten)]
    Operate(driver::Command),
    /// Make a new driver project
    New(scaffold::Args),
    /// Run the conformance suite against a driver
    Test(conformance::Args),
}

impl Command {
    async fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::execute(*args).await,
            Self::Dev(args) => dev::execute(args).await,
            Self::Crds => crds::execute(),
            Self::Validate(args) => validate::execute(args).await,
            Self::Status(args) => inspect::status::execute(args).await,
            Self::Explain(args) => inspect::explain::execute(args).await,
            Self::Driver(DriverCommand::Operate(command)) => driver::execute(command).await,
            Self::Driver(DriverCommand::New(args)) => scaffold::execute(args),
            Self::Driver(DriverCommand::Test(args)) => conformance::execute(args).await,
            Self::Completions { shell } => entry::print_completions::<Cli>(shell),
        }
    }
}

fn main() -> ExitCode {
    entry::start(|cli: Cli| cli.command.execute())
}
