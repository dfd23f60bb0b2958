//! Connections that outlive a call, and the addresses that none may go to.

mod clients;
mod guard;
mod proxy;
mod tls;

pub use clients::{Clients, Network, install_tls_provider};
pub use guard::is_forbidden_address;
pub(crate) use guard::{Forbidden, literal_address};
pub(crate) use tls::Tls;
