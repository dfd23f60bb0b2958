//! Loads, checks, chooses and calls cloud drivers, for the controller and the command line alike.

mod calls;
pub mod choice;
mod context;
mod counts;
pub mod install;
pub mod interface;
mod metrics;
mod options;
mod route;
mod service;
mod serving;
mod slots;
pub mod swap;

pub use context::{DriverContext, DriverEvent};
pub use options::{BuiltIn, DriverOptions};
pub use route::{Layer, Route};
pub use service::Drivers;
pub use serving::{Availability, Serving, Standing};
