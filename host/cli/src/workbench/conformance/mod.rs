//! `rootstock driver test`: the conformance suite, run in the host's own sandbox.

mod cleanup;
mod disturbed;
mod other_cluster;
mod rules;
mod session;
mod suite;
mod taps;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::subject::SubjectFlags;
use crate::console::{INTERRUPTED, say, say_in_one_line};
use session::Session;
use suite::Scope;

#[derive(clap::Args)]
#[command(after_help = "Makes three real VMs, two at a time, and deletes them, also after a \
    failure or Ctrl-C. They never join a cluster. Exits with 0 only if no rule failed or was \
    skipped, and nothing was left behind.")]
pub struct Args {
    /// A driver or an overlay, raw or gzipped, or the name of a built-in driver
    #[arg(value_name = "FILE")]
    driver: PathBuf,
    /// Run only this rule and those that it builds on. May be repeated
    #[arg(long, value_name = "NAME", value_parser = suite::RULES.map(|(name, _)| name), hide_possible_values = true)]
    rule: Vec<String>,
    /// A MachineClass of another cluster in the same account [default: the class, with its cluster renamed]
    #[arg(long, value_name = "FILE")]
    other_class: Option<PathBuf>,
    /// How many VMs a page of the listing holds. One more than that are then made
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1000))]
    page_size: Option<u16>,
    /// The longest wait for one thing, such as a VM's creation
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = rootstock_api::duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    subject: SubjectFlags,
}

pub async fn execute(args: Args) -> Result<ExitCode> {
    let (subject, manifest) = args.subject.load(Some(&args.driver)).await?;
    subject.check(&manifest).await?;
    let other_spec = args.other_class.map(other_cluster::read).transpose()?;
    let scope = Scope { rules: args.rule, page_size: args.page_size, other_spec };
    let session = Session::new(subject, args.timeout);
    announce(&session, &scope);
    args.subject.obtain_consent()?;

    let (interrupted, abandoned) = (session.stop.clone(), CancellationToken::new());
    watch_signals(interrupted.clone(), abandoned.clone())?;
    let work = async {
        let passed = suite::run(&session, &scope).await;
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

fn announce(session: &Session, scope: &Scope) {
    let (description, class) = (session.driver.description(), &session.class.name);
    let mut hosts: Vec<String> = session.grants.hosts.iter().map(ToString::to_string).collect();
    hosts.extend(session.driver.takes_endpoint().then(|| "the cloud that they name".into()));
    let hosts = if hosts.is_empty() { "no host".into() } else { hosts.join(", ") };
    let overlay =
        session.driver.overlay().map(|it| format!(" under overlay {}", it.description().version));
    let (count, prefix) = (2 + scope.page_size.unwrap_or(1), &session.prefix);
    say_in_one_line(format!(
        "Testing {} {}{}.",
        description.provider,
        description.version,
        overlay.unwrap_or_default()
    ));
    say_in_one_line(format!("It uses the Secrets of class {class} and may reach {hosts}."));
    say_in_one_line(format!(
        "It will make and delete up to {count} billable VMs, named {prefix}-*."
    ));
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
