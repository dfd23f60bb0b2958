//! What a decision asks the outside world to do, and what came of it.

use std::fmt;

use rootstock_api::Meta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::driver;
use crate::object::{Cluster, Kind, Object};

/// Names one API object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub name: String,
    /// A write must reach this very object. Empty means whichever has the name.
    pub uid: String,
}

impl Target {
    pub fn of(kind: Kind, meta: &Meta) -> Self {
        Self { uid: meta.uid.clone(), ..Self::named(kind, &meta.namespace, &meta.name) }
    }

    pub fn named(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned(), uid: String::new() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.name(), self.name)
    }
}

/// JSON that may hold a secret, and so is hidden from debug output.
#[derive(Clone, PartialEq)]
pub struct Body(pub Value);

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("{..}")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `body` is the whole object. Ends in [`Outcome::Object`].
    Create { target: Target, body: Body },
    /// A JSON merge patch that carries its own preconditions. Ends in [`Outcome::Object`].
    Patch { target: Target, part: Part, patch: Value },
    /// With the UID and any `version` as preconditions, and background propagation. Ends in [`Outcome::Object`] if
    /// the reply is an object that has a deletion timestamp and finalizers, else [`Outcome::Done`].
    Delete { target: Target, version: Option<String>, grace_seconds: Option<u32> },
    /// With the UID as a precondition. Ends in [`Outcome::Done`].
    Evict(Target),
    /// A consistent read. Ends in [`Outcome::Object`].
    Read(Target),
    /// A consistent list of the pods of one Node. Ends in [`Outcome::Objects`].
    ListPods { node: String },
    /// A consistent list of all Machines. Ends in [`Outcome::Objects`].
    ListMachines,
    /// Ends in [`Outcome::Done`] if the API server can answer for its storage.
    Probe(Cluster),
    /// Ends in [`Outcome::Driver`].
    Driver(Box<driver::Call>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

impl Action {
    /// The patch from `before` to `after`, which fails if the object has changed since `before`.
    /// `None` if they are equal.
    pub fn edit<T: Serialize>(
        kind: Kind,
        meta: &Meta,
        part: Part,
        before: &T,
        after: &T,
    ) -> Option<Self> {
        let mut patch = merge_diff(&json!(before), &json!(after))?;
        patch["metadata"]["resourceVersion"] = json!(meta.resource_version);
        Some(Self::Patch { target: Target::of(kind, meta), part, patch })
    }

    /// A patch that holds for any version of this object, but not for a successor of its name.
    /// It must not replace a list that others write to. The status subresource ignores UIDs, and
    /// so has no such patch.
    pub fn patch(kind: Kind, meta: &Meta, mut patch: Value) -> Self {
        patch["metadata"]["uid"] = json!(meta.uid);
        Self::Patch { target: Target::of(kind, meta), part: Part::Main, patch }
    }

    /// Adds or removes one finalizer. `None` if it is as wanted.
    pub fn finalizer(kind: Kind, meta: &Meta, finalizer: &str, wanted: bool) -> Option<Self> {
        if meta.has_finalizer(finalizer) == wanted {
            return None;
        }
        let mut after = meta.clone();
        set_finalizer(&mut after, finalizer, wanted);
        let wrapped = |meta: &Meta| json!({"metadata": {"finalizers": meta.finalizers}});
        Self::edit(kind, meta, Part::Main, &wrapped(meta), &wrapped(&after))
    }

    pub fn delete(kind: Kind, meta: &Meta) -> Self {
        // The API server removes at once what it read without a finalizer, even if one has been added
        // since. Whoever added it would take the object for protected.
        let version = meta.finalizers.is_empty().then(|| meta.resource_version.clone());
        Self::Delete { target: Target::of(kind, meta), version, grace_seconds: None }
    }

    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Create { target, .. }
            | Self::Patch { target, .. }
            | Self::Delete { target, .. }
            | Self::Evict(target)
            | Self::Read(target) => Some(target),
            Self::ListPods { .. } | Self::ListMachines | Self::Probe(_) | Self::Driver(_) => None,
        }
    }

    pub fn only_reads(&self) -> bool {
        match self {
            Self::Create { .. } | Self::Patch { .. } | Self::Delete { .. } | Self::Evict(_) => {
                false
            }
            Self::Read(_) | Self::ListPods { .. } | Self::ListMachines | Self::Probe(_) => true,
            Self::Driver(call) => call.request.only_reads(),
        }
    }
}

pub(crate) fn set_finalizer(meta: &mut Meta, finalizer: &str, wanted: bool) {
    if !wanted {
        meta.finalizers.retain(|each| each != finalizer);
    } else if !meta.has_finalizer(finalizer) {
        meta.finalizers.push(finalizer.to_owned());
    }
}

/// The JSON merge patch that turns `before` into `after`. An object that `after` lacks is emptied
/// key by key, since the stored one may hold fields that the host does not know.
pub(crate) fn merge_diff(before: &Value, after: &Value) -> Option<Value> {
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

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Object(Object),
    Objects(Vec<Object>),
    Failed(ApiError),
    Driver(Result<driver::Answer, driver::Error>),
    /// A dry run did not perform it. The subject rests until something that it depends on changes.
    Withheld,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApiError {
    /// The HTTP status, or 0 if none came.
    pub status: u16,
    pub message: String,
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        self.status == 404
    }

    /// A stale precondition, or a name that is taken.
    pub fn is_conflict(&self) -> bool {
        self.status == 409
    }

    /// Whether the request may have taken effect all the same.
    pub fn outcome_unknown(&self) -> bool {
        !(400..500).contains(&self.status)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// An action and what came of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    pub action: Action,
    pub outcome: Outcome,
}
