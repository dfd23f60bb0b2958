//! Every decision of the controller, with no I/O, async, clock or Kubernetes client.
//!
//! An [`Engine`] is told what the clusters hold and what time it is. It answers with [`Job`]s, and
//! is told what came of each. All that it knows beyond the API objects may be lost at any moment:
//! the price is time, never safety.

mod action;
mod backoff;
mod cache;
pub mod driver;
mod engine;
mod fleet;
mod machine;
mod object;
mod pairing;
mod plan;
mod settings;

pub use action::{Action, ApiError, Body, Finished, Outcome, Part, Target};
pub use cache::{Cache, Store};
pub use engine::{Engine, Job, JobId, Observation};
pub use fleet::{check_deployment, check_set};
pub use object::{Cluster, Kind, Object};
pub use pairing::vm_key;
pub use plan::{Event, Place, Report, Stage, Subject};
pub use settings::Settings;
