//! How a controller is set up.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use rootstock_lifecycle::Settings;

use crate::drivers::DriverOptions;
use crate::token_bucket::TokenBucket;

pub(crate) const WATCH_TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

/// Where a cluster's address and credentials come from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kubeconfig {
    /// The pod's service account.
    InCluster,
    File(PathBuf),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The cluster of the machine objects.
    pub control: Kubeconfig,
    /// The cluster of the Nodes. Decides `settings.has_target_cluster`.
    pub target: Option<Kubeconfig>,
    pub settings: Settings,
    pub drivers: DriverOptions,
    /// `None` acts without leases, which is safe only if no other controller can be running.
    pub election: Option<Election>,
    /// Where `/healthz` and `/metrics` are served.
    pub address: Option<SocketAddr>,
    /// A second such address, which takes over the metrics of Machines and drivers.
    pub provider_address: Option<SocketAddr>,
    /// Requests a second to each cluster. Leases and watches are not counted. Events have an equal
    /// rate of their own, and so has the loading of drivers. By default it is infinite, which leaves
    /// the pace to the API server's priority and fairness.
    pub api_qps: f64,
    pub api_burst: u32,
    /// API requests in flight.
    pub concurrent_requests: usize,
    /// How long one watch request lasts. One that has gone silent is noticed 10 s after that.
    pub watch_timeout: Duration,
    /// Takes no lease, changes nothing, and logs what it would do.
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Election {
    /// How long others wait before they take a lease that is no longer renewed.
    pub lease_duration: Duration,
    /// How long after its last renewal the holder stops acting.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl Default for Election {
    fn default() -> Self {
        Self {
            lease_duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }
}

impl Options {
    /// The flags' defaults, with one cluster as both control and target, no driver and no port.
    pub fn new(cluster: Kubeconfig) -> Self {
        Self {
            target: Some(cluster.clone()),
            control: cluster,
            settings: Settings::default(),
            drivers: DriverOptions::default(),
            election: Some(Election::default()),
            address: None,
            provider_address: None,
            api_qps: f64::INFINITY,
            api_burst: 30,
            concurrent_requests: 50,
            watch_timeout: WATCH_TIMEOUT,
            dry_run: false,
        }
    }

    pub(crate) fn rate(&self) -> Option<TokenBucket> {
        self.api_qps.is_finite().then(|| TokenBucket::new(self.api_qps, self.api_burst))
    }

    /// Refuses what cannot work, and lengthens periods that would make a loop spin.
    pub(crate) fn checked(mut self) -> anyhow::Result<Self> {
        let settings = &mut self.settings;
        let namespace = &settings.namespace;
        ensure!(is_dns_label(namespace), "--namespace: no namespace can be named {namespace:?}");
        ensure!(settings.fleet_half || settings.machine_half, "neither half is to run");
        ensure!(self.api_qps > 0.0, "--kube-api-qps must be greater than 0");
        ensure!(self.concurrent_requests > 0, "--concurrent-syncs must be greater than 0");
        let groups = &settings.bootstrap_token_groups;
        if let Some(group) = groups.split(',').find(|it| !groups.is_empty() && !is_token_group(it))
        {
            bail!(
                "--bootstrap-token-auth-extra-groups: with {group:?} the API server would accept no \
                 token; a group is system:bootstrappers: and then a-z, 0-9, : and -"
            );
        }
        self.election = self.election.filter(|_| !self.dry_run);
        self.election.map(Election::check).transpose()?;

        settings.has_target_cluster = self.target.is_some();
        if settings.resource_exhausted_retry.is_zero() {
            settings.resource_exhausted_retry = Settings::default().resource_exhausted_retry;
        }
        if !settings.orphan_sweep_period.is_zero() {
            settings.orphan_sweep_period = SHORTEST_PERIOD.max(settings.orphan_sweep_period);
        }
        for period in [
            &mut settings.overshooting_period,
            &mut settings.api_check_period,
            &mut settings.api_check_timeout,
            &mut settings.resource_exhausted_retry,
            &mut settings.witness_period,
            &mut settings.max_replacement_backoff,
            &mut self.watch_timeout,
        ] {
            *period = SHORTEST_PERIOD.max(*period);
        }
        Ok(self)
    }
}

impl Election {
    fn check(self) -> anyhow::Result<()> {
        ensure!(
            self.retry_period >= Duration::from_millis(10),
            "--leader-elect-retry-period must be at least 10ms"
        );
        ensure!(
            self.renew_deadline > self.retry_period.mul_f32(1.2),
            "--leader-elect-renew-deadline must exceed 1.2 times --leader-elect-retry-period"
        );
        ensure!(
            self.lease_duration > self.renew_deadline,
            "--leader-elect-lease-duration must exceed --leader-elect-renew-deadline"
        );
        Ok(())
    }
}

fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && name.trim_matches('-') == name
}

fn is_token_group(group: &str) -> bool {
    group.strip_prefix("system:bootstrappers:").is_some_and(|name| {
        name.len() <= 256
            && name.ends_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b':' | b'-'))
    })
}
