//! The sandbox, and running, swapping and publishing drivers.

mod canaries;
mod commands;
mod credentials;
mod gentleness;
mod grants;
mod hostile_fleet;
mod hostile_registry;
mod hot_swap;
mod limits;
mod loading;
mod network;
mod overlays;
mod own_cloud;
mod pod_identity;
mod preflight;
mod registries;
mod signatures;
mod support;
mod trial;
