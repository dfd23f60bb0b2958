//! `rootstock driver test`: the conformance suite, run in the host's own sandbox.

mod cleanup;
mod rules;
mod session;
mod suite;
mod wait;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rootstock_lifecycle::driver::Class;
use rootstock_sandbox::{Driver, Grants, HostPattern, Sandbox};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::components::{built_in, load_file};
use crate::console::{INTERRUPTED, say, say_in_one_line};
use crate::driver::parse_variable;
use crate::validate::report::Report;
use crate::validate::{self, classes, objects};
use session::Session;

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
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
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

pub async fn execute(args: Args) -> Result<ExitCode> {
    let driver = load(&args.driver).await?;
    let grants = Grants {
        hosts: if args.hosts.is_empty() { driver.wanted_hosts() } else { args.hosts },
        env: args.env.into_iter().collect(),
        read_dirs: args.read_dirs,
        ..Grants::default()
    };
    let class = class_for(&driver, &grants, &args.classes).await?;
    let session = Session::new(driver, grants, class, args.timeout);
    obtain_consent(&session, args.yes)?;

    let (interrupted, abandoned) = (session.stop.clone(), CancellationToken::new());
    watch_signals(interrupted.clone(), abandoned.clone())?;
    let work = async {
        let passed = suite::run(&session).await;
        cleanup::run(&session.unstoppable()).await && passed
    };
    let succeeded = abandoned.run_until_cancelled(work).await.unwrap_or_else(|| {
        say(&format!("Abandoned. Delete by hand what bears the name {}.", session.prefix));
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
    Ok(match file.to_str().and_then(built_in) {
        Some(component) if !file.is_file() => sandbox.load(component).await?,
        _ => load_file(&sandbox, file).await?.0,
    })
}

/// The one class of the driver's provider, which the controller would launch.
async fn class_for(driver: &Driver, grants: &Grants, files: &[PathBuf]) -> Result<Class> {
    let (provider, mut report) = (&driver.description().provider, Report::default());
    let mut classes = classes::read(&objects::read(files, &mut report), &mut report);
    report.stop_at_error()?;
    classes.retain(|manifest| manifest.class.provider.eq_ignore_ascii_case(provider));
    let [manifest] = &classes[..] else {
        bail!("--class must hold one MachineClass of provider {provider}, not {}", classes.len());
    };
    let origin = &manifest.origin;
    ensure!(manifest.has_secrets, "{origin}: give its Secrets too, there or with another --class");
    validate::check(driver, grants, manifest, &mut report).await;
    report.stop_at_error()?;
    Ok(manifest.class.clone())
}

/// The question before anything is billed.
fn obtain_consent(session: &Session, given: bool) -> Result<()> {
    let Session { driver, grants, class, prefix, .. } = session;
    let (description, class) = (driver.description(), &class.name);
    let hosts: Vec<String> = grants.hosts.iter().map(ToString::to_string).collect();
    let hosts = if hosts.is_empty() { "no host".into() } else { hosts.join(", ") };
    say_in_one_line(format!("Testing {} {}.", description.provider, description.version));
    say_in_one_line(format!("It gets the Secrets of class {class} and may reach {hosts}."));
    say_in_one_line(format!("It will make and delete three billable VMs, named {prefix}-*."));
    if given {
        return Ok(());
    }
    write!(io::stdout(), "Go on? [y/N] ")?;
    io::stdout().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    ensure!(agreed, "nothing was made: answer y, or pass --yes");
    Ok(())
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
