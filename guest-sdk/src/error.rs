//! How a call fails.

use std::{fmt, time::Duration};

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Shown as `lastOperation.errorCode` in a Machine's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    Canceled = 1,
    Unknown = 2,
    /// The class or its Secret is wrong.
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    /// No capacity or quota: the autoscaler turns to another pool. Never for throttling.
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    /// Several VMs match one Machine.
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    /// A passing fault.
    Unavailable = 14,
    DataLoss = 15,
    Unauthenticated = 16,
    Uninitialized = 17,
}

impl Code {
    /// Any other number is `Unknown`.
    pub fn from_number(number: u32) -> Self {
        use Code::*;
        #[rustfmt::skip]
        let all = [
            Canceled, InvalidArgument, DeadlineExceeded, NotFound, AlreadyExists, PermissionDenied,
            ResourceExhausted, FailedPrecondition, Aborted, OutOfRange, Unimplemented, Internal,
            Unavailable, DataLoss, Unauthenticated, Uninitialized,
        ];
        all.into_iter().find(|code| *code as u32 == number).unwrap_or(Unknown)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    pub code: Code,
    /// Shown to users in status and Events.
    pub message: String,
    /// The cloud refused the request because of its rate.
    pub throttled: bool,
    /// This call definitely launched or changed nothing. False whenever there is doubt.
    pub nothing_done: bool,
    pub retry_after: Option<Duration>,
    /// Replaces the step state. `None` keeps it.
    pub state: Option<String>,
    /// With [`Code::OutOfRange`]: every VM that matched.
    pub provider_ids: Vec<String>,
}

impl Error {
    /// An error whose outcome is unknown: the cloud may have acted.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            throttled: false,
            nothing_done: false,
            retry_after: None,
            state: None,
            provider_ids: Vec::new(),
        }
    }

    /// A field of the class, or `secret.KEY`, is wrong. Says that nothing was done, so check the
    /// class before the first request.
    pub fn invalid(path: &str, message: impl fmt::Display) -> Self {
        Self::new(Code::InvalidArgument, format!("{path}: {message}")).nothing_done()
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Code::Internal, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message)
    }

    /// The cloud refused a request because of its rate. The host then paces its calls.
    pub fn throttled(message: impl Into<String>) -> Self {
        Self { throttled: true, ..Self::unavailable(message) }
    }

    /// Several VMs bear one Machine's name.
    pub fn several(provider_ids: Vec<String>) -> Self {
        let message = format!("several VMs match: {}", provider_ids.join(", "));
        Self { provider_ids, ..Self::new(Code::OutOfRange, message) }
    }

    #[must_use]
    pub fn nothing_done(self) -> Self {
        Self { nothing_done: true, ..self }
    }

    #[must_use]
    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    #[must_use]
    pub fn with_retry_after(self, wait: impl Into<Option<Duration>>) -> Self {
        Self { retry_after: wait.into(), ..self }
    }

    /// Leaves `state`, as JSON, for the next step.
    #[must_use]
    pub fn with_state(self, state: &impl Serialize) -> Self {
        Self { state: serde_json::to_string(state).ok(), ..self }
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.code, self.message)
    }
}

impl std::error::Error for Error {}
