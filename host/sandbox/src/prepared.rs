//! All that a call needs in order to make an instance.

use std::sync::Arc;

use crate::bindings::DriverPre;
use crate::cache::Cache;
use crate::instance::Instance;
use crate::network::Clients;
use crate::ticker::Ticker;

/// Shared by all components.
pub(crate) struct Runtime {
    pub engine: wasmtime::Engine,
    pub ticker: Ticker,
    pub clients: Arc<Clients>,
}

/// One compiled and linked component.
pub(crate) struct Prepared {
    pub runtime: Arc<Runtime>,
    pub pre: DriverPre<Instance>,
    pub cache: Arc<Cache>,
}
