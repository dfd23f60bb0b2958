//! The Kubernetes objects in manifest files.

use std::fs;
use std::path::{Path, PathBuf};

use rootstock_api::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::documents;
use super::report::{Origin, Report};

pub struct Object {
    pub origin: Origin,
    pub value: Value,
}

impl Object {
    /// `None`, with an error in `report`, if it is not one at all.
    pub fn decode<T: Resource + DeserializeOwned>(&self, report: &mut Report) -> Option<T> {
        let decoded = rootstock_api::decode(pruned(&self.value).to_string().as_bytes());
        decoded.map_err(|error| report.error(&self.origin, "", error)).ok()
    }

    pub fn kind(&self) -> &str {
        text(&self.value["kind"])
    }
}

/// A path is a file, a folder of manifests, or `-`. What cannot be read goes into `report`.
pub fn read(paths: &[PathBuf], report: &mut Report) -> Vec<Object> {
    let (mut objects, mut empty) = (Vec::new(), Vec::new());
    for path in paths.iter().flat_map(|path| files_at(path)) {
        let file = if path == Path::new("-") {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        match documents::read(&path) {
            Ok(values) if values.iter().all(Value::is_null) => empty.push(Origin::file(file)),
            Ok(values) => {
                for (number, value) in (1..).zip(values) {
                    let origin =
                        Origin { file: file.clone(), object: format!("document {number}") };
                    unpack(Object { origin, value }, &mut objects, report);
                }
            }
            Err(error) => report.error(&Origin::file(file), "", format!("{error:#}")),
        }
    }
    for origin in &empty {
        // With nothing else to check, this is what a failed export looks like.
        let note = if objects.is_empty() { Report::error } else { Report::warning };
        note(report, origin, "", "is empty");
    }
    objects
}

fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    let is_manifest = |file: &PathBuf| {
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        ["yaml", "yml", "json"].iter().any(|known| ending == *known) && !file.is_dir()
    };
    let mut files: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(is_manifest).collect();
    files.sort();
    files
}

/// Opens lists, and names each object.
fn unpack(Object { mut origin, mut value }: Object, into: &mut Vec<Object>, report: &mut Report) {
    let kind = text(&value["kind"]).to_owned();
    let items = match &mut value {
        Value::Null => return,
        Value::Array(items) => std::mem::take(items),
        Value::Object(fields) if kind.ends_with("List") && fields.contains_key("items") => {
            match fields["items"].take() {
                Value::Array(items) => items,
                Value::Null => return,
                _ => return report.error(&origin, "items", "must be a list"),
            }
        }
        _ if kind.is_empty() => {
            return report.error(&origin, "", "is not a Kubernetes object: it has no kind");
        }
        _ => {
            let metadata = &value["metadata"];
            origin.object = match (text(&metadata["namespace"]), text(&metadata["name"])) {
                (_, "") => format!("{kind} in {}", origin.object),
                ("", name) => format!("{kind} {name}"),
                (namespace, name) => format!("{kind} {namespace}/{name}"),
            };
            return into.push(Object { origin, value });
        }
    };
    for (number, mut value) in (1..).zip(items) {
        // The API server leaves the kind out of a SecretList's items.
        if let (Some(fields), Some(kind)) = (value.as_object_mut(), kind.strip_suffix("List")) {
            fields.entry("kind").or_insert_with(|| kind.into());
        }
        let object = format!("{}, item {number}", origin.object);
        unpack(Object { origin: Origin { object, ..origin.clone() }, value }, into, report);
    }
}

/// Without the fields that are `null`, as the API server would store all but `providerSpec`.
pub fn pruned(value: &Value) -> Value {
    let Some(fields) = value.as_object() else { return value.clone() };
    let set = fields.iter().filter(|(_, field)| !field.is_null());
    set.map(|(name, field)| (name, pruned(field))).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
