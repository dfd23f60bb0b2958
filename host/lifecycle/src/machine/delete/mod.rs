//! From a deleted Machine to no VM and no Node: **always-deletable** and **no-leak**.

mod drain;
mod stage;
mod vm;

pub use stage::Deleting;
