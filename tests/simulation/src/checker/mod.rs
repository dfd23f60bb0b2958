//! Judges the design's promises from the truth: what the API server and the cloud hold, and what
//! the host asked of them. It shares no code with the planner and never reads the host's memory.

mod availability;
mod breach;
mod creation;
mod drain;
mod failure;
mod holds;
mod living;
mod ownership;
mod pools;
mod removal;
mod replacement;
mod rules;
mod surge;
mod sweep;
mod truth;
mod waits;
mod windows;

pub use breach::{Breach, Promise};
pub(crate) use breach::{Verdict, ensure};
pub(crate) use rules::Checker;
pub(crate) use truth::Truth;
