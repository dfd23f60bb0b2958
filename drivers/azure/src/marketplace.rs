//! Marketplace images and their terms.

use std::time::Duration;

use rootstock_guest_sdk::{
    Code, Error, Level, Request, Result,
    encoding::escape,
    json::{items, text},
};
use serde_json::{Value, json};

use crate::{
    arm::{Arm, COMPUTE_VERSION},
    refusal::Stage,
    spec::{Image, Spec},
};

const MEMORY: Duration = Duration::from_mins(30);

/// The `id` and `plan` of an image that is given by URN.
pub fn image(arm: &Arm, spec: &Spec, image: &Image) -> Result<Value> {
    let Some(parts) = image.urn_parts() else { return Ok(Value::Null) };
    let [publisher, offer, sku, _] = parts.map(escape);
    let versions = format!(
        "providers/Microsoft.Compute/locations/{}/publishers/{publisher}/artifacttypes/vmimage\
         /offers/{offer}/skus/{sku}/versions",
        escape(&spec.location)
    );
    let url_of =
        |version: &str| arm.url(&format!("{versions}/{}", escape(version)), COMPUTE_VERSION);
    let facts = arm.context.cached(&url_of(parts[3]), MEMORY, || {
        // ARM takes `latest` for a VM, but not for a read.
        let url = match parts[3].eq_ignore_ascii_case("latest") {
            true => url_of(&newest_version(arm, &versions)?),
            false => url_of(parts[3]),
        };
        let found: Value = arm.demand(&Request::get(&url), Stage::Marketplace)?.json()?;
        Ok(json!({"id": found["id"], "plan": found["properties"]["plan"]}))
    });
    facts.map_err(|error| error.context(format!("reading image {}", &*image.urn)))
}

/// ARM would sort versions as text, which puts 1.9.0 after 1.10.0.
fn newest_version(arm: &Arm, path: &str) -> Result<String> {
    let request = Request::get(arm.url(path, COMPUTE_VERSION));
    let versions: Value = arm.demand(&request, Stage::Marketplace)?.json()?;
    let numbers =
        |name: &&str| name.split('.').map(|part| part.parse().unwrap_or(0)).collect::<Vec<u64>>();
    let newest = items(&versions, "").iter().map(|it| text(it, "/name")).max_by_key(numbers);
    newest.map(String::from).ok_or_else(|| Error::new(Code::InvalidArgument, "it has no version"))
}

/// The plan that the VM must name, if any, with its terms accepted.
pub fn plan(arm: &Arm, spec: &Spec) -> Result<Value> {
    let source = &spec.properties.storage_profile.image_reference;
    if source.skip_marketplace_agreement {
        return Ok(Value::Null);
    }
    let facts = image(arm, spec, source)?;
    if facts["plan"].is_null() {
        return Ok(Value::Null);
    }
    let parts = ["/plan/publisher", "/plan/product", "/plan/name"].map(|at| text(&facts, at));
    accept(arm, parts)
        .map_err(|it| it.context(format!("accepting the terms of {}", &*source.urn)))?;
    let [publisher, product, name] = parts;
    Ok(json!({"publisher": publisher, "product": product, "name": name}))
}

fn accept(arm: &Arm, parts: [&str; 3]) -> Result<()> {
    let [publisher, product, name] = parts.map(escape);
    let path = format!(
        "providers/Microsoft.MarketplaceOrdering/offerTypes/virtualmachine/publishers/{publisher}\
         /offers/{product}/plans/{name}/agreements/current"
    );
    let url = arm.url(&path, "2021-01-01");
    let accepted = arm.context.cached(&url, MEMORY, || {
        let mut terms: Value = arm.demand(&Request::get(&url), Stage::Marketplace)?.json()?;
        let Some(Value::Object(properties)) = terms.get_mut("properties") else {
            return Err(Error::internal("the agreement has no properties"));
        };
        if properties.insert("accepted".into(), true.into()) != Some(true.into()) {
            arm.demand(&Request::put(&url).with_json(&terms), Stage::Marketplace)?;
            let plan = parts.join(":");
            arm.context.log(Level::Info, format!("accepted the marketplace terms of {plan}"));
        }
        Ok(json!(true))
    });
    accepted.map(drop)
}
