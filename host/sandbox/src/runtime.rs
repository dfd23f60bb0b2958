//! One of wasmtime's engines, with the host's imports and its clock.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::FullDriver;
use crate::driver::MISFIT;
use crate::exports::Exports;
use crate::redact::one_line;
use crate::ticker::Ticker;

pub(crate) const NO_COMPILE: &str = "the component does not compile";
const NO_IMPORT: &str = "the component imports something that the host does not offer";

pub(crate) struct Runtime {
    engine: Engine,
    pub ticker: Arc<Ticker>,
}

impl Runtime {
    pub fn new(config: &Config) -> Result<Self> {
        let engine = Engine::new(config)?;
        Ok(Self { ticker: Arc::new(Ticker::start(&engine)?), engine })
    }

    pub fn link(
        &self,
        component: impl FnOnce(&Engine) -> wasmtime::Result<Component>,
    ) -> Result<Exports> {
        let failed = |what| {
            move |error: wasmtime::Error| anyhow!("{what}: {}", one_line(&format!("{error:#}")))
        };
        let component = component(&self.engine).map_err(failed(NO_COMPILE))?;
        // Made anew each time, as it is seldom needed and not small.
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        FullDriver::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
        let linked = linker.instantiate_pre(&component).map_err(failed(NO_IMPORT))?;
        Exports::of(linked).map_err(failed(MISFIT))
    }
}
