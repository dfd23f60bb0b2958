//! The sandbox, and running, swapping and publishing drivers.

mod commands;
mod gentleness;
mod grants;
mod hostile_fleet;
mod hostile_registry;
mod hot_swap;
mod limits;
mod loading;
mod network;
mod preflight;
mod registries;
mod signatures;
mod support;
