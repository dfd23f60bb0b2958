//! One namespace of the control cluster, as the command line reads it.

use anyhow::{Error, Result};
use http::Method;
use rootstock_api::{Resource, decode};
use rootstock_lifecycle::{ApiError, Kind, Object, Observation};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use crate::client::{ApiClient, Collection};
use crate::kind_observer::KindObserver;
use crate::lease::{FLEET_LEASE, Holder, MACHINE_LEASE, leases_in};
use crate::metrics::{RequestMetrics, WatchMetrics};
use crate::options::WATCH_TIMEOUT;
use crate::watcher::Watcher;

/// Uses the controller's own client and watcher, with their deadlines and size limits.
pub struct Reader {
    api: ApiClient,
    namespace: String,
}

impl Reader {
    /// Checks the configuration, and sends nothing.
    pub async fn new(config: kube::Config, namespace: String) -> Result<Self> {
        Ok(Self { api: ApiClient::new(config, RequestMetrics::default()).await?, namespace })
    }

    /// Empty means all namespaces.
    pub fn within(&self, namespace: &str) -> Self {
        Self { api: self.api.clone(), namespace: namespace.to_owned() }
    }

    /// With the name of each lease.
    pub async fn lease_holders(&self) -> Result<Vec<(&'static str, Holder)>> {
        let mut holders = Vec::new();
        for name in [FLEET_LEASE, MACHINE_LEASE] {
            let request =
                leases_in(&self.namespace).member(Method::GET, name).map_err(Error::msg)?;
            let lease = match self.api.call(request).await {
                Err(error) if error.is_not_found() => serde_json::Value::Null,
                reply => serde_json::from_slice(&reply.map_err(Error::msg)?)?,
            };
            holders.push((name, Holder::of(&lease, jiff::Timestamp::now())));
        }
        Ok(holders)
    }

    /// For the resources that have no [`Kind`].
    pub fn typed(&self) -> kube::Client {
        self.api.typed()
    }

    pub async fn get<T: Resource + DeserializeOwned>(
        &self,
        kind: Kind,
        name: &str,
    ) -> Result<Option<T>> {
        let reply = async { self.api.call(self.collection(kind).member(Method::GET, name)?).await };
        match reply.await {
            Err(error) if error.is_not_found() => Ok(None),
            reply => Ok(Some(decode(&reply.map_err(Error::msg)?)?)),
        }
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<Object>> {
        self.api.list_all(kind, &self.collection(kind)).await.map_err(Error::msg)
    }

    /// Sends a list and then each change, through any outage. Never ends.
    pub async fn watch(
        &self,
        kind: Kind,
        observations: mpsc::Sender<Observation>,
        on_outage: impl Fn(&ApiError),
    ) {
        let (api, collection) = (self.api.clone(), self.collection(kind));
        let (timeout, metrics) = (WATCH_TIMEOUT, WatchMetrics::default());
        let observer = KindObserver::new(kind, observations);
        let mut watcher = Watcher { api, collection, timeout, metrics, observer };
        loop {
            watcher.run(&on_outage).await;
        }
    }

    fn collection(&self, kind: Kind) -> Collection {
        Collection::of(kind, if kind == Kind::Node { "" } else { &self.namespace })
    }
}
