//! What is known of a Machine's VM. It outlasts the stages, and all of them may read and add to it.

mod calls;
mod evidence;
pub mod identity;
mod known;
mod launches;
pub mod token;

pub use calls::{CREATE, Calls, DELETE, INITIALIZE};
pub use evidence::Verdict;
pub use known::KnownVm;
pub use launches::Launches;
