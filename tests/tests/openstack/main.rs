//! The OpenStack driver against the simulator: alone in the sandbox, and under the real host.

mod credentials;
mod deletion;
mod errors;
mod fields;
mod fleet;
mod listing;
mod metadata;
mod one_vm;
mod packaging;
mod status;
mod tenant;
