//! What lives as long as the process: the compiler, the imports and the connection pool.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::FullDriver;
use crate::driver::{Described, MISFIT};
use crate::exports::Exports;
use crate::heap::release_freed_memory;
use crate::instance::Instance;
use crate::network::Clients;
use crate::redact::one_line;
use crate::run::Prepared;
use crate::ticker::Ticker;
use crate::{Driver, Network, cost, digest, unpack};

/// Compiling takes many times a component's size in memory.
const PARALLEL_COMPILES: usize = 2;
const MEMORY_HEADROOM: u64 = 8 << 20;
const NO_COMPILE: &str = "the component does not compile";
const NO_IMPORT: &str = "the component imports something that the host does not offer";

#[derive(Clone)]
pub struct Sandbox {
    ticker: Arc<Ticker>,
    clients: Arc<Clients>,
    linker: Arc<Linker<Instance>>,
    compile_slots: Arc<Semaphore>,
    loaded: Arc<Mutex<HashMap<String, Weak<Described>>>>,
}

impl Sandbox {
    /// Uses the system's roots, `SSL_CERT_FILE`, `HTTPS_PROXY` and `NO_PROXY`.
    pub fn new() -> Result<Self> {
        Self::with_network(Network::default())
    }

    pub fn with_network(network: Network) -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
        // By default each call would reserve 4 GiB of address space. A memory that outgrows this moves.
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(MEMORY_HEADROOM)
            .memory_guard_size(64 << 10);
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        FullDriver::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
        Ok(Self {
            ticker: Arc::new(Ticker::start(&engine)?),
            clients: Arc::new(Clients::new(network)?),
            compile_slots: Arc::new(Semaphore::new(PARALLEL_COMPILES)),
            loaded: Arc::default(),
            linker: Arc::new(linker),
        })
    }

    /// Compiles a raw or gzipped component, checks it against the interface and has it describe
    /// itself. A component that is still loaded is not compiled again.
    pub async fn load(&self, component: impl Into<Bytes>) -> Result<Driver> {
        let component = component.into();
        let (raw, digest) = off_thread(|| {
            let raw = unpack(component)?;
            let digest = digest(&raw);
            Ok((raw, digest))
        })
        .await?;
        if let Some(driver) = self.loaded.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(Driver { own: driver, overlay: None });
        }
        let raw = off_thread(|| cost::check(&raw).map(|()| raw)).await?;
        let slot = self.compile_slots.clone().acquire_owned().await;
        let sandbox = self.clone();
        let exports = off_thread(move || {
            let exports = sandbox.compile(&raw);
            drop(raw);
            release_freed_memory();
            drop(slot);
            exports
        })
        .await?;
        let (ticker, clients) = (self.ticker.clone(), self.clients.clone());
        let (cache, spares, declared) = Default::default();
        let prepared = Arc::new(Prepared { exports, ticker, clients, cache, spares, declared });
        let driver = Driver::describe(prepared, digest.clone()).await?;
        let mut loaded = self.loaded.lock();
        loaded.retain(|_, driver| driver.strong_count() > 0);
        loaded.insert(digest, Arc::downgrade(&driver.own));
        Ok(driver)
    }

    fn compile(&self, raw: &[u8]) -> Result<Exports> {
        let failed = |what| {
            move |error: wasmtime::Error| anyhow!("{what}: {}", one_line(&format!("{error:#}")))
        };
        let linker = &self.linker;
        let component = Component::from_binary(linker.engine(), raw).map_err(failed(NO_COMPILE))?;
        let linked = linker.instantiate_pre(&component).map_err(failed(NO_IMPORT))?;
        Exports::of(linked).map_err(failed(MISFIT))
    }
}

/// Not tokio's blocking pool, for which a stopping process would wait.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new()
        .name("compile".into())
        .stack_size(8 << 20)
        .spawn(move || drop(sender.send(work())))
        .map_err(|error| anyhow!("{NO_COMPILE}: {error}"))?;
    receiver.await.unwrap_or_else(|_| Err(anyhow!("{NO_COMPILE}: the compiler crashed")))
}
