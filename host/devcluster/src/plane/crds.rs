//! Installs the machine CRDs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::api::{Api, Method, name};

/// Which CustomResourceDefinitions a control plane starts with.
#[derive(Clone, Debug, Default)]
pub enum Crds {
    /// Those that `rootstock crds` prints.
    #[default]
    Own,
    /// One from each `.yaml` file.
    Folder(PathBuf),
    None,
}

impl Crds {
    pub(super) async fn install(&self, api: &Api) -> Result<()> {
        let definitions = match self {
            Self::Own => rootstock_api::crds(),
            Self::Folder(folder) => read_folder(folder)
                .with_context(|| format!("cannot read the CRDs in {}", folder.display()))?,
            Self::None => Vec::new(),
        };
        for definition in &definitions {
            api.create(definition).await?;
        }
        for definition in &definitions {
            tokio::time::timeout(super::PATIENCE, until_served(api, &definition["spec"]))
                .await
                .with_context(|| format!("{} is not being served", name(definition)))?;
        }
        Ok(())
    }
}

fn read_folder(folder: &Path) -> Result<Vec<Value>> {
    let mut definitions = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            definitions.push(serde_saphyr::from_str(&fs::read_to_string(&path)?)?);
        }
    }
    ensure!(!definitions.is_empty(), "there is no .yaml file");
    Ok(definitions)
}

async fn until_served(api: &Api, spec: &Value) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let discovery =
        format!("/apis/{}/{}", text(&spec["group"]), text(&spec["versions"][0]["name"]));
    let plural = text(&spec["names"]["plural"]);
    loop {
        let listed = api.send(Method::GET, &discovery, None).await.unwrap_or_default();
        let mut resources = listed["resources"].as_array().into_iter().flatten();
        if resources.any(|resource| resource["name"] == plural)
            && api.send(Method::GET, &format!("{discovery}/{plural}"), None).await.is_ok()
        {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
