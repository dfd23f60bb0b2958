//! Gathers the changes to one object into one merge patch.

use rootstock_api::Meta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Action, Kind, Part, Target};

/// Allocates nothing as long as the object is as wanted.
pub struct Edit<'a> {
    kind: Kind,
    meta: &'a Meta,
    part: Part,
    patch: Value,
    locked: bool,
}

impl<'a> Edit<'a> {
    pub fn new(kind: Kind, meta: &'a Meta) -> Self {
        Self { kind, meta, part: Part::Main, patch: Value::Null, locked: false }
    }

    /// Always locked: the status subresource ignores a UID, so only the version keeps a write off a
    /// successor of the name.
    pub fn status(kind: Kind, meta: &'a Meta) -> Self {
        Self { part: Part::Status, locked: true, ..Self::new(kind, meta) }
    }

    /// `None` removes the label.
    pub fn label(&mut self, key: &str, value: Option<&str>) -> &mut Self {
        if self.meta.label(key) != value {
            self.patch["metadata"]["labels"][key] = json!(value);
        }
        self
    }

    /// `None` removes the annotation.
    pub fn annotate(&mut self, key: &str, value: Option<&str>) -> &mut Self {
        if self.meta.annotation(key) != value {
            self.patch["metadata"]["annotations"][key] = json!(value);
        }
        self
    }

    pub fn finalizer(&mut self, finalizer: &str, wanted: bool) -> &mut Self {
        if self.meta.has_finalizer(finalizer) != wanted {
            let mut finalizers = self.meta.finalizers.clone();
            set_finalizer(&mut finalizers, finalizer, wanted);
            self.set(&["metadata", "finalizers"], finalizers).lock();
        }
        self
    }

    /// Sets the value at `path`, which the caller knows to differ.
    pub fn set(&mut self, path: &[&str], value: impl Serialize) -> &mut Self {
        *path.iter().fold(&mut self.patch, |patch, key| &mut patch[*key]) = json!(value);
        self
    }

    /// Changes what differs between two states of the value at `path`.
    pub fn change<T: Serialize + PartialEq>(
        &mut self,
        path: &[&str],
        old: &T,
        new: &T,
    ) -> &mut Self {
        if old != new
            && let Some(difference) = merge_diff(&json!(old), &json!(new))
        {
            self.set(path, difference);
        }
        self
    }

    /// Makes the patch fail if the object has changed, as it must if others write the same field or
    /// list. Without this it holds for any version of the object, but not for a successor of its name.
    pub fn lock(&mut self) -> &mut Self {
        self.locked = true;
        self
    }

    /// `None` if nothing changes.
    pub fn action(&mut self) -> Option<Action> {
        let mut patch = Some(self.patch.take()).filter(|patch| !patch.is_null())?;
        if self.locked {
            patch["metadata"]["resourceVersion"] = json!(self.meta.resource_version);
        } else {
            patch["metadata"]["uid"] = json!(self.meta.uid);
        }
        Some(Action::Patch { target: Target::of(self.kind, self.meta), part: self.part, patch })
    }
}

pub fn set_finalizer(finalizers: &mut Vec<String>, finalizer: &str, wanted: bool) {
    if !wanted {
        finalizers.retain(|each| each != finalizer);
    } else if !finalizers.iter().any(|each| each == finalizer) {
        finalizers.push(finalizer.to_owned());
    }
}

/// The JSON merge patch that turns `before` into `after`. An object that `after` lacks is emptied
/// key by key, since the stored one may hold fields that the host does not know.
fn merge_diff(before: &Value, after: &Value) -> Option<Value> {
    if before == after {
        return None;
    }
    let empty = serde_json::Map::new();
    let (old, new) = match (before, after) {
        (Value::Object(old), Value::Object(new)) => (old, new),
        (Value::Object(old), Value::Null) if !old.is_empty() => (old, &empty),
        _ => return Some(after.clone()),
    };
    let added = new.keys().filter(|key| !old.contains_key(*key));
    let changes = old
        .keys()
        .chain(added)
        .filter_map(|key| Some((key.clone(), merge_diff(&before[key], &after[key])?)));
    let changes: serde_json::Map<String, Value> = changes.collect();
    (!changes.is_empty()).then_some(Value::Object(changes))
}
