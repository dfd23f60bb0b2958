//! Whether the four CRDs are installed, and keep all that rootstock writes.

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client};
use rootstock_api::VERSION;
use rootstock_drivers::install::plain;
use serde_json::{Value, json};

use super::report::Report;

const REMEDY: &str = "Run: rootstock crds | kubectl apply --server-side --force-conflicts -f -";
const FIELDS_SHOWN: usize = 5;

pub async fn check(client: &Client, report: &mut Report) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let (mut absent, mut are_whole) = (Vec::new(), true);
    for wanted in rootstock_api::crds() {
        let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
        let installed = json!(api.get_opt(name).await.map_err(plain)?);
        let Some((wanted, installed)) = served(&wanted).zip(served(&installed)) else {
            absent.push(name.to_owned());
            continue;
        };
        let has_status = |version: &Value| version["subresources"]["status"].is_object();
        let [ours, theirs] = [wanted, installed].map(|it| &it["schema"]["openAPIV3Schema"]);
        let mut lost = lost_fields(ours, theirs, "");
        if has_status(wanted) && !has_status(installed) {
            report.problem(format!("{name} has no status subresource."), REMEDY);
        } else if !lost.is_empty() {
            let more = if lost.len() > FIELDS_SHOWN { " and more" } else { "" };
            lost.truncate(FIELDS_SHOWN);
            let lost = lost.join(", ");
            report.warning(format!("{name} is out of date, and drops {lost}{more}."), REMEDY);
        } else {
            continue;
        }
        are_whole = false;
    }
    if !absent.is_empty() {
        report.problem(format!("Not installed: {}.", absent.join(", ")), REMEDY);
    } else if are_whole {
        report.ok("All four are installed and up to date.");
    }
    Ok(())
}

fn served(definition: &Value) -> Option<&Value> {
    let mut versions = definition["spec"]["versions"].as_array()?.iter();
    versions.find(|it| it["name"] == VERSION && it["served"] == true)
}

/// The paths in `wanted` that an API server with the schema `installed` would prune.
fn lost_fields(wanted: &Value, installed: &Value, path: &str) -> Vec<String> {
    if installed["x-kubernetes-preserve-unknown-fields"] == true || path == ".metadata" {
        return Vec::new();
    }
    if wanted["items"].is_object() {
        return lost_fields(&wanted["items"], &installed["items"], path);
    }
    let fields = wanted["properties"].as_object().into_iter().flatten();
    let lost = fields.flat_map(|(name, wanted)| match &installed["properties"][name] {
        Value::Null => vec![format!("{path}.{name}")],
        installed => lost_fields(wanted, installed, &format!("{path}.{name}")),
    });
    lost.collect()
}
