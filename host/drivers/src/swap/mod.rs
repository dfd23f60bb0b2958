//! Keeps each route's driver in step with its ConfigMap: [`Swap`] decides, and a task performs.

mod check;
mod state;
mod task;
mod trial;
mod writer;

pub use state::{Candidate, Lease, Outcome, Step, Swap};
pub(crate) use task::Task;
