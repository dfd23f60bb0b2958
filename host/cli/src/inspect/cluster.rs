//! Reading the control cluster, which is found as kubectl finds it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Event;
use kube::api::{GetParams, ListParams, WatchEvent, WatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Api, Client, Config};
use rootstock_api::{Meta, Resource, decode};
use rootstock_controller::drivers::install::plain;
use rootstock_lifecycle::Kind;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

const PAGE: u32 = 500;
/// A watch ends before the read timeout would take its silence for a fault.
const WATCH_SECONDS: u32 = 50;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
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
        let mut config = self.config().await.context("cannot use the kubeconfig")?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        ensure!(is_name(&namespace), "{namespace:?} is not the name of a namespace");
        Ok(Cluster { client: config.try_into().context("cannot use the kubeconfig")?, namespace })
    }

    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        // Inference would pass over a broken KUBECONFIG and take the pod's own cluster.
        let is_named = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        Ok(match &self.kubeconfig {
            Some(path) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            None if is_named || self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        })
    }
}

/// Whether Kubernetes could have an object of this name, which is then safe in a path.
pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(is_plain)
        && name.chars().all(|c| is_plain(c) || "-.".contains(c))
}

pub struct Cluster {
    pub client: Client,
    pub namespace: String,
}

pub struct Listing<T> {
    pub objects: Vec<T>,
    pub version: String,
}

pub enum Update<T> {
    Applied(T),
    Deleted(T),
    /// Nothing has changed up to this version.
    Bookmark(String),
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: kube::core::ListMeta,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

impl Cluster {
    pub async fn get<T: Resource + DeserializeOwned>(
        &self,
        kind: Kind,
        name: &str,
    ) -> Result<Option<T>> {
        if !is_name(name) {
            return Ok(None);
        }
        match self
            .client
            .request_text(self.collection(kind).get(name, &GetParams::default())?)
            .await
        {
            Ok(json) => Ok(Some(decode(json.as_bytes())?)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(error) => Err(plain(error)),
        }
    }

    pub async fn list<T: Resource + DeserializeOwned>(&self, kind: Kind) -> Result<Listing<T>> {
        let (mut objects, mut parameters) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let json =
                match self.client.request_text(self.collection(kind).list(&parameters)?).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => anyhow::bail!(
                        "this cluster has no {} resource. Is it the control cluster? \
                     `rootstock crds` prints the definitions",
                        kind.name()
                    ),
                    reply => reply.map_err(plain)?,
                };
            let page: Page =
                serde_json::from_str(&json).context("the server's answer is no list")?;
            for item in page.items {
                objects.push(decode(item.get().as_bytes())?);
            }
            parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                return Ok(Listing {
                    objects,
                    version: page.metadata.resource_version.unwrap_or_default(),
                });
            }
        }
    }

    pub async fn watch<T: Resource + DeserializeOwned>(
        &self,
        kind: Kind,
        version: &str,
    ) -> Result<impl Stream<Item = Result<Update<T>>> + use<T>> {
        let request =
            self.collection(kind).watch(&WatchParams::default().timeout(WATCH_SECONDS), version)?;
        let events = self.client.request_events::<Value>(request).await.map_err(plain)?;
        let decoded = |object: Value| decode(object.to_string().as_bytes());
        Ok(events.map(move |event| match event.map_err(plain)? {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                Ok(Update::Applied(decoded(object)?))
            }
            WatchEvent::Deleted(object) => Ok(Update::Deleted(decoded(object)?)),
            WatchEvent::Bookmark(mark) => Ok(Update::Bookmark(mark.metadata.resource_version)),
            WatchEvent::Error(status) => Err(plain(kube::Error::Api(status))),
        }))
    }

    pub async fn events_about(&self, object: &Meta) -> Result<Vec<Event>> {
        let events: Api<Event> = Api::namespaced(self.client.clone(), &self.namespace);
        let about = ListParams::default().fields(&format!("involvedObject.uid={}", object.uid));
        Ok(events.list(&about).await.map_err(plain)?.items)
    }

    fn collection(&self, kind: Kind) -> Request {
        Request::new(format!(
            "/apis/{}/namespaces/{}/{}",
            kind.api_version(),
            self.namespace,
            kind.plural()
        ))
    }
}
