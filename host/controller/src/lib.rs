//! Watches the clusters, asks lifecycle and performs its answers.
//!
//! [`run`] is the whole controller. `examples/embedded` starts it with a driver of its own.

mod client;
mod clusters;
mod driver_maps;
pub mod drivers;
mod events;
mod fence;
mod host;
mod kind_observer;
mod leader;
mod lease;
mod metrics;
mod options;
mod reader;
mod reconciler;
mod server;
mod token_bucket;
mod watcher;

pub use leader::run;
pub use lease::Holder;
pub use options::{Election, Kubeconfig, Options};
pub use reader::Reader;
pub use rootstock_lifecycle::Settings;
