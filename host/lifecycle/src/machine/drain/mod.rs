//! Emptying a Node within its pods' budgets: **bounded-rollout**.
//!
//! A drain keeps nothing in the API. After a restart it starts from a fresh list of pods, against
//! the same deadline.

mod node;
mod pod;
mod registry;
mod view;
mod volumes;

pub use registry::{Drains, Terms};
pub use view::{DrainView, Goal};
