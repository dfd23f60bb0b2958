//! The path of a running controller's calls: batching, pacing, a free slot, and metrics.

mod admission;
mod batch;
mod caller;
mod pace;
mod pacer;

pub use batch::Batches;
pub use caller::Caller;
pub use pacer::Lane;
