//! The Azure driver against the ARM simulator: alone in the sandbox, and under the real host.

mod account;
mod creation;
mod deletion;
mod fleet;
mod listing;
mod microsoft;
mod packaging;
mod upkeep;
