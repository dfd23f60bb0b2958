//! Between lifecycle's types and those of `wit/driver.wit`. Every answer is judged on the way.

pub mod answer;
mod invocation;
mod validation;

pub use answer::Failure;
pub use invocation::Invocation;
pub use validation::{has_repeatable_launch, largest_batch};
