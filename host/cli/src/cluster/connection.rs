//! The control cluster, which is found as kubectl finds it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Event, Namespace};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use rootstock_api::Meta;
use rootstock_controller::Reader;
use rootstock_drivers::install::plain;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The control cluster's kubeconfig [default: as kubectl]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the Machines [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
}

impl ClusterFlags {
    pub async fn connect(&self) -> Result<Cluster> {
        let config = self.config().await.context("cannot use the kubeconfig")?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        ensure!(is_name(&namespace), "{namespace:?} is not the name of a namespace");
        let reader = reader(config, &namespace).await.context("cannot use the kubeconfig")?;
        Ok(Cluster { client: reader.typed(), reader, namespace })
    }

    pub async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        // Inference would pass over a broken KUBECONFIG and take the pod's own cluster.
        let is_named = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        Ok(match &self.kubeconfig {
            Some(path) => config_in(path, &options).await?,
            None if is_named || self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        })
    }
}

pub async fn config_in(path: &Path, options: &KubeConfigOptions) -> Result<Config> {
    Ok(Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, options).await?)
}

pub(super) async fn reader(mut config: Config, namespace: &str) -> Result<Reader> {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    Reader::new(config, namespace.to_owned()).await
}

/// Whether Kubernetes could have an object of this name, which is then safe in a path.
pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(is_plain)
        && name.chars().all(|c| is_plain(c) || "-.".contains(c))
}

pub struct Cluster {
    pub reader: Reader,
    pub client: Client,
    pub namespace: String,
}

impl Cluster {
    /// Empty means all namespaces.
    pub fn within(&self, namespace: &str) -> Self {
        let (reader, client) = (self.reader.within(namespace), self.client.clone());
        Self { reader, client, namespace: namespace.to_owned() }
    }

    /// A list in a namespace that does not exist is merely empty. Whoever may not look passes.
    pub async fn require_namespace(&self) -> Result<()> {
        let found = Api::<Namespace>::all(self.client.clone()).get_opt(&self.namespace).await;
        ensure!(!matches!(found, Ok(None)), "namespace {} does not exist", self.namespace);
        Ok(())
    }

    pub async fn events_about(&self, object: &Meta) -> Result<Vec<Event>> {
        self.events(&format!("involvedObject.uid={}", object.uid)).await
    }

    pub async fn events(&self, fields: &str) -> Result<Vec<Event>> {
        let events: Api<Event> = Api::namespaced(self.client.clone(), &self.namespace);
        Ok(events.list(&ListParams::default().fields(fields)).await.map_err(plain)?.items)
    }
}
