//! The operator's `rootstock driver` commands.

mod flags;
mod inspect;
mod install;
mod list;
mod push;
mod rollback;
mod site;

use std::process::ExitCode;

pub use flags::{DriverFlags, parse_variable};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which driver serves each provider, and what is refused
    List(list::Args),
    /// Show what a component is and what it asks for, without a cluster
    Inspect(inspect::Args),
    /// Check a driver, put it into its ConfigMap and wait until it serves
    Install(Box<install::Args>),
    /// Go back to a driver that served before
    Rollback(rollback::Args),
    /// Publish a component in an OCI registry
    Push(push::Args),
}

pub async fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::List(args) => list::execute(args).await,
        Command::Inspect(args) => inspect::execute(args).await,
        Command::Install(args) => install::execute(*args).await,
        Command::Rollback(args) => rollback::execute(args).await,
        Command::Push(args) => push::execute(args).await,
    }?;
    Ok(ExitCode::SUCCESS)
}
