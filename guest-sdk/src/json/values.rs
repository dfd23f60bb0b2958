//! Reading a cloud's replies, and tidying what is sent.

use std::hash::Hasher;

use fnv::FnvHasher;
use serde_json::Value;

/// Empty if there is no string at `pointer`.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// Empty if there is no list at `pointer`.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Tells values apart without showing them. It is stored, so it must never change.
pub fn fingerprint(value: &Value) -> String {
    let mut hasher = FnvHasher::default();
    hasher.write(value.to_string().as_bytes());
    format!("{:016x}", hasher.finish())
}

/// Drops every field that is null or empty, also those that become so.
pub fn without_empty(mut value: Value) -> Value {
    prune(&mut value);
    value
}

/// Returns whether anything is left.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => {
            items.retain_mut(prune);
            !items.is_empty()
        }
        Value::Object(fields) => {
            fields.retain(|_, field| prune(field));
            !fields.is_empty()
        }
        Value::Bool(_) | Value::Number(_) => true,
    }
}
