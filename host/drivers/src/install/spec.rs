//! A driver ConfigMap: reading one, writing one, and choosing among several.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use kube::ResourceExt;
use sha2::{Digest, Sha256};

use super::DriverSettings;
use crate::route::{Layer, Route};

pub const PACKED_KEY: &str = "driver.wasm.gz";
/// What Kubernetes allows for the data of a ConfigMap or Secret.
pub const MAX_OBJECT_BYTES: usize = 1 << 20;
const SETTINGS_KEY: &str = "driver.yaml";
const SIGNATURE_KEY: &str = "driver.sig";

/// What a ConfigMap asks for. With neither a component nor an image, that is the built-in driver.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriverSpec {
    pub settings: DriverSettings,
    /// Raw or gzipped.
    pub component: Option<Bytes>,
    pub signature: Option<String>,
}

impl DriverSpec {
    /// An unknown key is refused: were it ignored, a slip would run the built-in driver unasked.
    pub fn read(map: &ConfigMap) -> anyhow::Result<Self> {
        let [driver, overlay] = Layer::ALL.map(Layer::label);
        let has = |label| map.labels().contains_key(label);
        ensure!(!(has(driver) && has(overlay)), "it has both labels, {driver} and {overlay}");
        let mut spec = Self::default();
        for (key, value) in entries(map) {
            if key == SETTINGS_KEY {
                spec.settings = settings(value)?;
            } else if key == SIGNATURE_KEY {
                spec.signature = Some(String::from_utf8_lossy(value).into_owned());
            } else if key.ends_with(".wasm") || key.ends_with(".wasm.gz") {
                ensure!(spec.component.is_none(), "it holds more than one component");
                spec.component = Some(Bytes::copy_from_slice(value));
            } else {
                bail!(
                    "unknown key {key:?}: the keys are {SETTINGS_KEY}, {SIGNATURE_KEY}, \
                     and one that ends in .wasm or .wasm.gz"
                );
            }
        }
        let both = spec.component.is_some() && spec.settings.image.is_some();
        ensure!(!both, "it holds a component and also names an image");
        Ok(spec)
    }

    /// Replaces the data of `map`. The component must be gzipped.
    pub fn write(&self, map: &mut ConfigMap) -> anyhow::Result<()> {
        let mut data = BTreeMap::new();
        if self.settings != DriverSettings::default() {
            data.insert(SETTINGS_KEY.to_owned(), serde_saphyr::to_string(&self.settings)?);
        }
        data.extend(self.signature.clone().map(|signature| (SIGNATURE_KEY.to_owned(), signature)));
        map.data = Some(data).filter(|data| !data.is_empty());
        map.binary_data = (self.component.as_ref())
            .map(|packed| BTreeMap::from([(PACKED_KEY.to_owned(), ByteString(packed.to_vec()))]));
        Ok(())
    }
}

/// The settings of `map` alone, whatever else is wrong with it.
pub fn settings_of(map: &ConfigMap) -> anyhow::Result<DriverSettings> {
    let found = entries(map).get(SETTINGS_KEY).copied();
    found.map_or_else(|| Ok(DriverSettings::default()), settings)
}

fn settings(yaml: &[u8]) -> anyhow::Result<DriverSettings> {
    let parse = || DriverSettings::parse(str::from_utf8(yaml)?);
    parse().context(SETTINGS_KEY)
}

/// kubectl files a key under `data` or `binaryData` by its content, so the two count alike.
fn entries(map: &ConfigMap) -> BTreeMap<&str, &[u8]> {
    let text = map.data.iter().flatten().map(|(key, value)| (key.as_str(), value.as_bytes()));
    let binary = map.binary_data.iter().flatten().map(|(key, value)| (key.as_str(), &*value.0));
    text.chain(binary).collect()
}

pub fn data_size(map: &ConfigMap) -> usize {
    entries(map).iter().map(|(key, value)| key.len() + value.len()).sum()
}

/// Changes with the name and data, and with nothing else.
pub fn fingerprint(map: &ConfigMap) -> String {
    let mut hash = Sha256::new_with_prefix(map.name_any());
    for (key, value) in entries(map) {
        hash.update(format!("\n{key} {}\n", value.len()));
        hash.update(value);
    }
    hex::encode(hash.finalize())
}

/// The first of each list counts: the oldest, then the first by name.
pub fn by_route(layer: Layer, maps: Vec<Arc<ConfigMap>>) -> BTreeMap<Route, Vec<Arc<ConfigMap>>> {
    let mut routes: BTreeMap<Route, Vec<_>> = BTreeMap::new();
    for map in maps {
        if let Some(route) = route_of(layer, &map) {
            routes.entry(route).or_default().push(map);
        }
    }
    routes.values_mut().for_each(|maps| maps.sort_by_key(|map| seniority(map)));
    routes
}

pub fn route_of(layer: Layer, map: &ConfigMap) -> Option<Route> {
    let provider = map.labels().get(layer.label()).filter(|provider| !provider.is_empty())?;
    // A canary with a typo must not come to stand for all classes, and be refused for all.
    let mentions_classes = |yaml: &&[u8]| String::from_utf8_lossy(yaml).contains("classes");
    let is_canary = settings_of(map).map_or_else(
        |_| entries(map).get(SETTINGS_KEY).is_some_and(mentions_classes),
        |settings| settings.classes.is_some(),
    );
    Some(Route { canary: is_canary.then(|| map.name_any()), ..Route::general(provider, layer) })
}

pub fn seniority(map: &ConfigMap) -> impl Ord + use<> {
    (map.creation_timestamp(), map.name_any())
}

/// The field manager that last changed its data, such as `kubectl-edit`.
pub fn last_writer(map: &ConfigMap) -> Option<&ManagedFieldsEntry> {
    let has_data = |entry: &&ManagedFieldsEntry| {
        let owns = |fields: &FieldsV1| {
            ["f:data", "f:binaryData"].iter().any(|it| fields.0.get(it).is_some())
        };
        entry.fields_v1.as_ref().is_none_or(owns)
    };
    map.managed_fields().iter().filter(has_data).max_by_key(|entry| &entry.time)
}

/// The gzipped component, unless that is too large for a ConfigMap or Secret.
pub fn pack(raw: &[u8]) -> Option<Bytes> {
    use std::io::Read;
    let encoder = flate2::read::GzEncoder::new(raw, flate2::Compression::default());
    let mut packed = Vec::new();
    encoder.take(MAX_OBJECT_BYTES as u64 + 1).read_to_end(&mut packed).ok()?;
    (packed.len() <= MAX_OBJECT_BYTES).then(|| packed.into())
}
