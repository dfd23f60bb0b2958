//! Gathers the changes to one object into one merge patch.

use rootstock_api::Meta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::action::{Action, Part, Target, merge_diff};
use crate::object::Kind;
use crate::plan::Plan;

/// Allocates nothing as long as the object is as wanted.
pub struct Edit<'a> {
    kind: Kind,
    meta: &'a Meta,
    patch: Value,
    guarded: bool,
}

impl<'a> Edit<'a> {
    pub fn new(kind: Kind, meta: &'a Meta) -> Self {
        Self { kind, meta, patch: Value::Null, guarded: false }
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

    /// Makes the patch fail if the object has changed, as it must if others write the same field.
    pub fn guard(&mut self) -> &mut Self {
        self.guarded = true;
        self
    }

    /// Adds the patch to `plan`. False if nothing changes.
    pub fn plan(&mut self, plan: &mut Plan, reason: &str) -> bool {
        self.action().map(|action| plan.act(action, reason)).is_some()
    }

    /// `None` if nothing changes.
    pub fn action(&mut self) -> Option<Action> {
        let mut patch = Some(self.patch.take()).filter(|patch| !patch.is_null())?;
        if !self.guarded {
            return Some(Action::patch(self.kind, self.meta, patch));
        }
        patch["metadata"]["resourceVersion"] = json!(self.meta.resource_version);
        Some(Action::Patch { target: Target::of(self.kind, self.meta), part: Part::Main, patch })
    }
}
