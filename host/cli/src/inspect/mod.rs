//! `rootstock status`, `explain` and `orphans`, which only read.

pub mod explain;
mod gone;
mod history;
pub mod orphans;
mod page;
mod report;
pub mod status;
mod story;
mod text;
mod tree;
