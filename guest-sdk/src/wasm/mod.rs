//! The component's bindings and imports. Public for `export!` alone.

pub mod bindings;
pub(crate) mod convert;
pub(crate) mod host;
pub(crate) mod imported;
mod transport;
