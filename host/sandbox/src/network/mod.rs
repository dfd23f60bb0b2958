//! A driver's only way out: HTTP to granted origins, over connections that outlive its calls.

mod clients;
mod egress;
mod guard;
mod proxy;

pub use clients::{Clients, Network, install_tls_provider};
pub(crate) use egress::Egress;
pub use egress::{Exchange, FenceCheck, Observer};
pub use guard::is_forbidden_address;
