//! Every decision of the controller, with no I/O, async, clock or Kubernetes client.
//!
//! An [`Engine`] is told what the clusters hold and what time it is. It answers with [`Job`]s, and
//! is told what came of each. All that it knows beyond the API objects may be lost at any moment:
//! the price is time, never safety.

mod action;
mod arbiter;
mod backoff;
mod cache;
pub mod driver;
mod edit;
mod engine;
mod entropy;
mod facts;
mod fleet;
mod found;
mod gate;
mod life_stage;
mod machine;
mod node_edit;
mod object;
pub mod outlook;
mod pairing;
mod plan;
pub mod policy;
mod provider_id;
mod report;
mod settings;
mod step;
mod wait;

pub use action::{Action, ApiError, Body, Outcome, Part, Target};
pub use cache::{Cache, Store};
pub use engine::{Engine, Job, JobId, Observation};
pub use fleet::{check_deployment, check_selects_some, check_set, check_template};
pub use found::FoundOrphan;
pub use machine::bad_fields;
pub use object::{Cluster, Kind, Object};
pub use plan::Subject;
pub use provider_id::vm_key;
pub use report::{End, EndReason, Event, Place, Report, Stage};
pub use settings::Settings;

// What every planner speaks of.
use self::arbiter::Turn;
use self::backoff::doubling;
use self::cache::Change;
use self::edit::Edit;
use self::facts::Facts;
use self::life_stage::LifeStage;
use self::plan::{BURST, Plan};
use self::step::{DrainStep, Finished, Purpose, Step, TokenStep};
use self::wait::{Cause, DrainCause, Wait};
