//! A driver's only way out: HTTP to granted origins, authenticated by the host where it holds the
//! credentials.

mod gate;
mod hooks;
mod line;
mod reply;

pub(crate) use gate::Egress;
pub(crate) use hooks::Hooks;
pub use hooks::{Exchange, FenceCheck, Next, NoReply, Observer, RateLimitObserver, Tap, Tapped};
pub(crate) use line::Line;
