//! Writing changes, or trying them.

use anyhow::{Result, bail};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use rootstock_drivers::install::plain;
use rootstock_lifecycle::Object;
use rootstock_lifecycle::outlook::count;
use serde_json::{Value, json};

use crate::cluster::{Cluster, FleetFlags, lease_warning, spell};
use crate::console::{say_in_one_line, warn};

#[derive(clap::Args)]
pub struct ChangeFlags {
    /// Change nothing: only print, or also have the API server check
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_value = "none",
          default_missing_value = "server", hide_default_value = true)]
    dry_run: DryRun,
    #[command(flatten)]
    pub fleet: FleetFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DryRun {
    None,
    Client,
    Server,
}

pub struct Change {
    object: Object,
    /// `None` if all is as it should be.
    patch: Option<Value>,
    /// Follows the object's name.
    outcome: String,
}

impl Change {
    pub fn patch(object: Object, patch: Value, outcome: impl Into<String>) -> Self {
        Self { object, patch: Some(patch), outcome: outcome.into() }
    }

    pub fn annotate(
        object: Object,
        key: &str,
        value: Option<&str>,
        outcome: impl Into<String>,
    ) -> Self {
        Self::patch(object, json!({"metadata": {"annotations": {key: value}}}), outcome)
    }

    pub fn none(object: Object, why: impl Into<String>) -> Self {
        Self { object, patch: None, outcome: why.into() }
    }
}

impl ChangeFlags {
    /// One that is refused does not keep the others from being made.
    pub async fn apply(&self, cluster: &Cluster, changes: Vec<Change>) -> Result<()> {
        lease_warning(cluster).await.into_iter().flatten().for_each(warn);
        let trial = if self.dry_run == DryRun::None { "" } else { " (dry run)" };
        let mut refusals = Vec::new();
        for Change { object, patch, outcome } in changes {
            let name = spell(&object);
            match self.send(cluster, &object, patch).await {
                Ok(()) => say_in_one_line(format!("{name} {outcome}{trial}")),
                Err(kube::Error::Api(status)) if status.code == 404 => {
                    say_in_one_line(format!("{name} is gone"))
                }
                Err(error) => refusals.push(format!("cannot change {name}: {}", plain(error))),
            }
        }
        match &refusals[..] {
            [] => Ok(()),
            [only] => bail!("{only}"),
            [first, rest @ ..] => bail!("{first}; nor {}", count(rest.len(), "other")),
        }
    }

    async fn send(
        &self,
        cluster: &Cluster,
        object: &Object,
        patch: Option<Value>,
    ) -> kube::Result<()> {
        let Some(mut patch) = patch.filter(|_| self.dry_run != DryRun::Client) else {
            return Ok(());
        };
        let (kind, meta) = (object.kind(), object.meta());
        // Not a namesake that has come since.
        patch["metadata"]["uid"] = json!(meta.uid);
        let (group, version) = kind.api_version().split_once('/').unwrap_or_default();
        let resource = GroupVersionKind::gvk(group, version, kind.name());
        let resource = ApiResource::from_gvk_with_plural(&resource, kind.plural());
        let api = Api::<DynamicObject>::namespaced_with(
            cluster.client.clone(),
            &meta.namespace,
            &resource,
        );
        let options =
            PatchParams { dry_run: self.dry_run == DryRun::Server, ..PatchParams::default() };
        api.patch_metadata(&meta.name, &options, &Patch::Merge(patch)).await.map(drop)
    }
}
