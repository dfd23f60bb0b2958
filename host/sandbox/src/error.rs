//! Why a component was not loaded, and why a call failed.

use crate::types;

pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("cannot read {path}: {cause}")]
    Read { path: String, cause: std::io::Error },
    #[error("the component is larger than {} MiB when unpacked", MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    #[error("the component's gzip data is damaged: {0}")]
    Unpack(std::io::Error),
    #[error("not a WebAssembly component")]
    NotWasm,
    #[error("a core WebAssembly module, not a component; build it for the target wasm32-wasip2")]
    CoreModule,
    #[error("the component does not compile: {0}")]
    Compile(String),
    #[error("the component imports something that the host does not offer: {0}")]
    Imports(String),
    #[error("the component does not fit the interface rootstock:driver@1.0.0: {0}")]
    Interface(String),
    #[error("the component cannot describe itself: {0}")]
    Describe(String),
}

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

/// Raised inside a call to end it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Overrun {
    #[error("the driver went past its memory limit of {} MiB", .0 >> 20)]
    Memory(usize),
    #[error("the driver flooded its log")]
    Log,
}
