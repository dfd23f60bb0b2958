//! What the host stores about a route: kept revisions, a verdict and counts of calls, each in a Secret.
//!
//! Secrets, since every installation already lets the host write those.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::signature::ImageSignature;
use super::spec::{MAX_OBJECT_BYTES, PACKED_KEY};
use super::{DriverSettings, DriverSpec};
use crate::route::{Layer, Route};

pub const KEPT_REVISIONS: usize = 5;
const PROVIDER_LABEL: &str = "rootstock.dev/provider";
/// In its place for overlays and canaries, which a provider's selector must not match.
const ROUTE_LABEL: &str = "rootstock.dev/route";
/// The host's own namespace: several hosts may share one driver namespace.
const HOST_LABEL: &str = "rootstock.dev/host-namespace";
const NUMBER_LABEL: &str = "rootstock.dev/revision";
const REVISION_KEY: &str = "revision.json";
const STATUS_KEY: &str = "status.json";
const COUNTS_KEY: &str = "counts.json";

/// A driver with its grants. The default is the built-in driver without a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    pub config_map: Option<String>,
    pub fingerprint: String,
    pub settings: DriverSettings,
    pub signature: Option<String>,
    /// None for the built-in driver.
    pub component: Option<Component>,
    /// The ConfigMap's field manager.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Component {
    pub digest: String,
    pub version: String,
    /// Where it was pulled from, by digest.
    pub image: Option<String>,
    pub image_signature: Option<ImageSignature>,
}

impl Revision {
    /// Whether both have the same component ask the same cloud about the same classes.
    pub fn acts_like(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|Self { component, settings, .. }| {
            (
                component.as_ref().map(|it| &it.digest),
                &settings.allow_hosts,
                &settings.env,
                &settings.classes,
            )
        });
        one == other
    }

    pub fn source(&self) -> String {
        match (&self.component, &self.settings.image, &self.config_map) {
            (Some(_), Some(image), _) => image.clone(),
            (Some(_), None, Some(name)) => format!("configmap/{name}"),
            _ => "built-in".into(),
        }
    }
}

pub struct KeptRevision {
    pub number: u64,
    pub created: Option<Timestamp>,
    /// None if the Secret is damaged.
    pub revision: Option<Revision>,
    /// The gzipped component, if that fitted.
    pub packed: Option<Bytes>,
}

impl KeptRevision {
    /// What a ConfigMap would hold to ask for exactly this revision.
    pub fn spec(&self) -> Option<DriverSpec> {
        let revision = self.revision.clone()?;
        let image = revision.component.and_then(|component| component.image);
        Some(DriverSpec {
            component: self.packed.clone().filter(|_| image.is_none()),
            settings: DriverSettings { image, ..revision.settings },
            signature: revision.signature,
        })
    }
}

/// The host's verdict on the ConfigMap that counts for a route.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verdict {
    pub uid: String,
    pub fingerprint: String,
    pub refusal: Option<String>,
    pub serving: Option<Identity>,
    /// Settings of the serving driver that the host's flags cut.
    pub notes: Vec<String>,
    /// They cut every origin.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reaches_nothing: bool,
    /// A canary or overlay is refused, and calls go on as they did without it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stands_aside: bool,
    /// What a canary serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    /// The other ConfigMaps for this route.
    pub ignored: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Identity {
    pub version: String,
    pub digest: String,
    pub source: String,
    /// Who holds them: `host` or `driver`. Empty for an overlay, which never does.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub credentials: String,
}

/// Since a revision began to serve in the present leader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Counts {
    pub calls: u64,
    pub failures: u64,
}

/// One route's records.
pub struct Records {
    secrets: Api<Secret>,
    prefix: String,
    labels: BTreeMap<String, String>,
}

impl Records {
    pub fn new(cluster: &super::ControlCluster, route: &Route) -> Self {
        let (provider, layer) = (&route.provider, route.layer);
        let id = &rootstock_sandbox::digest(route.to_string().as_bytes())["sha256:".len()..][..16];
        let mut prefix = match route.canary {
            None => format!("rootstock-{layer}-{}", provider.replace(['_', '.'], "-")),
            Some(_) => format!("rootstock-canary-{id}"),
        };
        if cluster.driver_namespace != cluster.namespace {
            prefix = format!("{}.{prefix}", cluster.namespace);
        }
        let own = match (layer, &route.canary) {
            (Layer::Driver, None) => (PROVIDER_LABEL, provider.as_str()),
            _ => (ROUTE_LABEL, id),
        };
        let labels = [own, (HOST_LABEL, &cluster.namespace)];
        Self {
            secrets: Api::namespaced(cluster.client.clone(), &cluster.driver_namespace),
            labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            prefix,
        }
    }

    /// The providers that have kept revisions.
    pub async fn providers(cluster: &super::ControlCluster) -> kube::Result<BTreeSet<String>> {
        let secrets = Api::<Secret>::namespaced(cluster.client.clone(), &cluster.driver_namespace);
        let selector = format!("{HOST_LABEL}={},{NUMBER_LABEL}", cluster.namespace);
        let kept = secrets.list_metadata(&ListParams::default().labels(&selector)).await?;
        Ok(kept.iter().filter_map(|it| it.labels().get(PROVIDER_LABEL).cloned()).collect())
    }

    /// Oldest first.
    pub async fn revisions(&self) -> kube::Result<Vec<KeptRevision>> {
        let selector: String = self.labels.iter().map(|(k, v)| format!("{k}={v},")).collect();
        let selector = ListParams::default().labels(&(selector + NUMBER_LABEL));
        let kept = |mut secret: Secret| {
            Some(KeptRevision {
                number: secret.labels().get(NUMBER_LABEL)?.parse().ok()?,
                created: secret.creation_timestamp().map(|time| time.0),
                revision: json(&secret, REVISION_KEY),
                packed: (secret.data.as_mut().and_then(|data| data.remove(PACKED_KEY)))
                    .map(|packed| packed.0.into()),
            })
        };
        let mut all: Vec<KeptRevision> =
            self.secrets.list(&selector).await?.into_iter().filter_map(kept).collect();
        all.sort_by_key(|kept| kept.number);
        Ok(all)
    }

    pub async fn keep(&self, kept: &KeptRevision) -> kube::Result<()> {
        let mut data = vec![(REVISION_KEY, encode(&kept.revision))];
        data.extend(kept.packed.as_ref().map(|packed| (PACKED_KEY, packed.to_vec())));
        let mut secret = self.secret(&kept.number.to_string(), data);
        secret.labels_mut().insert(NUMBER_LABEL.into(), kept.number.to_string());
        secret.type_ = Some("rootstock.dev/driver-revision".into());
        self.secrets.create(&PostParams::default(), &secret).await.map(drop)
    }

    pub async fn forget(&self, number: u64) -> kube::Result<()> {
        let name = self.name(&number.to_string());
        self.secrets.delete_opt(&name, &DeleteParams::default()).await.map(drop)
    }

    /// With the Secret's resource version.
    pub async fn verdict(&self) -> kube::Result<Option<(Verdict, Option<String>)>> {
        let secret = self.secrets.get_opt(&self.name("status")).await?;
        Ok(secret.map(|it| (json(&it, STATUS_KEY).unwrap_or_default(), it.resource_version())))
    }

    /// `replaces` is the resource version of the stored verdict.
    pub async fn set_verdict(
        &self,
        verdict: &Verdict,
        replaces: Option<String>,
    ) -> kube::Result<()> {
        self.put("status", (STATUS_KEY, encode(verdict)), replaces).await
    }

    pub async fn clear_verdict(&self) -> kube::Result<()> {
        self.secrets.delete_opt(&self.name("status"), &DeleteParams::default()).await.map(drop)
    }

    /// Of all routes of the provider, by their names. Its general driver's records hold them.
    pub async fn counts(&self) -> kube::Result<BTreeMap<String, Counts>> {
        let secret = self.secrets.get_opt(&self.name("counts")).await?;
        Ok(secret.and_then(|it| json(&it, COUNTS_KEY)).unwrap_or_default())
    }

    pub async fn set_counts(&self, counts: &BTreeMap<String, Counts>) -> kube::Result<()> {
        let name = self.name("counts");
        if counts.is_empty() {
            return self.secrets.delete_opt(&name, &DeleteParams::default()).await.map(drop);
        }
        let replaces = self.secrets.get_opt(&name).await?.and_then(|it| it.resource_version());
        self.put("counts", (COUNTS_KEY, encode(counts)), replaces).await
    }

    async fn put(
        &self,
        kind: &str,
        entry: (&str, Vec<u8>),
        replaces: Option<String>,
    ) -> kube::Result<()> {
        let mut secret = self.secret(kind, vec![entry]);
        secret.type_ = Some(format!("rootstock.dev/driver-{kind}"));
        secret.metadata.resource_version = replaces;
        let options = PostParams::default();
        match secret.metadata.resource_version {
            Some(_) => self.secrets.replace(&secret.name_any(), &options, &secret).await.map(drop),
            None => self.secrets.create(&options, &secret).await.map(drop),
        }
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.prefix)
    }

    fn secret(&self, suffix: &str, data: Vec<(&str, Vec<u8>)>) -> Secret {
        let (name, labels) = (Some(self.name(suffix)), Some(self.labels.clone()));
        Secret {
            metadata: ObjectMeta { name, labels, ..ObjectMeta::default() },
            data: Some(data.into_iter().map(|(key, it)| (key.into(), ByteString(it))).collect()),
            ..Secret::default()
        }
    }
}

/// Whether one Secret holds both.
pub fn fits(revision: &Revision, packed: &[u8]) -> bool {
    encode(revision).len() + packed.len() <= MAX_OBJECT_BYTES
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::json!(value).to_string().into_bytes()
}

fn json<T: DeserializeOwned>(secret: &Secret, key: &str) -> Option<T> {
    serde_json::from_slice(&secret.data.as_ref()?.get(key)?.0).ok()
}
