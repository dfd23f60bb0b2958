//! A deterministic [`World`] on a virtual clock around the real [`rootstock_lifecycle::Engine`]:
//! an API server, a cloud with its driver, kubelets, pods and volumes.
//!
//! ```
//! use rootstock_simulation::prelude::*;
//!
//! // Holds the class `small`, its Secret `cloud`, and a running host.
//! let mut world = World::new();
//! world.on(Verb::CreateVm).times(1).lose_reply();
//! world.apply(deployment("pool", 2).with(json!({"spec": {"minReadySeconds": 500}})));
//! world.run_until(mins(5), |world| world.count(Phase::Running) == 2);
//!
//! world.restart();
//! world.patch(Kind::Deployment, "pool", json!({"spec": {"replicas": 1}}));
//! world.run(mins(5));
//! assert_eq!((world.cloud.vms.len(), world.cloud.live().count()), (2, 1));
//! world.assert_silent_for(hours(1));
//! ```
//!
//! A checker judges the promises after every step. A broken one fails the test, as does a host that
//! spins, and a test that fails prints the end of the world's trace.
//!
//! [`seeded`] lets chance write the script.

mod api;
mod checker;
mod cloud;
mod journal;
pub mod objects;
mod request;
pub mod seeded;
mod time;
mod world;

pub use api::{Change, Stored};
pub use checker::{Breach, Promise};
pub use cloud::{Cloud, Flavour, Launching, Life, Vm};
pub use request::{Fault, Request, Verb};
pub use time::{hours, mins, secs};
pub use world::{ClusterSettings, RuleBuilder, World};

/// All that a scripted test needs.
pub mod prelude {
    pub use std::time::Duration;

    pub use rootstock_api::{OperationState, OperationType, Phase, Resource, keys};
    pub use rootstock_lifecycle::driver::{self, Code};
    pub use rootstock_lifecycle::{Action, Cluster, Kind, Outcome, Settings};
    pub use serde_json::{Value, json};

    pub use crate::objects::*;
    pub use crate::{Flavour, Launching, Life, Promise, Request, Verb, World, hours, mins, secs};
}
