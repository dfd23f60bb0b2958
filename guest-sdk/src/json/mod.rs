//! Reads JSON as Gardener's providers do, into any type that derives `Deserialize`.
//!
//! - Field names match ignoring case; of several spellings the exact one wins.
//! - A field that is `null` is absent. In a list or a map, `null` is the empty value.
//! - An unknown field is skipped, with a warning that gives the nearest known name.
//! - Every value of the wrong type is an error with its path.
//!
//! Below `#[serde(flatten)]` or `#[serde(untagged)]`, serde's stricter rules apply instead.

mod deserializer;
mod notes;
mod values;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Problem, Result, problem::invalid_argument};
use deserializer::Lenient;
use notes::Notes;
pub use values::{fingerprint, items, text, without_empty};

#[derive(Debug)]
#[non_exhaustive]
pub struct Reading<T> {
    /// As much as could be read: a value of the wrong type is taken as empty.
    pub value: Option<T>,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl<T> Reading<T> {
    /// The value if there was no error, else all errors as one `InvalidArgument`.
    pub fn into_result(self) -> Result<T> {
        self.value.filter(|_| self.errors.is_empty()).ok_or_else(|| invalid_argument(&self.errors))
    }
}

/// Reads a document. Paths begin with `root`.
pub fn read<T: DeserializeOwned>(json: &[u8], root: &str) -> Reading<T> {
    read_with(json, root, Notes::default())
}

/// Like [`read`], for a `T` that has every field. An unknown field that is a near miss of an unset
/// one is then an error, since what it asks for would silently not happen.
pub(crate) fn read_whole<T: DeserializeOwned>(json: &[u8], root: &str) -> Reading<T> {
    read_with(json, root, Notes::refusing_near_misses())
}

/// Like [`read`], for a document that is already parsed.
pub fn read_value<T: DeserializeOwned>(json: &Value, root: &str) -> Reading<T> {
    read_value_with(json, root, Notes::default())
}

fn read_with<T: DeserializeOwned>(json: &[u8], root: &str, notes: Notes) -> Reading<T> {
    match parse(json, root) {
        Ok(value) => read_value_with(&value, root, notes),
        Err(problem) => Reading { value: None, errors: vec![problem], warnings: Vec::new() },
    }
}

fn read_value_with<T: DeserializeOwned>(json: &Value, root: &str, notes: Notes) -> Reading<T> {
    let value = T::deserialize(Lenient::new(json, root.to_owned(), &notes));
    let value = value.map_err(|failure| notes.fail(failure, root)).ok();
    let (errors, warnings) = notes.into_lists();
    Reading { value, errors, warnings }
}

fn parse(json: &[u8], root: &str) -> Result<Value, Problem> {
    serde_json::from_slice(json)
        .map_err(|error| Problem { path: root.into(), message: format!("is not JSON: {error}") })
}
