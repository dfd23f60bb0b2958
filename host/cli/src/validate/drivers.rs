//! The driver of each provider: from `--driver`, from a ConfigMap among the files, or built in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use rootstock_drivers::install::{DriverSpec, LABEL, MAX_OBJECT_BYTES, check_provider, data_size};
use rootstock_sandbox::{Driver, Sandbox};

use super::objects::{Object, pruned};
use super::report::Report;
use crate::components::{built_in, load_file};

pub struct Drivers {
    sandbox: Sandbox,
    /// By provider, in lower case. `None` for one in a registry.
    chosen: BTreeMap<String, Option<Driver>>,
    with_config_map: BTreeSet<String>,
}

pub enum Choice<'a> {
    Driver(&'a Driver),
    InRegistry,
    None,
}

impl Drivers {
    pub async fn load(files: &[PathBuf]) -> Result<Self> {
        let (sandbox, mut chosen) = (Sandbox::new()?, BTreeMap::new());
        for file in files {
            let (driver, _) = load_file(&sandbox, file).await.context("--driver")?;
            chosen.insert(driver.description().provider.to_lowercase(), Some(driver));
        }
        Ok(Self { sandbox, chosen, with_config_map: BTreeSet::new() })
    }

    /// Returns whether `object` is a driver's ConfigMap.
    pub async fn check(&mut self, object: &Object, report: &mut Report) -> bool {
        let Object { origin, value } = object;
        if object.kind() != "ConfigMap" {
            return false;
        }
        let Some(provider) = value["metadata"]["labels"][LABEL].as_str().map(str::to_lowercase)
        else {
            let keys =
                ["data", "binaryData"].into_iter().filter_map(|it| value[it].as_object()).flatten();
            if keys.map(|(key, _)| key).any(|key| key == "driver.yaml" || key.contains(".wasm")) {
                report.warning(
                    origin,
                    "metadata.labels",
                    format!("without {LABEL} it installs no driver"),
                );
            }
            return false;
        };
        if !self.with_config_map.insert(provider.clone()) {
            report.warning(
                origin,
                "",
                format!("another ConfigMap is for {provider} too, and only the oldest counts"),
            );
        }
        if let Err(error) = self.install(object, provider, report).await {
            report.error(origin, "", format!("{error:#}"));
        }
        true
    }

    /// A built-in driver is compiled only if a class needs it.
    pub async fn of(&mut self, provider: &str) -> Result<Choice<'_>> {
        if let Some(component) = built_in(provider).filter(|_| !self.chosen.contains_key(provider))
        {
            self.chosen.insert(provider.to_owned(), Some(self.sandbox.load(component).await?));
        }
        Ok(self
            .chosen
            .get(provider)
            .map_or(Choice::None, |it| it.as_ref().map_or(Choice::InRegistry, Choice::Driver)))
    }

    async fn install(
        &mut self,
        object: &Object,
        provider: String,
        report: &mut Report,
    ) -> Result<()> {
        let map: ConfigMap = serde_json::from_value(pruned(&object.value))?;
        ensure!(data_size(&map) <= MAX_OBJECT_BYTES, "a ConfigMap holds 1 MiB at most");
        let spec = DriverSpec::read(&map)?;
        if let Some(component) = spec.component {
            let driver = self.sandbox.load(component).await?;
            check_provider(&driver, &provider)?;
            self.chosen.entry(provider).or_insert(Some(driver));
        } else if let Some(image) = spec.settings.image {
            report.skip(format!("the driver {image}, which is in a registry"));
            self.chosen.entry(provider).or_insert(None);
        } else {
            let is_known = built_in(&provider).is_some() || self.chosen.contains_key(&provider);
            ensure!(
                is_known,
                "there is no component or image, and no built-in driver for {provider}"
            );
        }
        Ok(())
    }
}
