//! Running a driver by hand against a class's cloud, with no cluster.

pub mod call;
pub mod conformance;
mod subject;
mod traffic;
