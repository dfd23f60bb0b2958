//! Marketplace images and their terms.

use std::time::Duration;

use rootstock_guest_sdk::{Error, Level, Request, Result, encoding::escape};
use serde_json::{Value, json};

use crate::{
    arm::{Arm, COMPUTE_VERSION},
    json::text,
    refusal::Stage,
    spec::{Image, Spec},
};

const MEMORY: Duration = Duration::from_mins(30);

/// The `id` and `plan` of an image that is given by URN.
pub fn image(arm: &Arm, spec: &Spec, image: &Image) -> Result<Value> {
    let Some(parts) = image.urn_parts() else { return Ok(Value::Null) };
    let [publisher, offer, sku, version] = parts.map(escape);
    let path = format!(
        "providers/Microsoft.Compute/locations/{}/publishers/{publisher}/artifacttypes/vmimage\
         /offers/{offer}/skus/{sku}/versions/{version}",
        escape(&spec.location)
    );
    let url = arm.url(&path, COMPUTE_VERSION);
    let facts = arm.context.cached(&url, MEMORY, || {
        let found: Value = arm.demand(&Request::get(&url), Stage::Marketplace)?.json()?;
        Ok(json!({"id": found["id"], "plan": found["properties"]["plan"]}))
    });
    facts.map_err(|error| error.context(format!("reading image {}", &*image.urn)))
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
