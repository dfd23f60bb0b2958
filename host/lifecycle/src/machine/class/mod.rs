//! Classes: their Secrets, their drivers' verdicts, their capacity, and when they may disappear.

mod blueprint;
mod capacity;
mod finalizers;
mod state;
mod validation;

pub use blueprint::{Blueprint, TagRecord, tags_in_doubt};
pub use capacity::{Admission, Capacity};
pub use finalizers::{plan_class, plan_secret};
pub use state::{ClassState, Classes, absence_window, deletion_window};
