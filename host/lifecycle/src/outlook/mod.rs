//! What stored objects show of their waits and next steps, for the command line.

mod marks;
mod next;
mod rollout;
mod scene;
mod waiting;

pub use crate::wait::text::{count, plain};
pub use marks::{MachineMarks, PoolMarks};
pub use rollout::{Revision, Rollout};
pub use scene::Scene;
pub use waiting::{Waiting, is_ready, of_set};
