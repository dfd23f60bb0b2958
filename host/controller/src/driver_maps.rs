//! Tells the drivers of their ConfigMaps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::ResourceExt;
use rootstock_drivers::install::last_writer;
use rootstock_drivers::{Drivers, Layer};
use rootstock_lifecycle::ApiError;
use serde_json::json;
use serde_json::value::RawValue;

use crate::client::{ApiClient, Change, Collection, unreadable};
use crate::watcher::{Observer, Watcher};

const FORBIDDEN: u16 = 403;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

struct DriverMaps {
    api: ApiClient,
    namespace: String,
    layer: Layer,
    drivers: Arc<Drivers>,
    /// None until they have been listed.
    maps: Option<BTreeMap<String, Arc<ConfigMap>>>,
    /// After a request that is forbidden, as it may well be for good.
    pause: Option<Duration>,
}

/// Never ends. It has no watch metrics, as a forbidden watch is no cause for an alert here.
pub(crate) async fn watch(
    api: ApiClient,
    namespace: String,
    layer: Layer,
    timeout: Duration,
    to: Arc<Drivers>,
) {
    let collection = Collection::new("v1", "configmaps", &namespace).with_label(layer.label());
    let observer =
        DriverMaps { api: api.clone(), namespace, layer, drivers: to, maps: None, pause: None };
    let mut watcher = Watcher { api, collection, timeout, metrics: Default::default(), observer };
    loop {
        watcher.run(|_| {}).await;
    }
}

impl DriverMaps {
    /// Its deletion takes the ConfigMaps before the VMs, which still need their drivers. The host may
    /// not read namespaces, so it asks whether a Secret could be made there.
    async fn is_namespace_ending(&self) -> bool {
        let secret = json!({"metadata": {"generateName": "rootstock-"}});
        let request = Collection::new("v1", "secrets", &self.namespace).create(&secret).dry_run();
        self.api.call(request).await.is_err_and(|error| error.is_namespace_ending())
    }

    fn report(&self) {
        self.drivers
            .observe(self.layer, self.maps.as_ref().map(|maps| maps.values().cloned().collect()));
    }
}

impl Observer for DriverMaps {
    type Object = Arc<ConfigMap>;

    /// Were one left out, the built-in driver would serve in its place.
    fn decode(&mut self, json: &RawValue) -> Result<Option<Self::Object>, ApiError> {
        decode(json).map(Some)
    }

    async fn listed(&mut self, maps: Vec<Self::Object>, _version: u64) {
        let maps: BTreeMap<_, _> = maps.into_iter().map(|map| (map.name_any(), map)).collect();
        let has_lost_one = self.maps.iter().flatten().any(|(name, _)| !maps.contains_key(name));
        if !(has_lost_one && self.is_namespace_ending().await) {
            self.maps = Some(maps);
            self.report();
        }
    }

    async fn changed(&mut self, change: &Change<'_>) -> Result<String, ApiError> {
        if change.verb == "DELETED" && self.is_namespace_ending().await {
            return Ok(change.version());
        }
        let (map, maps) = (decode(change.object)?, self.maps.get_or_insert_default());
        match change.verb {
            "DELETED" => maps.remove(&map.name_any()),
            _ => maps.insert(map.name_any(), map),
        };
        self.report();
        Ok(change.version())
    }

    async fn failed(&mut self, error: &ApiError, _was_current: bool) {
        if error.status != FORBIDDEN {
            return;
        }
        let pause = self.pause.get_or_insert_with(|| {
            let which = if self.maps.is_some() { "present" } else { "built-in" };
            if self.layer == Layer::Driver {
                tracing::warn!(
                    "listing ConfigMaps is forbidden, so the {which} drivers serve and cannot be swapped"
                );
            }
            Duration::from_millis(500)
        });
        *pause = (*pause * 2).min(LONGEST_PAUSE);
        let pause = tokio::time::sleep(*pause);
        self.report();
        pause.await;
    }
}

/// Without the metadata that changes for reasons of no concern here.
fn decode(json: &RawValue) -> Result<Arc<ConfigMap>, ApiError> {
    let mut map: ConfigMap = serde_json::from_str(json.get()).map_err(unreadable)?;
    let writer = last_writer(&map)
        .map(|it| ManagedFieldsEntry { manager: it.manager.clone(), ..<_>::default() });
    let meta = &mut map.metadata;
    (meta.annotations, meta.managed_fields, meta.resource_version) =
        (None, writer.map(|it| vec![it]), None);
    Ok(Arc::new(map))
}
