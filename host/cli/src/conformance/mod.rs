//! `rootstock driver test`: the conformance suite, run in the host's own sandbox.

mod cleanup;
mod consent;
mod rules;
mod session;
mod suite;
mod wait;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rootstock_sandbox::types::Class;
use rootstock_sandbox::{Driver, Grants, HostPattern, Sandbox, read_component};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::builtin;
use crate::validate::manifests;
use session::Session;

/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[command(after_help = "Makes three real VMs, one after another, and deletes them, also after a \
    failure or Ctrl-C. They never join a cluster. Exits with 0 only if every rule passed and \
    nothing was left behind.")]
pub struct Args {
    /// The component, raw or gzipped, or the name of a built-in driver
    #[arg(value_name = "FILE")]
    driver: PathBuf,
    /// Manifests that hold one MachineClass of the driver's provider, and its Secrets
    #[arg(long = "class", value_name = "FILE", required = true)]
    classes: Vec<PathBuf>,
    /// An origin that the driver may reach. May be repeated [default: those that it asks for]
    #[arg(long = "allow-host", value_name = "ORIGIN")]
    hosts: Vec<HostPattern>,
    /// Sets a variable of the driver's environment. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// A folder below which the Secret may name token files. May be repeated
    #[arg(long = "read-dir", value_name = "DIR")]
    read_dirs: Vec<PathBuf>,
    /// The longest wait for one thing, such as a VM's creation
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = rootstock_api::duration::parse)]
    timeout: Duration,
    /// Do not ask before making billable VMs
    #[arg(short, long)]
    yes: bool,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn execute(args: Args) -> Result<ExitCode> {
    let driver = load(&args.driver).await?;
    let class = class_for(&driver, &args.classes).await?;
    let grants = Grants {
        hosts: if args.hosts.is_empty() { driver.wanted_hosts() } else { args.hosts },
        env: args.env.into_iter().collect(),
        read_dirs: args.read_dirs,
        ..Grants::default()
    };
    let session = Session::new(driver, grants, class, args.timeout);
    consent::obtain(&session, args.yes)?;

    let (interrupted, abandoned) = (session.stop.clone(), CancellationToken::new());
    watch_signals(interrupted.clone(), abandoned.clone())?;
    let work = async {
        let passed = suite::run(&session).await;
        cleanup::run(&session.unstoppable()).await && passed
    };
    let succeeded = abandoned.run_until_cancelled(work).await.unwrap_or_else(|| {
        say(format!("Abandoned. Delete by hand what bears the name {}.", session.prefix));
        false
    });
    Ok(match (interrupted.is_cancelled(), succeeded) {
        (true, _) => INTERRUPTED.into(),
        (false, true) => ExitCode::SUCCESS,
        (false, false) => ExitCode::FAILURE,
    })
}

async fn load(file: &Path) -> Result<Driver> {
    let sandbox = Sandbox::new()?;
    let is_meant = |provider: &str| file.as_os_str().eq_ignore_ascii_case(provider);
    match builtin::all().into_iter().find(|built_in| is_meant(built_in.provider)) {
        Some(built_in) if !file.is_file() => Ok(sandbox.load(built_in.component).await?),
        _ => sandbox.load(read_component(file)?).await.with_context(|| file.display().to_string()),
    }
}

/// The one class of the driver's provider, which the driver must accept.
async fn class_for(driver: &Driver, files: &[PathBuf]) -> Result<Class> {
    let provider = &driver.description().provider;
    let mut classes = manifests::read_classes(files)?;
    classes.retain(|manifest| manifest.provider.eq_ignore_ascii_case(provider));
    let [manifest] = &classes[..] else {
        bail!("--class must hold one MachineClass of provider {provider}, not {}", classes.len());
    };
    let origin = &manifest.origin;
    ensure!(manifest.has_secrets, "{origin}: give its Secrets too, there or with another --class");
    let found = driver.call(&Grants::default()).validate_class(&manifest.class).await;
    let errors = found.context("validate-class failed")?.errors;
    let errors: Vec<_> = errors.iter().map(|it| format!("{}: {}", it.path, it.message)).collect();
    ensure!(errors.is_empty(), "{origin}: the driver refuses it: {}", errors.join("; "));
    Ok(manifest.class.clone())
}

/// Any such signal ends the rules; a later Ctrl-C also ends the clean-up.
fn watch_signals(interrupted: CancellationToken, abandoned: CancellationToken) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
        interrupted.cancel();
        say("Interrupted; cleaning up. Another Ctrl-C leaves the VMs behind.");
        interrupt.recv().await;
        abandoned.cancel();
    });
    Ok(())
}

/// Prints a line. A reader that has gone must not keep the clean-up from running.
fn say(line: impl AsRef<str>) {
    let _ = writeln!(io::stdout(), "{}", line.as_ref().replace(char::is_control, " "));
}
