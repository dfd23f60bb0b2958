//! `rootstock status` and `rootstock explain`. Both only read, and only the control cluster.

pub mod cluster;
pub mod explain;
mod mirror;
mod report;
pub mod status;
mod story;
mod text;
mod tree;
