//! What a stage, or one of its steps, answers.

use crate::Wait;
use crate::driver::Code;

pub enum StageResult {
    Done,
    /// Requests are under way, with nothing to tell yet.
    Busy,
    Waiting(Wait),
    /// It is tried again, but may need a person.
    Failing(Fault),
}

pub struct Fault {
    /// The autoscaler and Gardener read it.
    pub code: Option<Code>,
    pub text: String,
}

impl Fault {
    pub fn new(code: Code, text: String) -> Self {
        Self { code: Some(code), text }
    }
}

impl From<String> for Fault {
    fn from(text: String) -> Self {
        Self { code: None, text }
    }
}
