//! Fields that the CRDs do not have, which the API server would drop or refuse.

use std::sync::LazyLock;

use serde_json::Value;

use super::objects::Object;
use super::report::Report;

/// Names that are less alike than this, from 0 to 1, are not taken for a slip.
const LEAST_LIKENESS: f64 = 0.75;

static CRDS: LazyLock<Vec<Value>> = LazyLock::new(rootstock_api::crds);

pub fn warn_of_unknown(object: &Object, report: &mut Report) {
    if let Some(crd) = CRDS.iter().find(|crd| crd["spec"]["names"]["kind"] == object.kind()) {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        walk(&object.value, schema, "", &mut |path, message| {
            report.warning(&object.origin, path, message)
        });
    }
}

fn walk(value: &Value, schema: &Value, path: &str, warn: &mut impl FnMut(&str, String)) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        walk(item, &schema["items"], &format!("{path}[{index}]"), warn);
    }
    let Some((fields, known)) = value.as_object().zip(schema["properties"].as_object()) else {
        return;
    };
    for (name, field) in fields {
        let inner = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match known.get(name) {
            _ if ["apiVersion", "kind", "metadata", "status"].contains(&&*inner) => {}
            Some(schema) => walk(field, schema, &inner, warn),
            None => warn(&inner, format!("unknown field, ignored{}", hint(name, known.keys()))),
        }
    }
}

/// Names the nearest of `known`, if one is near.
pub fn hint<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> String {
    let short: String = name.to_lowercase().chars().take(100).collect();
    let rated = known.map(|known| (strsim::jaro_winkler(&short, &known.to_lowercase()), known));
    let nearest = rated
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS);
    nearest.map(|(_, nearest)| format!("; did you mean {nearest}?")).unwrap_or_default()
}
