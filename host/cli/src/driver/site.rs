//! The cluster that a command works on, and changing a driver's ConfigMap there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::PostParams;
use rootstock_drivers::install::{
    ControlCluster, DriverSpec, LABEL, MAX_OBJECT_BYTES, Records, Verdict, data_size, fingerprint,
    parse_timeout, plain,
};

use crate::cluster::{Cluster, ClusterFlags, is_name};

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct SiteFlags {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The controller's --driver-namespace, if it has one
    #[arg(long, value_name = "NAME")]
    driver_namespace: Option<String>,
}

#[derive(clap::Args)]
pub struct WaitFlags {
    /// How long to wait for the controller
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_timeout)]
    timeout: Duration,
    /// Change the ConfigMap and return, as when no controller runs yet
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl SiteFlags {
    /// The namespace of the ConfigMaps, if a flag names it.
    pub fn named_namespace(&self) -> Option<String> {
        self.driver_namespace.clone().or_else(|| self.cluster.namespace.clone())
    }

    pub async fn connect(&self) -> anyhow::Result<Site> {
        Site::of(self.cluster.connect().await?, self.driver_namespace.as_deref()).await
    }
}

pub struct Site {
    pub cluster: ControlCluster,
    /// By provider, as they were when the command began. The first of each counts.
    pub maps: BTreeMap<String, Vec<Arc<ConfigMap>>>,
}

impl Site {
    pub async fn of(control: Cluster, driver_namespace: Option<&str>) -> anyhow::Result<Self> {
        let (client, namespace) = (control.client, control.namespace);
        let driver_namespace = driver_namespace.unwrap_or(&namespace).to_owned();
        ensure!(is_name(&driver_namespace), "{driver_namespace:?} is not the name of a namespace");
        let cluster = ControlCluster { client, namespace, driver_namespace };
        let maps = cluster.driver_maps().await.map_err(plain)?;
        Ok(Self { cluster, maps })
    }

    /// A sentence for each ConfigMap that the controller refuses as it stands.
    pub async fn refusals(&self) -> anyhow::Result<Vec<String>> {
        let mut refusals = Vec::new();
        for provider in self.maps.keys().filter(|provider| !provider.is_empty()) {
            let judged = self.map(provider).zip(self.verdict(provider).await?);
            if let Some((map, verdict)) = judged.filter(|(map, verdict)| is_about(verdict, map))
                && let Some(cause) = verdict.refusal
            {
                let instead = if verdict.serving.is_some() { "the one before" } else { "none" };
                refusals.push(format!(
                    "The driver for {provider} in ConfigMap {} is refused, and {instead} serves: {cause}",
                    map.name_any()
                ));
            }
        }
        Ok(refusals)
    }

    pub fn map(&self, provider: &str) -> Option<&ConfigMap> {
        self.maps.get(provider)?.first().map(AsRef::as_ref)
    }

    pub fn records(&self, provider: &str) -> Records {
        Records::new(&self.cluster, provider)
    }

    pub async fn verdict(&self, provider: &str) -> anyhow::Result<Option<Verdict>> {
        Ok(self.records(provider).verdict().await.map_err(plain)?.map(|(verdict, _)| verdict))
    }

    /// Makes the provider's ConfigMap ask for `spec`, and waits for the controller's verdict.
    pub async fn put(
        &self,
        provider: &str,
        spec: &DriverSpec,
        wait: &WaitFlags,
    ) -> anyhow::Result<()> {
        let old = self.map(provider);
        let map = config_map(provider, old, spec)?;
        let (api, name) = (self.cluster.config_maps(), map.name_any());
        let stored = match old {
            Some(_) => api.replace(&name, &PostParams::default(), &map).await,
            None => api.create(&PostParams::default(), &map).await,
        };
        let stored =
            stored.map_err(plain).with_context(|| format!("cannot write ConfigMap {name}"))?;
        let changed = old.is_none_or(|old| fingerprint(old) != fingerprint(&stored));
        println!("ConfigMap {name} is {}", if changed { "written" } else { "unchanged" });
        let mut refusal = None;
        let awaited = self.wait(provider, wait, |verdict| {
            let verdict = verdict.filter(|verdict| is_about(verdict, &stored))?;
            refusal.clone_from(&verdict.refusal);
            // An old refusal may be lifted at the controller's next try.
            (changed || refusal.is_none()).then_some(verdict)
        });
        match (awaited.await, refusal) {
            (_, Some(cause)) => bail!(
                "the controller refuses it: {cause}. \
                 To restore the ConfigMap, run: rootstock driver rollback {provider}"
            ),
            (awaited, None) => awaited?.iter().for_each(|verdict| report(provider, verdict)),
        }
        Ok(())
    }

    /// Until `outcome` gives something; None with `--no-wait`.
    pub async fn wait<T>(
        &self,
        provider: &str,
        flags: &WaitFlags,
        mut outcome: impl FnMut(Option<Verdict>) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        if flags.no_wait {
            return Ok(None);
        }
        let started = Instant::now();
        loop {
            if let Some(found) = outcome(self.verdict(provider).await?) {
                return Ok(Some(found));
            }
            ensure!(
                started.elapsed() < flags.timeout,
                "no controller has taken up the change in {}. Does one run for namespace {}, \
                 and may it list ConfigMaps and write Secrets in {}?",
                rootstock_api::duration::format(flags.timeout),
                self.cluster.namespace,
                self.cluster.driver_namespace,
            );
            tokio::time::sleep(POLL).await;
        }
    }
}

pub fn is_about(verdict: &Verdict, map: &ConfigMap) -> bool {
    map.uid().as_ref() == Some(&verdict.uid) && verdict.fingerprint == fingerprint(map)
}

/// `old` with its data replaced, or a new ConfigMap.
pub fn config_map(
    provider: &str,
    old: Option<&ConfigMap>,
    spec: &DriverSpec,
) -> anyhow::Result<ConfigMap> {
    let mut map = old.cloned().unwrap_or_default();
    map.metadata.name.get_or_insert_with(|| format!("driver-{}", provider.replace('_', "-")));
    map.labels_mut().entry(LABEL.into()).or_insert_with(|| provider.to_owned());
    spec.write(&mut map)?;
    ensure!(data_size(&map) <= MAX_OBJECT_BYTES, TOO_LARGE);
    Ok(map)
}

pub const TOO_LARGE: &str = "even gzipped, the component is over the 1 MiB that a ConfigMap holds. \
    Publish it with `rootstock driver push FILE REF`, then run `rootstock driver install REF`";

fn report(provider: &str, verdict: &Verdict) {
    for note in &verdict.notes {
        eprintln!("warning: {note}");
    }
    if let Some(serving) = &verdict.serving {
        println!("{provider} {} serves ({})", serving.version, serving.digest);
    }
}
