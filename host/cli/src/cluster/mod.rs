//! The control cluster, as every command finds, reads and names it.

mod connection;
mod leases;
mod mirror;
mod names;

pub use connection::{Cluster, ClusterFlags, config_in, is_name};
pub use leases::lease_warning;
pub use mirror::{FleetFlags, Mirror};
pub use names::{Name, everything, spell};
