//! What a class would launch, in a form that a Machine can record and be compared with later.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::entropy::hash_number;

/// In hexadecimal digits. A leaf is recorded as the hash of its path and that of its value.
const PATH_HASH: usize = 4;
const VALUE_HASH: usize = 6;

/// Keys with the hashes of their values. An empty hash stands for a value that is in doubt.
pub type TagRecord = BTreeMap<String, String>;

pub struct Blueprint {
    /// Of the whole `providerSpec`.
    pub hash: String,
    /// The value of `rootstock.dev/launch-fields`.
    pub fields: String,
    /// The value of `rootstock.dev/tags`, if the driver can change tags.
    pub tags: Option<String>,
    tags_field: Option<String>,
    /// By top-level field: paths, and how each is recorded.
    leaves: BTreeMap<String, Vec<(String, String)>>,
}

impl Blueprint {
    pub fn new(provider_spec: &str, tags_field: Option<&str>) -> Self {
        let spec: Value = serde_json::from_str(provider_spec).unwrap_or_default();
        let mut leaves = BTreeMap::<String, Vec<_>>::new();
        for (field, value) in spec.as_object().into_iter().flatten() {
            gather(field.clone(), value, leaves.entry(field.clone()).or_default());
        }
        leaves.retain(|_, leaves| !leaves.is_empty());
        let joined =
            |leaves: &[(String, String)]| String::from_iter(leaves.iter().map(|it| &*it.1));
        let fields: BTreeMap<_, _> = leaves.iter().map(|(field, it)| (field, joined(it))).collect();
        let tags = tags_field.map(|field| {
            let tags = spec[field].as_object().into_iter().flatten();
            let record =
                tags.map(|(key, value)| (key.clone(), short_hash(&value.to_string(), VALUE_HASH)));
            json!(TagRecord::from_iter(record)).to_string()
        });
        Self {
            hash: format!("{:016x}", hash_number(&[provider_spec.as_bytes()]) as u64),
            fields: json!(fields).to_string(),
            tags,
            tags_field: tags_field.map(str::to_owned),
            leaves,
        }
    }

    /// The fields in which it differs from what a Machine has recorded. An unreadable record shows none.
    pub fn drift_from(&self, record: &str) -> BTreeSet<String> {
        let record = Some(record).filter(|record| *record != self.fields);
        let Some(record) =
            record.and_then(|it| serde_json::from_str::<BTreeMap<String, String>>(it).ok())
        else {
            return BTreeSet::new();
        };
        let mut drift = BTreeSet::new();
        for field in record
            .keys()
            .chain(self.leaves.keys())
            .filter(|it| Some(*it) != self.tags_field.as_ref())
        {
            let then: Vec<_> = record
                .get(field)
                .iter()
                .flat_map(|it| it.as_bytes().chunks(PATH_HASH + VALUE_HASH))
                .collect();
            let now = self.leaves.get(field).map_or(&[][..], Vec::as_slice);
            let changed = now.iter().filter(|(_, leaf)| !then.contains(&leaf.as_bytes()));
            drift.extend(changed.map(|(path, _)| path.clone()));
            // Only the top of a path that has gone is known.
            let stays = |old: &&[u8]| {
                now.iter().any(|(_, new)| old.starts_with(&new.as_bytes()[..PATH_HASH]))
            };
            drift.extend((!then.iter().all(stays)).then(|| field.clone()));
        }
        drift
    }
}

/// What is blank counts as unset, since writers differ in that.
fn gather(path: String, value: &Value, leaves: &mut Vec<(String, String)>) {
    match value {
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| gather(format!("{path}.{name}"), it, leaves))
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, it)| gather(format!("{path}[{index}]"), it, leaves));
        }
        _ => {
            // The order of security groups, and of such lists, makes no other VM.
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let value =
                Vec::from_iter(BTreeSet::from_iter(items.iter().map(Value::to_string))).join(",");
            let leaf = short_hash(&path, PATH_HASH) + &short_hash(&value, VALUE_HASH);
            leaves.push((path, leaf));
        }
    }
}

fn short_hash(text: &str, digits: usize) -> String {
    format!("{:032x}", hash_number(&[text.as_bytes()]))[..digits].to_owned()
}

/// The record of a VM that may have the tags of either.
pub fn tags_in_doubt(one: &str, other: &str) -> String {
    let [one, other] =
        [one, other].map(|it| serde_json::from_str::<TagRecord>(it).unwrap_or_default());
    let agreed = |key| one.get(key).filter(|value| other.get(key) == Some(value)).cloned();
    let keys = one.keys().chain(other.keys());
    json!(TagRecord::from_iter(keys.map(|key| (key.clone(), agreed(key).unwrap_or_default()))))
        .to_string()
}
