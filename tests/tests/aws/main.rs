//! The AWS component: in the sandbox against moto and the simulator, and under the real host.

mod component;
mod environment;
mod fleet;
mod moto;
mod subject;
mod upkeep;
