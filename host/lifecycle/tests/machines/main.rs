//! The machine half, one behaviour at a time, in the simulated world.

mod arbiter;
mod bad_input;
mod capacity;
mod creation;
mod deletion;
mod drain;
mod drain_volumes;
mod finalizers;
mod freeze;
mod handover;
mod health;
mod in_place;
mod initialization;
mod no_target;
mod node_upkeep;
mod one_vm;
mod own_only;
mod pairing;
mod preservation;
mod rare_sequences;
mod scenes;
mod silence;
mod sweep;
mod tokens;
mod witnesses;
