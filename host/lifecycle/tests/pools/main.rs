//! MachineSets and MachineDeployments, in a simulated world.

mod adoption;
mod clients;
mod conditions;
mod ends;
mod fairness;
mod faults;
mod freeze;
mod history;
mod holds;
mod in_place;
mod invalid;
mod marks;
mod outage;
mod own_node;
mod pool;
mod preservation;
mod random;
mod rare_sequences;
mod repair;
mod replacement;
mod rollout;
mod sets;
mod successor_first;
mod takeover;
mod targeted;
mod windows;
