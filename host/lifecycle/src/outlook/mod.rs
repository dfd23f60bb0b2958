//! What stored objects show of their waits and next steps, for `status` and `explain`.

mod next;
mod waiting;

pub use next::next_step;
pub use waiting::{Waiting, count, is_ready, of_deployment, of_machine, of_set};
