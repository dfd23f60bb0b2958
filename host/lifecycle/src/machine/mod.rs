//! The machine half: Machines, their classes and Secrets, Nodes, and the orphan sweep.
//!
//! `record` follows one Machine through its stages: `create`, `serve` and `delete`. Each reads a
//! `view`, keeps its own state, and puts what it wants into a `draft`.

mod certificates;
mod class;
mod create;
mod delete;
mod draft;
mod drain;
mod failure;
mod limits;
mod listings;
mod memory;
mod orphans;
mod outage;
mod record;
mod serve;
mod shared;
mod stage_result;
mod standstill;
mod survey;
mod view;
mod vm;
mod wake;

pub use self::limits::bad_fields;
pub use self::memory::Memory;
pub use self::outage::held_back;
pub use self::wake::{affected, driver_changed, pod_changed};

// What every stage speaks of.
use self::class::{Capacity, ClassState, Classes};
use self::draft::Draft;
use self::drain::{Drains, Goal, Terms};
use self::failure::Failures;
use self::listings::Listings;
use self::shared::Shared;
use self::stage_result::{Fault, StageResult};
use self::view::View;
use self::vm::KnownVm;
