//! The guest SDK's reading of a `providerSpec`.

use std::collections::BTreeMap;

use rootstock_guest_sdk::json::{read, read_value};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dice::*;

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    machine_type: String,
    size: i32,
    count: Option<u8>,
    spot: bool,
    zones: Vec<String>,
    tags: BTreeMap<String, String>,
    parts: Vec<Spec>,
}

fn any_spec(random: &mut Rng, depth: usize) -> Spec {
    Spec {
        machine_type: text(random),
        size: random.i32(..),
        count: random.bool().then(|| random.u8(..)),
        spot: random.bool(),
        zones: (0..random.usize(..3)).map(|_| text(random)).collect(),
        tags: (0..random.usize(..3)).map(|_| (text(random), text(random))).collect(),
        parts: (0..random.usize(..=depth)).map(|_| any_spec(random, depth - 1)).collect(),
    }
}

fn respelt(random: &mut Rng, spec: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        let value = match name.as_str() {
            "parts" => value.as_array().unwrap().iter().map(|it| respelt(random, it)).collect(),
            _ => value.clone(),
        };
        (in_any_case(random, name), value)
    };
    spec.as_object().unwrap().iter().map(field).collect()
}

#[test]
fn a_spec_reads_back_in_any_case_and_an_unknown_field_is_one_warning() {
    cases(1000, |random| {
        let spec = any_spec(random, 2);
        let mut json = respelt(random, &json!(spec));
        json[format!("x{}", text(random))] = json!([value(random, 2)]);
        let reading = read::<Spec>(json.to_string().as_bytes(), "spec");
        assert_eq!((reading.errors.len(), reading.warnings.len()), (0, 1), "{json}");
        assert_eq!(reading.value, Some(spec));
    });
}

#[test]
fn it_agrees_with_strict_reading_and_names_where_a_value_is_wrong() {
    cases_accepting(2000, |random| {
        let mut json = json!(any_spec(random, 2));
        let pointer = damage_value(random, &mut json);
        let damage = json.pointer(&pointer).unwrap();
        let reading = read_value::<Spec>(&json, "spec");
        let top = format!("spec.{}", pointer.split('/').nth(1).unwrap());
        assert!(reading.errors.iter().all(|error| error.path.starts_with(&top)), "{reading:?}");
        let lenient = reading.into_result().ok();
        // Strict reading refuses null, and takes a list for a struct.
        if !damage.to_string().contains("null") && !damage.is_array() {
            assert_eq!(lenient, Spec::deserialize(&json).ok(), "{pointer} in {json}");
        }
        lenient.is_some()
    });
}

#[test]
fn damaged_bytes_give_a_value_or_a_reason() {
    cases_accepting(2000, |random| {
        let json = json!(any_spec(random, 1)).to_string();
        let reading = read::<Spec>(&damage_bytes(random, json.as_bytes()), "spec");
        assert!(reading.value.is_some() || !reading.errors.is_empty());
        reading.errors.is_empty()
    });
}
