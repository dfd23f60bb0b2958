//! From a new Machine to a running one: launch, initialize, join.

mod fallback;
mod initialize;
mod join;
mod launch;
mod stage;
mod timeout;

pub use join::run;
pub use stage::{Creating, add_finalizer};
pub use timeout::excuse_wait;
