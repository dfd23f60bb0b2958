//! A request's parameters, in the order in which they were put.

use std::fmt::Display;

#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn of(name: &str, value: &str) -> Self {
        Self(vec![(name.into(), value.into())])
    }

    pub fn put(&mut self, name: &str, value: impl Display) {
        self.push(name, &value);
    }

    pub fn put_some(&mut self, name: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.push(name, &value);
        }
    }

    pub fn put_unless_empty(&mut self, name: &str, value: &str) {
        self.put_some(name, Some(value).filter(|value| !value.is_empty()));
    }

    /// Adds the members of a structure, each under `prefix`.
    pub fn nest(&mut self, prefix: &str, members: Self) {
        for (name, value) in members.0 {
            self.0.push(([prefix, ".", &name].concat(), value));
        }
    }

    pub fn into_pairs(self) -> Vec<(String, String)> {
        self.0
    }

    fn push(&mut self, name: &str, value: &dyn Display) {
        self.0.push((name.into(), value.to_string()));
    }
}
