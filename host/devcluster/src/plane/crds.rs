//! Installs the machine CRDs.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::api::{Api, Method, name};

/// Which CustomResourceDefinitions a control plane starts with.
#[derive(Clone, Debug, Default)]
pub enum Crds {
    /// Those that `rootstock crds` prints.
    #[default]
    Own,
    Given(Vec<Value>),
    None,
}

impl Crds {
    pub(super) async fn install(&self, api: &Api, patience: Duration) -> Result<()> {
        let definitions = match self {
            Self::Own => rootstock_api::crds(),
            Self::Given(definitions) => definitions.clone(),
            Self::None => Vec::new(),
        };
        for definition in &definitions {
            api.create(definition).await?;
        }
        for definition in &definitions {
            tokio::time::timeout(patience, until_served(api, &definition["spec"]))
                .await
                .with_context(|| format!("{} is not being served", name(definition)))?;
        }
        Ok(())
    }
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
