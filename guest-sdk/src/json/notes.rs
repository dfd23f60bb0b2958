//! What a reading has to say about a document.

use std::{cell::RefCell, fmt};

use serde::de::{Expected, Unexpected};
use serde_json::Value;

use crate::Problem;

/// Bounds the answer to a huge, wrong document.
const MOST_PROBLEMS: usize = 100;
/// Names that are less alike than this, from 0 to 1, are not suggested.
const LEAST_LIKENESS: f64 = 0.75;
const MOST_SLIPS: usize = 3;
const LONGEST_COMPARED_NAME: usize = 100;

#[derive(Default)]
pub struct Notes {
    refuses_near_misses: bool,
    errors: RefCell<Vec<Problem>>,
    warnings: RefCell<Vec<Problem>>,
}

impl Notes {
    pub fn refusing_near_misses() -> Self {
        Self { refuses_near_misses: true, ..Self::default() }
    }

    pub fn wrong_type(&self, path: &str, expected: &str, found: &Value) {
        let found = match found {
            Value::Null => return,
            Value::Bool(_) | Value::Number(_) => found.to_string(),
            Value::String(_) => "a string".into(),
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
        };
        push(&self.errors, path, format!("must be {expected}, not {found}"));
    }

    pub fn unknown_field(
        &self,
        path: &str,
        name: &str,
        known: &[&str],
        is_set: &dyn Fn(&str) -> bool,
    ) {
        let unset = known.iter().filter(|other| self.refuses_near_misses && !is_set(other));
        if let Some((_, meant)) = unset.filter_map(|other| Some((slips(name, other)?, other))).min()
        {
            return push(&self.errors, path, format!("unknown field; did you mean {meant}?"));
        }
        let message = match nearest(name, known) {
            Some(nearest) => format!("unknown field, ignored; did you mean {nearest}?"),
            None => "unknown field, ignored".into(),
        };
        push(&self.warnings, path, message);
    }

    pub fn repeated_field(&self, path: &str, winner: &str) {
        push(&self.warnings, path, format!("ignored, because {winner} is also set"));
    }

    pub fn fail(&self, failure: Failure, root: &str) {
        let Cause { path, message, .. } = *failure.at(root).0;
        push(&self.errors, &path.unwrap_or_default(), message);
    }

    pub fn into_lists(self) -> (Vec<Problem>, Vec<Problem>) {
        (self.errors.into_inner(), self.warnings.into_inner())
    }
}

fn push(list: &RefCell<Vec<Problem>>, path: &str, message: String) {
    let mut list = list.borrow_mut();
    if list.len() < MOST_PROBLEMS {
        list.push(Problem { path: path.into(), message });
    }
}

fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if name.len() > LONGEST_COMPARED_NAME {
        return None;
    }
    let name = name.to_ascii_lowercase();
    let likeness = |other: &str| strsim::jaro_winkler(&name, &other.to_ascii_lowercase());
    let ranked = known.iter().map(|other| (likeness(other), *other));
    let (likeness, nearest) = ranked.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= LEAST_LIKENESS).then_some(nearest)
}

/// How many letters are wrong, missing, extra or swapped, if that is few enough for a slip.
fn slips(name: &str, known: &str) -> Option<usize> {
    if name.len() > LONGEST_COMPARED_NAME {
        return None;
    }
    let [name, known] = [name, known].map(|it| it.to_ascii_lowercase().replace(['_', '-'], ""));
    let most = (name.len().max(known.len()) / 3).clamp(1, MOST_SLIPS);
    Some(strsim::osa_distance(&name, &known)).filter(|slips| *slips <= most)
}

/// Ends a reading. Boxed, since every field of every type passes one on.
#[derive(Debug)]
pub struct Failure(Box<Cause>);

#[derive(Debug)]
struct Cause {
    /// Serde raises a failure without a path; the nearest enclosing value supplies one.
    path: Option<String>,
    field: Option<&'static str>,
    message: String,
}

impl Failure {
    #[inline(never)]
    fn new(field: Option<&'static str>, message: String) -> Self {
        Self(Box::new(Cause { path: None, field, message }))
    }

    #[inline(never)]
    pub fn at(mut self, path: &str) -> Self {
        self.0.path.get_or_insert_with(|| match self.0.field {
            Some(field) => format!("{path}.{field}"),
            None => path.into(),
        });
        self
    }
}

impl serde::de::Error for Failure {
    // By default these two would show the value, and bring the printing of floats into every component.
    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("must be {expected}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(None, message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(Some(field), "is required".into())
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(Some(field), "is set twice".into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Failure {}
