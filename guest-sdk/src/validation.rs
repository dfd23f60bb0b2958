//! A class's errors and warnings, by field path.

use serde::de::DeserializeOwned;

use crate::problem::invalid_argument;
use crate::{Class, Problem, Result, json};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Validation {
    /// Any error holds back launches, and nothing else.
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// Equal for classes that the cloud throttles together. Holds no secret.
    pub throttle_scope: String,
    /// Equal only for classes whose listings are equal. Holds no secret. Empty shares with none.
    pub list_scope: String,
    /// The same for [`Notices`](crate::Notices).
    pub notice_scope: String,
    pub(crate) other_extensions: Vec<(String, String)>,
    /// Fields of the wrong type. They were read as empty, so rules about them would mislead.
    pub(crate) unreadable: Vec<String>,
}

impl Validation {
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `providerSpec` as far as it can. A value of the wrong type is an error, and so is an
    /// unknown field that is a near miss of an unset one; other unknown fields are warnings. Give
    /// `T` `#[serde(default)]` and check required fields with [`require`](Self::require), so that
    /// users see all errors at once.
    pub fn read_spec<T: DeserializeOwned>(&mut self, class: &Class) -> Option<T> {
        let reading = json::read_whole(class.provider_spec.as_bytes(), "providerSpec");
        self.unreadable.extend(reading.errors.iter().map(|problem| problem.path.clone()));
        self.errors.extend(reading.errors);
        self.warnings.extend(reading.warnings);
        reading.value
    }

    pub fn error(&mut self, path: impl Into<String>, message: impl Into<String>) {
        let path = path.into();
        let is_within = |outer: &String| {
            let rest = path.strip_prefix(outer.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        if !self.unreadable.iter().any(is_within) {
            self.errors.push(Problem { path, message: message.into() });
        }
    }

    pub fn warn(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.warnings.push(Problem { path: path.into(), message: message.into() });
    }

    /// An error unless `holds`.
    pub fn check(&mut self, holds: bool, path: &str, message: &str) {
        if !holds {
            self.error(path, message);
        }
    }

    /// An error if `value` is blank.
    pub fn require(&mut self, path: &str, value: &str) {
        self.check(!value.trim().is_empty(), path, "is required");
    }

    /// An error unless `value` is empty or one of `allowed`.
    pub fn one_of(&mut self, path: &str, value: &str, allowed: &[&str]) {
        if !value.is_empty() && !allowed.contains(&value) {
            self.error(path, format!("\"{value}\" is not one of {}", allowed.join(", ")));
        }
    }

    /// An error unless the Secret has text under the first of `keys` or one of its aliases.
    pub fn require_secret(&mut self, class: &Class, keys: &[&str]) {
        let ([key, aliases @ ..], None) = (keys, class.secret.first(keys)) else { return };
        if let Some(key) = class.secret.not_text(keys) {
            return self.error(format!("secret.{key}"), crate::inputs::NOT_TEXT);
        }
        let message = match aliases {
            [] => "is required".to_owned(),
            _ => format!("is required (or {})", aliases.join(", ")),
        };
        self.error(format!("secret.{key}"), message);
    }

    /// All errors as one `InvalidArgument`, for a create that must not go on.
    pub fn into_result(self) -> Result<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(invalid_argument(&self.errors)) }
    }
}
