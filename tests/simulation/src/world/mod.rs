//! The engine, and all that surrounds it.

mod clock;
mod cluster;
mod host;
mod inspect;
mod judging;
mod rules;
mod script;
mod state;
mod trace;
mod transcript;
mod watches;

pub use rules::RuleBuilder;
pub use state::{ClusterSettings, World};
