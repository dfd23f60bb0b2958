//! Why a call failed.

use crate::types;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    /// The driver's own answer.
    #[error("{} (code {})", .0.message, .0.code)]
    Driver(types::Error),
    /// The driver gave no answer.
    #[error(transparent)]
    Fault(Fault),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    /// Already redacted.
    pub message: String,
    /// A request may have left the host, so the outcome is unknown.
    pub request_sent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// The driver trapped or exited.
    Trap,
    Timeout,
    OutOfMemory,
    /// It handed the host more than a reply or its log may hold.
    Flood,
    /// The fence closed.
    Fenced,
    /// An export does not have the interface's type.
    Mismatch,
}

impl Fault {
    /// Raised inside a call, it ends the call, which then fills in `request_sent`.
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), request_sent: false }
    }
}
