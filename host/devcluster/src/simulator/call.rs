//! A request to any cloud, and how one is refused.

/// What a call is for. The fake cloud takes each as a POST of JSON to its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Makes a VM or one of its parts.
    Launch,
    Describe,
    Initialize,
    Terminate,
    /// Searches an index, such as that of tags.
    List,
    Notices,
    Tag,
    SignIn,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub operation: Operation,
    /// The cloud's own, such as `RunInstances`.
    pub name: String,
    /// Of a listing. The first is 1.
    pub page: usize,
    /// How many it asks about.
    pub machines: usize,
    pub refusal: Option<Refusal>,
}

impl Call {
    pub fn new(operation: Operation, name: impl Into<String>) -> Self {
        Self { operation, name: name.into(), page: 1, machines: 1, refusal: None }
    }
}

/// Some of a cloud's calls: those of one operation or name, or those that a function accepts.
pub trait Calls: Send + 'static {
    fn include(&self, call: &Call) -> bool;
}

impl Calls for Operation {
    fn include(&self, call: &Call) -> bool {
        call.operation == *self
    }
}

impl Calls for &'static str {
    fn include(&self, call: &Call) -> bool {
        call.name == *self
    }
}

impl<F: Fn(&Call) -> bool + Send + 'static> Calls for F {
    fn include(&self, call: &Call) -> bool {
        self(call)
    }
}

/// An error in the cloud's own terms.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u16,
    pub code: String,
    pub message: String,
    /// Seconds.
    pub retry_after: Option<u64>,
}

impl Refusal {
    pub fn new(status: u16, code: impl ToString, message: impl Into<String>) -> Self {
        Self { status, code: code.to_string(), message: message.into(), retry_after: None }
    }
}
