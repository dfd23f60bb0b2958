//! A driver's only way out: HTTP to granted origins, over connections that outlive its calls.

mod clients;
mod egress;
mod guard;

pub(crate) use clients::Clients;
pub use clients::{Network, install_tls_provider};
pub(crate) use egress::Egress;
pub use egress::{Exchange, FenceCheck, Observer};
pub use guard::is_forbidden_address;
