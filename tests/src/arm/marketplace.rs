//! Marketplace images and their terms. Every image exists but those of version `0.0.0`.

use rootstock_devcluster::simulator::Refusal;
use serde_json::{Value, json};

use super::account::{Account, PLAN_PUBLISHER};
use super::call::{Outcome, Reply, Request};

impl Account {
    pub(super) fn get_image(&self, request: &Request) -> Outcome {
        let [location, publisher, offer, sku, version] =
            [5, 7, 11, 13, 15].map(|at| &request.segments[at]);
        if version == "latest" {
            return Err(Refusal::new(400, "InvalidParameter", "The value of version is invalid."));
        }
        if version == "0.0.0" {
            return Err(Refusal::new(404, "NotFound", "Artifact: VMImage was not found."));
        }
        let mut image =
            json!({"id": request.path(), "name": version, "location": location, "properties": {}});
        if publisher == PLAN_PUBLISHER {
            image["properties"]["plan"] =
                json!({"publisher": publisher, "product": offer, "name": sku});
        }
        Ok(Reply::new(200, image))
    }

    /// In ARM's order, which is that of text.
    pub(super) fn list_image_versions(&self, request: &Request) -> Reply {
        let entry = |name| json!({"id": format!("{}/{name}", request.path()), "name": name, "location": request.segments[5]});
        Reply::new(200, json!(["1.10.0", "1.10.2", "1.9.30"].map(entry)))
    }

    pub(super) fn get_agreement(&self, request: &Request) -> Reply {
        let [publisher, product, plan] = plan_of(request);
        let properties = json!({
            "publisher": publisher,
            "product": product,
            "plan": plan,
            "signature": "signed",
            "accepted": self.agreements.contains(&plan_of(request).join(":")),
        });
        Reply::new(200, json!({"id": request.path(), "name": plan, "properties": properties}))
    }

    pub(super) fn put_agreement(&mut self, request: &Request) -> Outcome {
        let properties = &request.body["properties"];
        if properties["signature"] != "signed" || properties["accepted"] != true {
            return Err(Refusal::new(400, "BadRequest", "Send the terms back, accepted."));
        }
        self.agreements.insert(plan_of(request).join(":"));
        Ok(self.get_agreement(request))
    }

    pub(super) fn check_plan(&self, vm: &Value) -> Result<(), Refusal> {
        let plan = ["publisher", "product", "name"]
            .map(|key| vm["plan"][key].as_str().unwrap_or_default());
        if vm["plan"].is_null() || self.agreements.contains(&plan.join(":")) {
            return Ok(());
        }
        Err(Refusal::new(
            400,
            "MarketplacePurchaseEligibilityFailed",
            "The terms are not accepted.",
        ))
    }
}

fn plan_of(request: &Request) -> [&str; 3] {
    [7, 9, 11].map(|at| request.segments[at].as_str())
}
