//! What these tests share.

mod components;
mod operator;
mod registry;
mod sandbox;
mod scripted;
mod server;

pub use components::*;
pub use operator::*;
pub use registry::Registry;
pub use rootstock_tests::harness::*;
pub use sandbox::*;
pub use scripted::*;
pub use server::Server;
