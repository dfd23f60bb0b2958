//! The operator's `rootstock driver` commands.

mod flags;
pub mod inspect;
pub mod install;
pub mod list;
mod preflight;
pub mod promote;
pub mod push;
pub mod rollback;
mod site;

pub use flags::{DriverFlags, parse_variable};
pub use site::{Site, is_about};
