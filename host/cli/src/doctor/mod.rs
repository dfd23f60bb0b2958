//! `rootstock doctor`: checks a cluster before its first Machine, and launches nothing.

mod classes;
mod controller;
mod crds;
mod drivers;
mod join;
mod probe;
mod report;
mod rights;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use rootstock_drivers::install::{parse_timeout, plain};

use crate::cluster::{Cluster, ClusterFlags, config_in};
use crate::console::{Format, INTERRUPTED};
use crate::driver::Site;
use controller::{Controller, Target};
use report::Report;
use rights::User;

const OLDEST_MINOR: u32 = 29;

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if it finds a problem. To try a join it makes a bootstrap \
    token and a certificate request, and deletes both.")]
pub struct Args {
    /// How long to wait for each step of the join
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = parse_timeout)]
    timeout: Duration,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// The controller's flag of this name [default: as in its Deployment]
    #[arg(long, value_name = "LIST")]
    bootstrap_token_auth_extra_groups: Option<String>,
    /// The controller's flag of this name [default: as in its Deployment]
    #[arg(long, value_name = "NAME")]
    driver_namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The kubeconfig of the Nodes' cluster, if that is another
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    target_kubeconfig: Option<PathBuf>,
    /// The controller's user in that cluster [default: that kubeconfig's]
    #[arg(long, value_name = "NAME", requires = "target_kubeconfig", help_heading = "Cluster")]
    target_user: Option<String>,
}

pub async fn execute(args: Args) -> Result<ExitCode> {
    let cluster = args.cluster.connect().await?;
    let mut report = Report::new(args.output);
    check_version(&cluster.client, "control", &mut report).await?;
    cluster.require_namespace().await?;

    let checked = crds::check(&cluster.client, report.about("CRDs")).await;
    report.note_failure(checked);
    let mut controller = Controller::find(&cluster).await?;
    controller.set_flag("driver-namespace", &args.driver_namespace);
    controller.set_flag(join::GROUPS_FLAG, &args.bootstrap_token_auth_extra_groups);
    controller.check(report.about("controller"));
    let checked = controller.check_leases(&cluster, report.about("leases")).await;
    report.note_failure(checked);

    let target = find_target(&args, &controller, &mut report).await?;
    let needed = rights::in_control(&cluster.namespace, controller.flag("driver-namespace"));
    let checked = controller.user().check(&cluster.client, &needed, report.about("rights")).await;
    report.note_failure(checked);
    if let Some((config, user)) = &target {
        let client = Client::try_from(config.clone())?;
        let checked = user.check(&client, &rights::in_target(), report.about("target")).await;
        report.note_failure(checked);
    }

    let checked = check_classes(&cluster, &controller, report.about("drivers")).await;
    let user_data = report.note_failure(checked).unwrap_or_default();
    // Last, since from here on it handles Ctrl-C itself.
    if let Some((config, _)) = target {
        let checked =
            join::check(config, &controller, &user_data, args.timeout, report.about("join")).await;
        if checked.as_ref().is_err_and(|error| error.is::<probe::Interrupted>()) {
            return Ok(INTERRUPTED.into());
        }
        report.note_failure(checked);
    }
    report.finish()
}

async fn check_version(client: &Client, role: &str, report: &mut Report) -> Result<()> {
    let info = client.apiserver_version().await.map_err(plain);
    let info = info.with_context(|| format!("cannot reach the {role} cluster"))?;
    let text = format!("The {role} cluster runs Kubernetes {}.", info.git_version);
    if info.minor.trim_end_matches('+').parse().is_ok_and(|minor: u32| minor < OLDEST_MINOR) {
        report.about("version").warning(text, format!("Upgrade it to 1.{OLDEST_MINOR} or later."));
    } else {
        report.about("version").ok(text);
    }
    Ok(())
}

/// With the controller's user there. None if there is no target cluster to look at.
async fn find_target(
    args: &Args,
    controller: &Controller,
    report: &mut Report,
) -> Result<Option<(kube::Config, User)>> {
    if let Some(path) = &args.target_kubeconfig {
        let config = config_in(path, &Default::default()).await;
        let mut config = config.context("cannot use the target's kubeconfig")?;
        config.read_timeout = Some(Duration::from_secs(30));
        check_version(&Client::try_from(config.clone())?, "target", report).await?;
        return Ok(Some((config, args.target_user.clone().map_or(User::Caller, User::Named))));
    }
    let why_not = match controller.target() {
        Target::Same => return Ok(Some((args.cluster.config().await?, controller.user()))),
        Target::None => "The controller runs without a target cluster.",
        Target::Other => "The Nodes join another cluster. To check it, pass --target-kubeconfig.",
    };
    report.about("target").skipped(why_not);
    Ok(None)
}

/// Gives the user data of each class.
async fn check_classes(
    cluster: &Cluster,
    controller: &Controller,
    report: &mut Report,
) -> Result<Vec<String>> {
    let site = Site::of(cluster.within(&cluster.namespace), controller.flag("driver-namespace"));
    let site = site.await?;
    let drivers = drivers::check(&site, controller, report).await?;
    classes::check(cluster, &site, controller, &drivers, report.about("classes")).await
}
