//! From a deleted Machine to no VM and no Node: **always-deletable** and **no-leak**.

mod drain;
mod hooks;
mod reason;
mod stage;
mod vm;

pub use stage::Deleting;
