//! The `machine.sapcloud.io` types, the parts of core objects that the host reads, well-known keys
//! and Go durations.
//!
//! The host changes objects by merge patch alone, so a field that is missing here survives it.
//! Only what it writes implements `Serialize`.

mod class;
mod cluster;
mod crd;
mod decode;
mod deployment;
pub mod duration;
pub mod keys;
mod machine;
mod meta;
mod node;
pub mod quantity;
mod set;
mod word;

pub use class::*;
pub use cluster::*;
pub use crd::crds;
pub use decode::{DecodeError, decode};
pub use deployment::*;
pub use machine::*;
pub use meta::*;
pub use node::*;
pub use set::*;

pub const GROUP: &str = "machine.sapcloud.io";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "machine.sapcloud.io/v1alpha1";
