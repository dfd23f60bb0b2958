//! What installing a driver reads from the control cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Context;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use rootstock_api::{GROUP, MachineClass, VERSION};
use rootstock_sandbox::types::Class;

use super::{Credentials, LABEL, by_provider};

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// Of the MachineClasses.
    pub namespace: String,
    pub driver_namespace: String,
}

impl Cluster {
    pub fn config_maps(&self) -> Api<ConfigMap> {
        Api::namespaced(self.client.clone(), &self.driver_namespace)
    }

    /// See [`by_provider`].
    pub async fn driver_maps(&self) -> kube::Result<BTreeMap<String, Vec<Arc<ConfigMap>>>> {
        let maps = self.config_maps().list(&ListParams::default().labels(LABEL)).await?;
        Ok(by_provider(maps.into_iter().map(Arc::new)))
    }

    pub async fn machine_classes(&self) -> kube::Result<Vec<MachineClass>> {
        let kind = GroupVersionKind::gvk(GROUP, VERSION, "MachineClass");
        let resource = ApiResource::from_gvk_with_plural(&kind, "machineclasses");
        let api =
            Api::<DynamicObject>::namespaced_with(self.client.clone(), &self.namespace, &resource);
        let decode = |object| rootstock_api::decode(&serde_json::to_vec(&object).ok()?).ok();
        match api.list(&ListParams::default()).await {
            Ok(list) => Ok(list.into_iter().filter_map(decode).collect()),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// As a driver would get them. One whose Secret is missing or elsewhere is left out.
    pub async fn classes(&self, provider: &str) -> kube::Result<Vec<Class>> {
        let mut secrets = HashMap::new();
        let mut classes = Vec::new();
        'classes: for class in self.machine_classes().await? {
            if !class.provider.eq_ignore_ascii_case(provider) {
                continue;
            }
            let mut merged = BTreeMap::new();
            for reference in class.secret_refs() {
                let (namespace, name) = (&reference.namespace, &reference.name);
                if !namespace.is_empty() && *namespace != self.namespace {
                    continue 'classes;
                }
                if !secrets.contains_key(name) {
                    secrets.insert(name.clone(), self.secret_data(&self.namespace, name).await?);
                }
                let Some(data) = &secrets[name] else { continue 'classes };
                merged.extend(data.clone());
            }
            classes.push(Class {
                name: class.metadata.name.clone(),
                provider_spec: class.provider_spec.to_string(),
                secret: merged.into_iter().collect(),
                extensions: Vec::new(),
            });
        }
        Ok(classes)
    }

    pub async fn pull_credentials(
        &self,
        name: &str,
        registry: &str,
    ) -> anyhow::Result<Credentials> {
        let read = async {
            let data = self.secret_data(&self.driver_namespace, name).await.map_err(plain)?;
            let data = data.context("it does not exist or may not be read")?;
            let config = data.get(".dockerconfigjson");
            let config = config.context("it is not of type kubernetes.io/dockerconfigjson")?;
            Credentials::from_docker_config(config, registry)?
                .with_context(|| format!("it has no user name and password for {registry}"))
        };
        read.await.with_context(|| format!("pullSecret {name}"))
    }

    async fn secret_data(
        &self,
        namespace: &str,
        name: &str,
    ) -> kube::Result<Option<BTreeMap<String, Vec<u8>>>> {
        let is_name = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
        };
        if !is_name(namespace) || !is_name(name) {
            return Ok(None);
        }
        match Api::<Secret>::namespaced(self.client.clone(), namespace).get(name).await {
            Ok(secret) => {
                Ok(Some(secret.data.into_iter().flatten().map(|(key, it)| (key, it.0)).collect()))
            }
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

pub fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}

/// kube's own text repeats the whole status in debug form.
pub fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
        error => {
            anyhow::anyhow!("cannot reach the API server: {}", anyhow::anyhow!(error).root_cause())
        }
    }
}
