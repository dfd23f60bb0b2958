//! MachineDeployments and MachineSets.
//!
//! A deployment decides how large each of its sets is, and a set makes and deletes Machines to fit.
//! Both count the Machines themselves, never a status, which may lag. They meet the machine half
//! in API objects alone, and write no Machine status.

mod affected;
mod census;
#[cfg(test)]
mod census_tests;
mod deployment;
mod limits;
mod marking;
mod member;
mod memory;
mod ownership;
mod parent;
mod preservation;
mod replacement;
mod replicas;
mod set;
mod set_view;
mod template;
mod validation;

pub use affected::{affected, held_back};
pub use deployment::plan_deployment;
pub use memory::Memory;
pub use set::plan_set;
pub use template::Identity;
pub use validation::{check_deployment, check_selects_some, check_set, check_template};
