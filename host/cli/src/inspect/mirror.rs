//! A local copy of the objects of one kind.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use rootstock_api::Resource;
use rootstock_lifecycle::Kind;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::cluster::{Cluster, Update};

const RETRY: Duration = Duration::from_secs(1);

pub struct Mirror<T> {
    kind: Kind,
    state: watch::Sender<State<T>>,
}

pub struct State<T> {
    pub objects: BTreeMap<String, T>,
    /// Why the copy may be out of date.
    pub trouble: Option<String>,
    version: String,
}

impl<T: Resource + DeserializeOwned> Mirror<T> {
    pub async fn fill(cluster: &Cluster, kind: Kind) -> Result<Self> {
        Ok(Self { kind, state: watch::Sender::new(Self::list(cluster, kind).await?) })
    }

    pub fn state(&self) -> watch::Ref<'_, State<T>> {
        self.state.borrow()
    }

    /// Keeps the copy current for ever, through any outage.
    pub async fn follow(&self, cluster: &Cluster) {
        loop {
            // Watches break now and then. That is worth telling only if the list fails too.
            let is_broken = self.state().trouble.is_some();
            if is_broken || self.watch(cluster).await.is_err() {
                match Self::list(cluster, self.kind).await {
                    Ok(state) => drop(self.state.send_replace(state)),
                    Err(error) => {
                        self.state.send_modify(|state| state.trouble = Some(format!("{error:#}")))
                    }
                }
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn list(cluster: &Cluster, kind: Kind) -> Result<State<T>> {
        let listing = cluster.list::<T>(kind).await?;
        let objects = listing.objects.into_iter().map(|object| (object.name().to_owned(), object));
        Ok(State { objects: objects.collect(), trouble: None, version: listing.version })
    }

    async fn watch(&self, cluster: &Cluster) -> Result<()> {
        let version = self.state().version.clone();
        let mut updates = pin!(cluster.watch::<T>(self.kind, &version).await?);
        while let Some(update) = updates.try_next().await? {
            self.state.send_modify(|state| match update {
                Update::Applied(object) => {
                    state.version.clone_from(&object.meta().resource_version);
                    state.objects.insert(object.name().to_owned(), object);
                }
                Update::Deleted(object) => {
                    state.version.clone_from(&object.meta().resource_version);
                    state.objects.remove(object.name());
                }
                Update::Bookmark(version) => state.version = version,
            });
        }
        Ok(())
    }
}
