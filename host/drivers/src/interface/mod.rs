//! Between lifecycle's types and those of `wit/driver.wit`. Every answer is judged on the way.

pub mod answer;
mod invocation;

pub use answer::Failure;
pub use invocation::{Invocation, largest_batch};
