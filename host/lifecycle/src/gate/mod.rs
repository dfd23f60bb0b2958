//! The one place that decides to destroy something. Each rule takes a reason with its evidence, and
//! answers with a permit or with what to wait for. A plan takes no such action without a permit.

mod cut;
mod deletion;
mod failure;
pub mod orphan;
mod own_node;
mod permit;
mod pods;
pub mod replacement;

pub use cut::{Cut, cut, disturb, renew, shrink};
pub use deletion::{Deletion, VmSign, begin_drain, end_vm, heir, remove_node, trust_absence};
pub use failure::{Failure, FailurePermit, Repairs};
pub use own_node::{leave_node, machine_awaiting_successor};
pub use permit::{Permit, VmPermit, needs_permit};
pub use pods::{DrainLimit, ForcePermit, Refusals, force_drain, force_pod};
