//! Lists and watches the driver ConfigMaps.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, timeout};

use super::Backoff;
use crate::drivers::install::{LABEL, is_forbidden, plain};

const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// The server ends each watch after this long; one that lasts much longer has gone silent.
const WATCH_SECONDS: u32 = 60;
const SILENT_AFTER: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);

type Maps = BTreeMap<String, Arc<ConfigMap>>;

/// Reports all ConfigMaps after every change, or None once if the first list is forbidden.
pub async fn follow(api: Api<ConfigMap>, mut report: impl FnMut(Option<Vec<Arc<ConfigMap>>>)) {
    let fresh = || Backoff::up_to(Duration::from_secs(5));
    let (mut failing, mut forbidden) = (fresh(), Backoff::up_to(Duration::from_secs(60)));
    let (mut reported, mut warned) = (false, false);
    loop {
        match timeout(LIST_TIMEOUT, api.list(&ListParams::default().labels(LABEL))).await {
            Ok(Ok(list)) => {
                (reported, warned) = (true, false);
                let started = Instant::now();
                let version = list.metadata.resource_version.unwrap_or_default();
                let maps = list.items.into_iter().map(entry).collect();
                let Err(error) = watch(&api, maps, version, &mut report).await;
                tracing::debug!("the watch of driver ConfigMaps ended: {error:#}");
                if started.elapsed() > LIST_TIMEOUT {
                    failing = fresh();
                }
            }
            Ok(Err(error)) if is_forbidden(&error) => {
                if !std::mem::replace(&mut warned, true) {
                    let serving = if reported { "present" } else { "built-in" };
                    tracing::warn!(
                        "listing ConfigMaps is forbidden, so the {serving} drivers serve and \
                         cannot be swapped"
                    );
                }
                if !std::mem::replace(&mut reported, true) {
                    report(None);
                }
                forbidden.wait().await;
                continue;
            }
            Ok(Err(error)) => tracing::warn!("cannot list driver ConfigMaps: {}", plain(error)),
            Err(_) => tracing::warn!("cannot list driver ConfigMaps: the API server is silent"),
        }
        failing.wait().await;
    }
}

async fn watch(
    api: &Api<ConfigMap>,
    mut maps: Maps,
    mut version: String,
    report: &mut impl FnMut(Option<Vec<Arc<ConfigMap>>>),
) -> anyhow::Result<std::convert::Infallible> {
    report(Some(maps.values().cloned().collect()));
    let params = WatchParams::default().labels(LABEL).timeout(WATCH_SECONDS);
    loop {
        let opened = Instant::now();
        let one_watch = async {
            let mut events = pin!(api.watch(&params, &version).await.map_err(plain)?);
            while let Some(event) = events.try_next().await.map_err(plain)? {
                version = apply(&mut maps, event)?;
                report(Some(maps.values().cloned().collect()));
            }
            anyhow::Ok(())
        };
        timeout(SILENT_AFTER, one_watch).await.context("it went silent")??;
        anyhow::ensure!(opened.elapsed() > Duration::from_secs(1), "it was closed at once");
    }
}

/// Gives the resource version to go on from.
fn apply(maps: &mut Maps, event: WatchEvent<ConfigMap>) -> anyhow::Result<String> {
    match event {
        WatchEvent::Added(map) | WatchEvent::Modified(map) => {
            let version = map.resource_version();
            maps.extend([entry(map)]);
            version.context("an object has no resource version")
        }
        WatchEvent::Deleted(map) => {
            maps.remove(&map.name_any());
            map.resource_version().context("an object has no resource version")
        }
        WatchEvent::Bookmark(bookmark) => Ok(bookmark.metadata.resource_version),
        WatchEvent::Error(status) => bail!("{}", status.message),
    }
}

/// Without the metadata that changes for reasons of no concern here.
fn entry(mut map: ConfigMap) -> (String, Arc<ConfigMap>) {
    let meta = &mut map.metadata;
    (meta.annotations, meta.managed_fields, meta.resource_version) = (None, None, None);
    (map.name_any(), Arc::new(map))
}
