//! MachineDeployments and MachineSets, the CRDs, and the commands for them, on a real API server.

mod commands;
mod crds;
mod day_two;
mod handover;
mod in_place;
mod inspect;
mod on_call;
mod pool;
mod real_controllers;
mod rollout;
mod safety;
