//! Decoding that keeps an object in sight even if one of its fields is malformed.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::Resource;

/// After this many single values, whole fields of `spec` and `status` are left out.
const FINE_CUTS: usize = 8;
const MAX_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("not a Kubernetes object: {0}")]
pub struct DecodeError(String);

/// Decodes an object. A field of the wrong type is left out and named in [`crate::Meta::defect`]:
/// a Machine that vanished from the host's view would have its VM taken for an orphan.
pub fn decode<T: Resource + DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    if let Ok(object) = serde_json::from_slice(json) {
        return Ok(object);
    }
    let shallow = without_deep_values(json);
    let mut value: Value =
        serde_json::from_slice(&shallow).map_err(|error| DecodeError(error.to_string()))?;
    let mut defect =
        (shallow != json).then(|| format!("a field is nested more than {MAX_DEPTH} levels deep"));
    let mut cuts = 0;
    loop {
        match serde_path_to_error::deserialize::<_, T>(&value) {
            Ok(mut object) => {
                object.meta_mut().defect = defect;
                return Ok(object);
            }
            Err(error) => {
                defect.get_or_insert_with(|| error.to_string());
                let depth = if cuts < FINE_CUTS { usize::MAX } else { 2 };
                let path: Vec<_> = error.path().iter().take(depth).collect();
                if !cut(&mut value, &path) {
                    return Err(DecodeError(error.to_string()));
                }
                cuts += 1;
            }
        }
    }
}

/// Puts `null` in place of whatever is nested deeper than the JSON parser goes.
fn without_deep_values(json: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(json.len());
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for &byte in json {
        let before = depth;
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        match (before > MAX_DEPTH, depth > MAX_DEPTH) {
            (false, false) => kept.push(byte),
            (false, true) => kept.extend_from_slice(b"null"),
            (true, _) => {}
        }
    }
    kept
}

/// Removes the deepest value on `path` that exists.
fn cut(value: &mut Value, path: &[&Segment]) -> bool {
    match (path.split_first(), value) {
        (Some((Segment::Map { key }, rest)), Value::Object(fields)) => {
            fields.get_mut(key).is_some_and(|field| cut(field, rest))
                || fields.remove(key).is_some()
        }
        (Some((Segment::Seq { index }, rest)), Value::Array(items)) if *index < items.len() => {
            if !cut(&mut items[*index], rest) {
                items.remove(*index);
            }
            true
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Machine;

    fn machine_with_node_labels(labels: Value) -> Machine {
        let object = json!({
            "metadata": {"name": "m"},
            "spec": {"providerID": "x:///1", "nodeTemplate": {"metadata": {"labels": labels}}},
        });
        decode(object.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_malformed_field_is_named_and_the_rest_is_kept() {
        let machine = machine_with_node_labels(json!({"a": 1, "b": "2"}));
        assert_eq!(machine.provider_id(), Some("x:///1"));
        assert_eq!(machine.spec.node_template.metadata.labels["b"], "2");
        let defect = machine.metadata.defect.unwrap();
        assert!(
            defect.starts_with("spec.nodeTemplate.metadata.labels.a: invalid type"),
            "{defect}"
        );
    }

    #[test]
    fn thousands_of_malformed_values_cost_their_field_alone() {
        let machine = machine_with_node_labels((0..5000).map(|n| (n.to_string(), n)).collect());
        assert_eq!(machine.provider_id(), Some("x:///1"));
        assert!(machine.metadata.defect.is_some());
    }

    #[test]
    fn deep_nesting_costs_its_field_alone() {
        let deep = (0..200).fold(json!("]\"}"), |inner, _| json!([inner]));
        let object =
            json!({"spec": {"nodeTemplate": {"metadata": {"a": deep}}, "providerID": "x"}});
        let machine: Machine = decode(object.to_string().as_bytes()).unwrap();
        assert_eq!(machine.provider_id(), Some("x"));
        assert!(machine.metadata.defect.unwrap().contains("nested"));
    }

    #[test]
    fn null_is_no_defect() {
        assert_eq!(machine_with_node_labels(Value::Null).metadata.defect, None);
    }

    #[test]
    fn what_is_no_object_is_refused() {
        assert!(decode::<Machine>(b"7").is_err());
        assert!(decode::<Machine>(b"{").is_err());
    }
}
