//! What is waited for, as a value, and as the text of a status.

mod cause;
pub mod text;

pub use cause::{Cause, DrainCause, JoinObstacle, Wait};
