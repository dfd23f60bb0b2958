//! What is wrong with one field.

use std::fmt;

use crate::{Code, Error};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Such as `providerSpec.disks[0].size`, or `secret.KEY`.
    pub path: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.path, self.message)
    }
}

pub(crate) fn invalid_argument(problems: &[Problem]) -> Error {
    let problems: Vec<String> = problems.iter().map(Problem::to_string).collect();
    Error::new(Code::InvalidArgument, problems.join("; ")).nothing_done()
}
