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
    tag_places: Vec<String>,
    /// By top-level field, or by the place of tags: paths, and how each is recorded.
    leaves: BTreeMap<String, Vec<(String, String)>>,
}

impl Blueprint {
    /// `tags_field` is as `wit/driver.wit` describes it.
    pub fn new(provider_spec: &str, tags_field: Option<&str>) -> Self {
        let mut spec: Value = serde_json::from_str(provider_spec).unwrap_or_default();
        let tag_places =
            Vec::from_iter(tags_field.iter().flat_map(|it| it.split(',')).map(str::to_owned));
        let (mut leaves, mut tags) = (BTreeMap::<String, Vec<_>>::new(), TagRecord::new());
        for (rank, place) in tag_places.iter().enumerate() {
            for (path, found) in take(&mut spec, place) {
                for (key, value) in found.as_object().into_iter().flatten() {
                    let key = if rank == 0 { key.clone() } else { format!("{path}.{key}") };
                    tags.insert(key, short_hash(&value.to_string(), VALUE_HASH));
                }
                gather(path, &found, leaves.entry(place.clone()).or_default());
            }
        }
        for (field, value) in spec.as_object().into_iter().flatten() {
            gather(field.clone(), value, leaves.entry(field.clone()).or_default());
        }
        leaves.retain(|_, leaves| !leaves.is_empty());
        let joined =
            |leaves: &[(String, String)]| String::from_iter(leaves.iter().map(|it| &*it.1));
        let fields: BTreeMap<_, _> = leaves.iter().map(|(field, it)| (field, joined(it))).collect();
        Self {
            hash: format!("{:016x}", hash_number(&[provider_spec.as_bytes()]) as u64),
            fields: json!(fields).to_string(),
            tags: tags_field.map(|_| json!(tags).to_string()),
            tag_places,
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
        let chunks = |field: &String| {
            record
                .get(field)
                .into_iter()
                .flat_map(|it| it.as_bytes().chunks(PATH_HASH + VALUE_HASH))
        };
        let mut drift = BTreeSet::new();
        let fields = record.keys().chain(self.leaves.keys());
        for field in fields.filter(|it| !self.tag_places.contains(it)) {
            // The driver that recorded it may have had other places for tags.
            let is_kin = |other: &&String| top_of(other) == top_of(field);
            let then = Vec::from_iter(record.keys().filter(is_kin).flat_map(chunks));
            let own = self.leaves.get(field).into_iter().flatten();
            let changed = own.filter(|(_, leaf)| !then.contains(&leaf.as_bytes()));
            drift.extend(changed.map(|(path, _)| path.clone()));
            // Only the top of a path that has gone is known.
            let stays = |old: &[u8]| {
                let mut now = self.leaves.keys().filter(is_kin).flat_map(|it| &self.leaves[it]);
                now.any(|(_, new)| old.starts_with(&new.as_bytes()[..PATH_HASH]))
            };
            drift.extend((!chunks(field).all(stays)).then(|| field.clone()));
        }
        drift
    }
}

fn top_of(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or_default()
}

/// Takes out what stands at `place`, each with its path. `[]` stands for every item of a list.
fn take(value: &mut Value, place: &str) -> Vec<(String, Value)> {
    let Some((step, rest)) = place.split_once('.') else {
        return Vec::from_iter(value.get_mut(place).map(|it| (place.to_owned(), it.take())));
    };
    let children = match step.strip_suffix("[]") {
        Some(list) => {
            let items = value.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            items.enumerate().map(|(index, it)| (format!("{list}[{index}]"), it)).collect()
        }
        None => Vec::from_iter(value.get_mut(step).map(|it| (step.to_owned(), it))),
    };
    let below = |(step, child): (String, _)| {
        take(child, rest).into_iter().map(move |(path, found)| (format!("{step}.{path}"), found))
    };
    children.into_iter().flat_map(below).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    const PLACES: Option<&str> = Some("spec.tags,disks[].labels");

    fn of(size: u32, tags: Value, places: Option<&str>) -> Blueprint {
        let disks = json!([{"size": size}, {"labels": tags}]);
        let spec = json!({"spec": {"zone": "a", "tags": tags}, "disks": disks});
        Blueprint::new(&spec.to_string(), places)
    }

    #[test]
    fn tags_at_any_depth_are_no_drift() {
        let then = of(1, json!({"team": "a", "gone": "1"}), PLACES);
        let now = of(2, json!({"team": "b"}), PLACES);
        assert_eq!(Vec::from_iter(now.drift_from(&then.fields)), ["disks[0].size"]);
        let tags: TagRecord = serde_json::from_str(&now.tags.unwrap()).unwrap();
        assert_eq!(Vec::from_iter(tags.keys()), ["disks[1].labels.team", "team"]);
    }

    #[test]
    fn a_driver_with_other_places_for_tags_sees_no_drift() {
        let [with, without] = [PLACES, None].map(|places| of(1, json!({"team": "a"}), places));
        assert!(with.drift_from(&without.fields).is_empty());
        assert!(without.drift_from(&with.fields).is_empty());
        assert!(!of(1, json!({"team": "b"}), None).drift_from(&with.fields).is_empty());
    }
}
