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

impl StageResult {
    pub fn failing(code: Code, text: String) -> Self {
        Self::Failing(Fault { code: Some(code), text })
    }
}

pub struct Fault {
    /// The autoscaler and Gardener read it.
    pub code: Option<Code>,
    pub text: String,
}

impl From<String> for Fault {
    fn from(text: String) -> Self {
        Self { code: None, text }
    }
}
