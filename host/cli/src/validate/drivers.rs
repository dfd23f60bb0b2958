//! What serves each class: from `--driver`, from a ConfigMap among the files, or built in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use rootstock_drivers::install::{DriverSpec, MAX_OBJECT_BYTES, check_fit, data_size, route_of};
use rootstock_drivers::{Layer, Route};
use rootstock_lifecycle::driver::Class;
use rootstock_sandbox::{Driver, Sandbox};

use super::objects::{Object, pruned};
use super::report::Report;
use crate::components::{built_in, load_file};

pub struct Drivers {
    sandbox: Sandbox,
    /// `None` for one in a registry.
    chosen: BTreeMap<Route, Option<Driver>>,
    /// By provider, layer and class.
    canaries: BTreeMap<(String, Layer, String), Route>,
    with_config_map: BTreeSet<Route>,
}

pub enum Choice {
    Driver(Driver),
    InRegistry,
    None,
}

impl Drivers {
    pub async fn load(files: &[PathBuf]) -> Result<Self> {
        let (sandbox, mut chosen) = (Sandbox::new()?, BTreeMap::new());
        for file in files {
            let (driver, _) = load_file(&sandbox, file).await.context("--driver")?;
            let layer = if driver.is_overlay() { Layer::Overlay } else { Layer::Driver };
            chosen.insert(Route::general(&driver.description().provider, layer), Some(driver));
        }
        Ok(Self { sandbox, chosen, canaries: BTreeMap::new(), with_config_map: BTreeSet::new() })
    }

    /// Returns whether `object` is a driver's or an overlay's ConfigMap.
    pub async fn check(&mut self, object: &Object, report: &mut Report) -> bool {
        let Object { origin, value } = object;
        if object.kind() != "ConfigMap" {
            return false;
        }
        let is_labelled = |layer: &Layer| value["metadata"]["labels"][layer.label()].is_string();
        let Some(layer) = Layer::ALL.into_iter().find(is_labelled) else {
            let keys =
                ["data", "binaryData"].into_iter().filter_map(|it| value[it].as_object()).flatten();
            if keys.map(|(key, _)| key).any(|key| key == "driver.yaml" || key.contains(".wasm")) {
                let message = format!("without {} it installs no driver", Layer::Driver.label());
                report.warning(origin, "metadata.labels", message);
            }
            return false;
        };
        if let Err(error) = self.install(object, layer, report).await {
            report.error(origin, "", format!("{error:#}"));
        }
        true
    }

    /// A built-in driver is compiled only if a class needs it.
    pub async fn of(&mut self, class: &Class) -> Result<Choice> {
        let [driver, overlay] = Layer::ALL.map(|layer| {
            let canary = self.canaries.get(&(class.provider.clone(), layer, class.name.clone()));
            canary.cloned().unwrap_or_else(|| Route::general(&class.provider, layer))
        });
        if let Some(component) =
            built_in(&class.provider).filter(|_| !self.chosen.contains_key(&driver))
        {
            self.chosen.insert(driver.clone(), Some(self.sandbox.load(component).await?));
        }
        Ok(match (self.chosen.get(&driver), self.chosen.get(&overlay)) {
            (None, _) => Choice::None,
            (Some(None), _) | (_, Some(None)) => Choice::InRegistry,
            (Some(Some(driver)), None) => Choice::Driver(driver.clone()),
            (Some(Some(driver)), Some(Some(overlay))) => Choice::Driver(driver.under(overlay)?),
        })
    }

    async fn install(&mut self, object: &Object, layer: Layer, report: &mut Report) -> Result<()> {
        let map: ConfigMap = serde_json::from_value(pruned(&object.value))?;
        let route = route_of(layer, &map)
            .with_context(|| format!("{} names no provider", layer.label()))?;
        let provider = &route.provider;
        if !self.with_config_map.insert(route.clone()) {
            let message =
                format!("another ConfigMap is for {route} too, and only the oldest counts");
            report.warning(&object.origin, "", message);
        }
        ensure!(data_size(&map) <= MAX_OBJECT_BYTES, "a ConfigMap holds 1 MiB at most");
        let spec = DriverSpec::read(&map)?;
        for class in spec.settings.classes.iter().flatten() {
            let first = self
                .canaries
                .entry((provider.clone(), layer, class.clone()))
                .or_insert(route.clone());
            ensure!(*first == route, "MachineClass {class} has a canary already: {first}");
        }
        if let Some(component) = spec.component {
            let driver = self.sandbox.load(component).await?;
            check_fit(&driver, &route)?;
            self.chosen.entry(route).or_insert(Some(driver));
        } else if let Some(image) = spec.settings.image {
            report.skip(format!("the {layer} {image}, which is in a registry"));
            self.chosen.entry(route).or_insert(None);
        } else {
            ensure!(layer == Layer::Driver, "it holds no component and names no image");
            let is_known = built_in(provider).is_some() || self.chosen.contains_key(&route);
            ensure!(
                is_known,
                "there is no component or image, and no built-in driver for {provider}"
            );
        }
        Ok(())
    }
}
