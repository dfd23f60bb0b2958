//! MachineDeployments and MachineSets, the CRDs, `status` and `explain`, on a real API server.

mod crds;
mod handover;
mod in_place;
mod inspect;
mod pool;
mod real_controllers;
mod rollout;
mod safety;
