//! What a cloud driver is asked, what it answers, and which classes may launch.

mod call;
mod class;

pub use call::*;
pub use class::{ClassFault, class_faults, merge_secrets, misspelt_placeholders};
