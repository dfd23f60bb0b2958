//! The GCP driver against the simulator of Compute Engine: alone in the sandbox, and under the real
//! host.

mod creation;
mod credentials;
mod deletion;
mod fields;
mod fleet;
mod google;
mod lookups;
mod packaging;
mod subject;
mod upkeep;
