//! MachineSets and MachineDeployments, in a simulated world.

mod adoption;
mod clients;
mod conditions;
mod fairness;
mod faults;
mod freeze;
mod history;
mod in_place;
mod invalid;
mod marks;
mod pool;
mod preservation;
mod random;
mod rare_sequences;
mod repair;
mod replacement;
mod rollout;
mod sets;
mod takeover;
mod targeted;
