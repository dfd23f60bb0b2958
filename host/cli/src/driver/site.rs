//! The cluster that a command works on, and changing a driver's ConfigMap there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{DeleteParams, PostParams, Preconditions};
use rootstock_drivers::install::{
    ControlCluster, DriverSpec, MAX_OBJECT_BYTES, Records, Verdict, data_size, fingerprint,
    parse_timeout, plain,
};
use rootstock_drivers::{Layer, Route};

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
    pub no_wait: bool,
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
    /// By route, as they were when the command began. The first of each counts.
    pub maps: BTreeMap<Route, Vec<Arc<ConfigMap>>>,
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
        for route in self.maps.keys() {
            let judged = self.map(route).zip(self.verdict(route).await?);
            if let Some((map, verdict)) = judged.filter(|(map, verdict)| is_about(verdict, map))
                && let Some(cause) = verdict.refusal
            {
                let instead = if verdict.serving.is_some() { "the one before" } else { "none" };
                refusals.push(format!(
                    "The {} for {} in ConfigMap {} is refused, and {instead} serves: {cause}",
                    route.layer,
                    route.provider,
                    map.name_any()
                ));
            }
        }
        Ok(refusals)
    }

    pub fn map(&self, route: &Route) -> Option<&ConfigMap> {
        self.maps.get(route)?.first().map(AsRef::as_ref)
    }

    pub fn records(&self, route: &Route) -> Records {
        Records::new(&self.cluster, route)
    }

    pub async fn verdict(&self, route: &Route) -> anyhow::Result<Option<Verdict>> {
        Ok(self.records(route).verdict().await.map_err(plain)?.map(|(verdict, _)| verdict))
    }

    pub fn canaries(&self) -> impl Iterator<Item = &Route> {
        self.maps.keys().filter(|route| route.canary.is_some())
    }

    /// Makes the route's ConfigMap ask for `spec`, and waits for the controller's verdict.
    pub async fn put(
        &self,
        route: &Route,
        spec: &DriverSpec,
        wait: &WaitFlags,
    ) -> anyhow::Result<()> {
        let old = self.map(route);
        let map = config_map(route, old, spec)?;
        let options =
            PostParams { field_manager: Some(self.author().await), ..PostParams::default() };
        let (api, name) = (self.cluster.config_maps(), map.name_any());
        let stored = match old {
            Some(_) => api.replace(&name, &options, &map).await,
            None => api.create(&options, &map).await,
        };
        let stored =
            stored.map_err(plain).with_context(|| format!("cannot write ConfigMap {name}"))?;
        let changed = old.is_none_or(|old| fingerprint(old) != fingerprint(&stored));
        println!("ConfigMap {name} is {}", if changed { "written" } else { "unchanged" });
        let mut refusal = None;
        let awaited = self.wait(route, wait, |verdict| {
            let verdict = verdict.filter(|verdict| is_about(verdict, &stored))?;
            refusal.clone_from(&verdict.refusal);
            // An old refusal may be lifted at the controller's next try.
            (changed || refusal.is_none()).then_some(verdict)
        });
        match (awaited.await, refusal) {
            (_, Some(cause)) => bail!("the controller refuses it: {cause}. {}", way_back(route)),
            (awaited, None) => awaited?.iter().try_for_each(|verdict| report(route, verdict)),
        }
    }

    /// Deletes the route's ConfigMap. False if the controller was not waited for.
    pub async fn remove(&self, route: &Route, wait: &WaitFlags) -> anyhow::Result<bool> {
        let maps = self.maps.get(route).map_or(&[][..], Vec::as_slice);
        ensure!(maps.len() < 2, "{route} has several ConfigMaps, and the next would take over");
        if let Some(map) = maps.first() {
            let unchanged =
                Preconditions { uid: map.uid(), resource_version: map.resource_version() };
            let options = DeleteParams::default().preconditions(unchanged);
            self.cluster.config_maps().delete(&map.name_any(), &options).await.map_err(plain)?;
            println!("ConfigMap {} is deleted", map.name_any());
        }
        Ok(self.wait(route, wait, |verdict| verdict.is_none().then_some(())).await?.is_some())
    }

    /// The field manager's name, which a revision records.
    async fn author(&self) -> String {
        let reviews = kube::Api::all(self.cluster.client.clone());
        let review = reviews.create(&PostParams::default(), &SelfSubjectReview::default()).await;
        let user = review.ok().and_then(|review| review.status?.user_info?.username);
        let plain =
            |user: String| String::from_iter(user.chars().filter(char::is_ascii_graphic).take(100));
        user.map_or("rootstock".into(), |user| format!("rootstock/{}", plain(user)))
    }

    /// Until `outcome` gives something; None with `--no-wait`.
    pub async fn wait<T>(
        &self,
        route: &Route,
        flags: &WaitFlags,
        mut outcome: impl FnMut(Option<Verdict>) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        if flags.no_wait {
            return Ok(None);
        }
        let started = Instant::now();
        loop {
            if let Some(found) = outcome(self.verdict(route).await?) {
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
    Route { provider, layer, canary }: &Route,
    old: Option<&ConfigMap>,
    spec: &DriverSpec,
) -> anyhow::Result<ConfigMap> {
    let mut map = old.cloned().unwrap_or_default();
    map.metadata.name.get_or_insert_with(|| {
        canary.clone().unwrap_or_else(|| format!("{layer}-{}", provider.replace('_', "-")))
    });
    map.labels_mut().entry(layer.label().into()).or_insert_with(|| provider.to_owned());
    spec.write(&mut map)?;
    ensure!(data_size(&map) <= MAX_OBJECT_BYTES, TOO_LARGE);
    Ok(map)
}

pub const TOO_LARGE: &str = "even gzipped, the component is over the 1 MiB that a ConfigMap holds. \
    Publish it with `rootstock driver push FILE REF`, then run `rootstock driver install REF`";

fn way_back(Route { provider, layer, canary }: &Route) -> String {
    let flag = if *layer == Layer::Overlay && canary.is_none() { " --overlay" } else { "" };
    format!(
        "To undo the change, run: rootstock driver rollback {}{flag}",
        canary.as_ref().unwrap_or(provider)
    )
}

fn report(route: &Route, verdict: &Verdict) -> anyhow::Result<()> {
    for note in &verdict.notes {
        eprintln!("warning: {note}");
    }
    if let Some(serving) = &verdict.serving {
        let classes: String = verdict.classes.iter().map(|class| format!(" {class}")).collect();
        let what = Route { canary: None, ..route.clone() };
        println!("{what} {} serves{classes} ({})", serving.version, serving.digest);
    }
    ensure!(
        !verdict.reaches_nothing,
        "the controller has cut every grant, so it reaches no cloud. {}",
        way_back(route)
    );
    Ok(())
}
