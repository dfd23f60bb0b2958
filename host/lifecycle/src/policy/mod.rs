//! The annotations by which operators steer a running fleet: what each says, and what is wrong with one.

pub mod fallback;
mod faults;
pub mod hold;
pub mod hooks;
pub mod replacement;
pub mod window;

pub use faults::annotation_faults;
pub(crate) use faults::faults_among;
