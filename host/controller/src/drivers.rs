//! What a program needs in order to give the controller its drivers.

pub use rootstock_drivers::{BuiltIn, DriverOptions};
pub use rootstock_sandbox::HostPattern;
