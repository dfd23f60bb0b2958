//! Looking after a Machine that has run: health, updates, preservation, drift, tags and its Node.

mod drift;
mod health;
mod in_place;
mod preservation;
mod requests;
mod stage;
mod tags;
mod upkeep;

pub use preservation::preserve;
pub use stage::Serving;
pub use upkeep::{Upkeep, taint_exposed_node};
