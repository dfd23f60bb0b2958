//! `rootstock run`.

mod flags;
pub mod logs;
mod settings;
mod values;

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

pub use self::flags::Args;

pub async fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    logs::to_stderr(args.log_format, args.verbosity);
    rootstock_controller::run(args.into_options()?, stop).await?;
    Ok(ExitCode::SUCCESS)
}
