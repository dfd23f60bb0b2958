//! A promise that was broken.

use std::fmt;

/// Those of `docs/lifecycle.md` that the simulation can see, what holds and windows say, and two that
/// go without saying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    OneVm,
    InitializedFirst,
    AlwaysDeletable,
    NoLeak,
    TwoWitnesses,
    CarefulSweep,
    BoundedRollout,
    NoSilentStall,
    LivingNode,
    OwnOnly,
    SuccessorFirst,
    Hold,
    Window,
    Convergence,
    NoPanicOrSpin,
}

impl Promise {
    pub fn name(self) -> &'static str {
        match self {
            Self::OneVm => "one-vm",
            Self::InitializedFirst => "initialized-first",
            Self::AlwaysDeletable => "always-deletable",
            Self::NoLeak => "no-leak",
            Self::TwoWitnesses => "two-witnesses",
            Self::CarefulSweep => "careful-sweep",
            Self::BoundedRollout => "bounded-rollout",
            Self::NoSilentStall => "no-silent-stall",
            Self::LivingNode => "living-node",
            Self::OwnOnly => "own-only",
            Self::SuccessorFirst => "successor-first",
            Self::Hold => "hold",
            Self::Window => "window",
            Self::Convergence => "convergence",
            Self::NoPanicOrSpin => "no-panic-or-spin",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub promise: Promise,
    /// The name of the object that the trace should follow. Empty for all.
    pub suspect: String,
    pub what: String,
}

impl Breach {
    pub(crate) fn new(promise: Promise, suspect: &str, what: impl Into<String>) -> Self {
        Self { promise, suspect: suspect.to_owned(), what: what.into() }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "breaks {}: {}", self.promise.name(), self.what)
    }
}

pub(crate) type Verdict = Result<(), Breach>;

pub(crate) fn ensure(
    holds: bool,
    promise: Promise,
    suspect: &str,
    what: impl FnOnce() -> String,
) -> Verdict {
    if holds { Ok(()) } else { Err(Breach::new(promise, suspect, what())) }
}
