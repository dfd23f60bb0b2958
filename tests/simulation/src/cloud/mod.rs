//! A cloud and its driver, which answers as `wit/driver.wit` demands.

mod aws;
mod azure;
mod calls;
mod state;
mod vm;

pub use calls::OTHER_ACCOUNT;
pub use state::{Cloud, Launching};
pub use vm::{Flavour, Life, Vm};
