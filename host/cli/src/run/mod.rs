//! `rootstock run`.

mod flags;
mod logs;
mod settings;
mod values;

pub use self::flags::Args;

pub async fn execute(args: Args) -> anyhow::Result<()> {
    let stop = crate::console::stop_signal()?;
    logs::to_stderr(args.log_format, args.verbosity);
    rootstock_controller::run(args.into_options()?, stop).await
}

pub use logs::show_driver_log;
