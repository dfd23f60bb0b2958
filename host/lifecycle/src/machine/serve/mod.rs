//! Looking after a Machine that has run: health, in-place updates, preservation and its Node.

mod health;
mod in_place;
mod preservation;
mod upkeep;

pub use health::advance;
pub use preservation::preserve;
pub use upkeep::{Upkeep, taint_exposed_node};
