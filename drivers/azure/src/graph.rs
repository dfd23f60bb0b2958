//! Queries to Resource Graph.

use rootstock_guest_sdk::{Error, Request, Result};
use serde_json::{Value, json};

use crate::{arm::Arm, refusal::Stage};

/// Hands every row to `take`, or fails.
pub fn rows(arm: &Arm, query: &str, take: &mut dyn FnMut(&Value)) -> Result<()> {
    let mut token = Value::Null;
    loop {
        let mut page =
            page(arm, query, &token).map_err(|error| error.context("listing resources"))?;
        let rows = page["data"].as_array().ok_or_else(|| incomplete("a page has no rows"))?;
        rows.iter().for_each(&mut *take);
        let truncated = page["resultTruncated"] == "true" || page["resultTruncated"] == true;
        match page["$skipToken"].take() {
            next if next.as_str().is_none_or(str::is_empty) => {
                return if truncated { Err(incomplete("it was cut short")) } else { Ok(()) };
            }
            next if next == token => return Err(incomplete("a page repeats")),
            next => token = next,
        }
    }
}

fn incomplete(why: &str) -> Error {
    Error::internal(format!("Resource Graph's listing is incomplete: {why}"))
}

fn page(arm: &Arm, query: &str, token: &Value) -> Result<Value> {
    let mut options = json!({"resultFormat": "objectArray", "$top": 1000});
    if !token.is_null() {
        options["$skipToken"] = token.clone();
    }
    let body = json!({"subscriptions": [arm.subscription], "query": query, "options": options});
    let url = format!(
        "{}/providers/Microsoft.ResourceGraph/resources?api-version=2021-03-01",
        arm.origin
    );
    arm.demand(&Request::post(url).with_json(&body), Stage::Other)?.json()
}

pub fn quote(text: &str) -> String {
    let text = text.replace('\\', r"\\").replace('\'', r"\'");
    format!("'{}'", text.replace('\n', r"\n").replace('\r', r"\r"))
}
