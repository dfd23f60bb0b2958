//! What installing a driver reads from the control cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use k8s_openapi::api::core::v1::{self, ConfigMap};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use rootstock_api::{GROUP, Machine, MachineClass, Resource, Secret, SecretBytes, VERSION};
use rootstock_lifecycle::driver::{Class, merge_secrets};
use serde::de::DeserializeOwned;

use super::settings::is_object_name;
use super::{Credentials, by_route, repository_of};
use crate::route::{Layer, Route};

#[derive(Clone)]
pub struct ControlCluster {
    pub client: Client,
    /// Of the MachineClasses.
    pub namespace: String,
    pub driver_namespace: String,
}

impl ControlCluster {
    pub fn config_maps(&self) -> Api<ConfigMap> {
        Api::namespaced(self.client.clone(), &self.driver_namespace)
    }

    /// See [`by_route`].
    pub async fn driver_maps(&self) -> kube::Result<BTreeMap<Route, Vec<Arc<ConfigMap>>>> {
        let mut routes = BTreeMap::new();
        for layer in Layer::ALL {
            let maps =
                self.config_maps().list(&ListParams::default().labels(layer.label())).await?;
            routes.extend(by_route(layer, maps.into_iter().map(Arc::new).collect()));
        }
        Ok(routes)
    }

    pub async fn machine_classes(&self) -> kube::Result<Vec<MachineClass>> {
        self.list("MachineClass", "machineclasses").await
    }

    pub async fn machines(&self) -> kube::Result<Vec<Machine>> {
        self.list("Machine", "machines").await
    }

    /// In small pages, as an untyped object takes many times the memory of a typed one.
    async fn list<T: Resource + DeserializeOwned>(
        &self,
        kind: &str,
        plural: &str,
    ) -> kube::Result<Vec<T>> {
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, kind), plural);
        let api =
            Api::<DynamicObject>::namespaced_with(self.client.clone(), &self.namespace, &resource);
        let decode = |object| rootstock_api::decode(&serde_json::to_vec(&object).ok()?).ok();
        let (mut all, mut page) = (Vec::new(), ListParams::default().limit(100));
        loop {
            let list = match api.list(&page).await {
                Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
                list => list?,
            };
            page.continue_token = list.metadata.continue_.clone().filter(|token| !token.is_empty());
            all.extend::<Vec<T>>(list.into_iter().filter_map(decode).collect());
            if page.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// As a driver gets them. One with a Secret that may not be read is left out.
    pub async fn classes(&self, provider: &str) -> kube::Result<Vec<Class>> {
        let (mut secrets, mut classes) = (BTreeMap::new(), Vec::new());
        let all = self.machine_classes().await?;
        'classes: for class in all.iter().filter(|class| class.provider.to_lowercase() == provider)
        {
            for name in class.secret_refs().map(|reference| &*reference.name) {
                if !secrets.contains_key(name) {
                    match self.secret(&self.namespace, name).await {
                        Err(error) if is_forbidden(&error) => continue 'classes,
                        found => secrets.insert(name, found?),
                    };
                }
            }
            classes.push(merge_secrets(class, |name| secrets.get(name)?.as_ref()).0);
        }
        Ok(classes)
    }

    pub async fn pull_credentials(&self, name: &str, image: &str) -> anyhow::Result<Credentials> {
        let repository = repository_of(image)?;
        let read = async {
            let secret = self.secret(&self.driver_namespace, name).await.map_err(plain)?;
            let config = secret.context("it does not exist")?.data.remove(".dockerconfigjson");
            let config = config.context("it is not of type kubernetes.io/dockerconfigjson")?;
            Credentials::from_docker_config(&config.0, &repository)?
                .with_context(|| format!("it has no user name and password for {repository}"))
        };
        read.await.with_context(|| format!("pullSecret {name}"))
    }

    async fn secret(&self, namespace: &str, name: &str) -> kube::Result<Option<Secret>> {
        if !is_object_name(name) {
            return Ok(None);
        }
        let secrets = Api::<v1::Secret>::namespaced(self.client.clone(), namespace);
        Ok(secrets.get_opt(name).await?.map(|secret| Secret {
            data: secret.data.into_iter().flatten().map(|(k, v)| (k, SecretBytes(v.0))).collect(),
            ..Secret::default()
        }))
    }
}

pub fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}

/// kube's own text repeats the whole status in debug form.
pub fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
        error => anyhow::anyhow!("{}", anyhow::anyhow!(error).root_cause()),
    }
}
