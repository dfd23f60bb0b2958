//! The flags of `rootstock run`: all of upstream's, and a few more.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::{ValueEnum, value_parser};
use rootstock_controller::{Election, Kubeconfig, Options};

use super::settings::SettingFlags;
use super::values::{GoFlag, duration};
use crate::console::Format;
use crate::driver::DriverFlags;

const FLEET_PORT: u16 = 10258;
const PROVIDER_PORT: u16 = 10259;

fn usual() -> Options {
    Options::new(Kubeconfig::InCluster)
}

#[derive(clap::Args)]
#[command(args_override_self = true, allow_negative_numbers = true)]
#[group(id = "run")]
pub struct Args {
    /// Kubeconfig of the Nodes' cluster; empty for the pod's service account, or `none`
    #[arg(long, value_name = "PATH")]
    target_kubeconfig: Option<String>,
    /// Kubeconfig of the machine objects' cluster; empty for the target's, or `inClusterConfig`
    #[arg(long, value_name = "PATH")]
    control_kubeconfig: Option<String>,
    /// Namespace of the machine objects and the leases
    #[arg(long, value_name = "NAME", default_value = "default")]
    namespace: String,
    /// Run only what one of upstream's two containers runs
    #[arg(long, value_enum, default_value = "both")]
    half: Half,
    /// Take no lease, change nothing, and log what would be done
    #[arg(long, go_bool = false)]
    dry_run: bool,
    /// Address to listen on
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    address: IpAddr,
    /// Port of /healthz and /metrics [default: 10258; for the machines half 10259]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Second port, for the metrics of Machines and drivers; 0 for none [default: 10259 if both halves run on port 10258]
    #[arg(long, value_name = "PORT")]
    provider_port: Option<u16>,
    /// API requests in flight
    #[arg(long, value_name = "N", default_value_t = usual().concurrent_requests)]
    concurrent_syncs: usize,
    /// Requests a second to each cluster [default: as many as the API server admits]
    #[arg(long, value_name = "N", default_value_t = usual().api_qps, hide_default_value = true)]
    kube_api_qps: f64,
    /// Requests that may exceed that rate at once
    #[arg(long, value_name = "N", default_value_t = usual().api_burst)]
    kube_api_burst: u32,
    /// Length of one watch request; a silent watch is noticed 10s after it
    #[arg(long, value_parser = duration, go_duration = usual().watch_timeout)]
    watch_timeout: Duration,
    /// Log level: 3 adds every write, 5 every read
    #[arg(short = 'v', long = "v", value_name = "N", default_value_t = 0)]
    pub verbosity: u32,
    /// How logs are written to standard error
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    pub log_format: Format,

    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten, next_help_heading = "Drivers")]
    drivers: DriverFlags,
    #[command(flatten)]
    ignored: IgnoredFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Half {
    Both,
    /// MachineDeployments and MachineSets
    Fleet,
    /// Machines, classes, Secrets, Nodes and the orphan sweep
    Machines,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election")]
struct ElectionFlags {
    /// Act only while holding upstream's leases
    #[arg(long, go_bool = true)]
    leader_elect: bool,
    /// Wait before taking a lease that is no longer renewed
    #[arg(long, value_parser = duration, go_duration = Election::default().lease_duration)]
    leader_elect_lease_duration: Duration,
    /// Time after the last renewal at which the leader stops acting
    #[arg(long, value_parser = duration, go_duration = Election::default().renew_deadline)]
    leader_elect_renew_deadline: Duration,
    /// Gap between renewals, and between tries to take the leases
    #[arg(long, value_parser = duration, go_duration = Election::default().retry_period)]
    leader_elect_retry_period: Duration,
    /// Kind of lock; only `leases` exists
    #[arg(long, value_name = "KIND", default_value = "leases")]
    leader_elect_resource_lock: String,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Accepted and ignored")]
struct IgnoredFlags {
    #[arg(long, value_parser = duration, go_duration = Duration::from_hours(12), hide_default_value = true)]
    min_resync_period: Duration,
    #[arg(long, value_parser = duration, go_duration = Duration::ZERO, hide_default_value = true)]
    controller_start_interval: Duration,
    #[arg(long, value_parser = duration, go_duration = Duration::from_secs(5), hide_default_value = true)]
    log_flush_frequency: Duration,
    #[arg(long, go_bool = false, hide_default_value = true)]
    profiling: bool,
    #[arg(long, go_bool = false, hide_default_value = true)]
    contention_profiling: bool,
    #[arg(long, value_name = "TYPE")]
    kube_api_content_type: Option<String>,
    #[arg(long, value_name = "NAME")]
    cloud_provider: Option<String>,
    #[arg(long, value_name = "LIST")]
    vmodule: Option<String>,
}

impl Args {
    pub fn into_options(self) -> anyhow::Result<Options> {
        let (control, target) = self.kubeconfigs()?;
        let (port, provider_port) = self.ports();
        let mut options = Options::new(control);
        options.target = target;
        options.address = Some(SocketAddr::new(self.address, port));
        options.provider_address = provider_port.map(|port| SocketAddr::new(self.address, port));
        options.settings = self.settings.into_settings()?;
        options.settings.namespace = self.namespace;
        options.settings.fleet_half = self.half != Half::Machines;
        options.settings.machine_half = self.half != Half::Fleet;
        options.drivers = self.drivers.into_options()?;
        options.election = self.election.into_election()?;
        options.api_qps = self.kube_api_qps;
        options.api_burst = self.kube_api_burst;
        options.concurrent_requests = self.concurrent_syncs;
        options.watch_timeout = self.watch_timeout;
        options.dry_run = self.dry_run;
        Ok(options)
    }

    /// `KUBECONFIG` is never read: a controller must not find a cluster by accident.
    fn kubeconfigs(&self) -> anyhow::Result<(Kubeconfig, Option<Kubeconfig>)> {
        let target = match self.target_kubeconfig.as_deref() {
            None | Some("") => Some(Kubeconfig::InCluster),
            Some("none") => None,
            Some(path) => Some(Kubeconfig::File(path.into())),
        };
        let control = match (self.control_kubeconfig.as_deref(), &target) {
            (None | Some(""), Some(target)) => target.clone(),
            (None | Some(""), None) => bail!("--target-kubeconfig=none needs --control-kubeconfig"),
            (Some("inClusterConfig"), _) => Kubeconfig::InCluster,
            (Some(path), _) => Kubeconfig::File(path.into()),
        };
        Ok((control, target))
    }

    fn ports(&self) -> (u16, Option<u16>) {
        let port = self.port.unwrap_or(match self.half {
            Half::Machines => PROVIDER_PORT,
            Half::Both | Half::Fleet => FLEET_PORT,
        });
        let stands_in_for_both = self.half == Half::Both && port == FLEET_PORT;
        let second = self.provider_port.or(stands_in_for_both.then_some(PROVIDER_PORT));
        (port, second.filter(|second| ![0, port].contains(second)))
    }
}

impl ElectionFlags {
    fn into_election(self) -> anyhow::Result<Option<Election>> {
        let lock = self.leader_elect_resource_lock;
        ensure!(
            !self.leader_elect || lock == "leases",
            "--leader-elect-resource-lock must be leases, not {lock:?}"
        );
        let mut election = Election::default();
        election.lease_duration = self.leader_elect_lease_duration;
        election.renew_deadline = self.leader_elect_renew_deadline;
        election.retry_period = self.leader_elect_retry_period;
        Ok(self.leader_elect.then_some(election))
    }
}
