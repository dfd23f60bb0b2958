//! What a real API server would tidy or refuse in an object.

use rootstock_lifecycle::{ApiError, Kind};
use serde_json::Value;

use super::refusal;

const MAX_LABEL_VALUE: usize = 63;

/// Go leaves out empty maps and lists.
pub(super) fn tidy(kind: Kind, json: &mut Value) {
    let typed_parts: &[&str] =
        if kind == Kind::Node { &["metadata", "spec", "status"] } else { &["metadata"] };
    for part in typed_parts {
        if let Some(Value::Object(fields)) = json.get_mut(part) {
            fields.retain(|_, value| match value {
                Value::Null | Value::Bool(false) => false,
                Value::Array(items) => !items.is_empty(),
                Value::Object(entries) => !entries.is_empty(),
                _ => true,
            });
        }
    }
}

pub(super) fn validate(kind: Kind, before: Option<&Value>, after: &Value) -> Result<(), ApiError> {
    let invalid = |what: String| Err(refusal(422, format!("{} is invalid: {what}", kind.name())));
    let labels = after["metadata"]["labels"].as_object().into_iter().flatten();
    for (key, value) in labels {
        if !value.as_str().is_some_and(is_label_value) {
            return invalid(format!("metadata.labels.{key}: Invalid value: {value}"));
        }
    }
    let taints = items(&after["spec"]["taints"]);
    let same = |a: &Value, b: &Value| a["key"] == b["key"] && a["effect"] == b["effect"];
    if taints
        .iter()
        .enumerate()
        .any(|(at, taint)| taints[..at].iter().any(|other| same(taint, other)))
    {
        return invalid("spec.taints: taints must be unique by key and effect pair".to_owned());
    }
    if let Some(old) = before.map(|before| &before["metadata"])
        && !old["deletionTimestamp"].is_null()
        && items(&after["metadata"]["finalizers"])
            .iter()
            .any(|new| !items(&old["finalizers"]).contains(new))
    {
        return invalid("no new finalizers can be added if the object is being deleted".to_owned());
    }
    Ok(())
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn is_label_value(value: &str) -> bool {
    value.len() <= MAX_LABEL_VALUE
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
