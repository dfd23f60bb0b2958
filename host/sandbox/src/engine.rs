//! What lives as long as the process: the compiler, the imports and the connection pool.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::{self, DriverPre};
use crate::driver::Described;
use crate::heap::release_freed_memory;
use crate::instance::Instance;
use crate::network::Clients;
use crate::prepared::{Prepared, Runtime};
use crate::redact::one_line;
use crate::ticker::Ticker;
use crate::{Driver, LoadError, Network, digest, unpack};

/// Compiling takes many times a component's size in memory.
const PARALLEL_COMPILES: usize = 2;

#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    runtime: Arc<Runtime>,
    linker: Linker<Instance>,
    compile_slots: Arc<Semaphore>,
    loaded: Mutex<HashMap<String, Weak<Described>>>,
}

impl Sandbox {
    /// Uses the system's roots, `SSL_CERT_FILE`, `HTTPS_PROXY` and `NO_PROXY`.
    pub fn new() -> anyhow::Result<Self> {
        Self::with_network(Network::default())
    }

    pub fn with_network(network: Network) -> anyhow::Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        bindings::Driver::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
        let (ticker, clients) = (Ticker::start(&engine)?, Arc::new(Clients::new(network)?));
        Ok(Self(Arc::new(Shared {
            runtime: Arc::new(Runtime { engine, ticker, clients }),
            compile_slots: Arc::new(Semaphore::new(PARALLEL_COMPILES)),
            loaded: Mutex::default(),
            linker,
        })))
    }

    /// Compiles a raw or gzipped component, checks it against the interface and has it describe
    /// itself. A component that is still loaded is not compiled again.
    pub async fn load(&self, component: impl Into<Bytes>) -> Result<Driver, LoadError> {
        let component = component.into();
        let (raw, digest) = off_thread(|| {
            let raw = unpack(component)?;
            let digest = digest(&raw);
            Ok((raw, digest))
        })
        .await?;
        if let Some(driver) = self.0.loaded.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(Driver(driver));
        }
        let slot = self.0.compile_slots.clone().acquire_owned().await;
        let sandbox = self.clone();
        let pre = off_thread(move || {
            let pre = sandbox.compile(&raw);
            drop(raw);
            release_freed_memory();
            drop(slot);
            pre
        })
        .await?;
        let prepared = Prepared { runtime: self.0.runtime.clone(), pre, cache: Arc::default() };
        let driver = Driver::describe(prepared, digest.clone()).await?;
        let mut loaded = self.0.loaded.lock();
        loaded.retain(|_, driver| driver.strong_count() > 0);
        loaded.insert(digest, Arc::downgrade(&driver.0));
        Ok(driver)
    }

    fn compile(&self, raw: &[u8]) -> Result<DriverPre<Instance>, LoadError> {
        let words = |error: wasmtime::Error| one_line(&format!("{error:#}"));
        let component = Component::from_binary(&self.0.runtime.engine, raw)
            .map_err(|error| LoadError::Compile(words(error)))?;
        let linked = (self.0.linker.instantiate_pre(&component))
            .map_err(|error| LoadError::Imports(words(error)))?;
        DriverPre::new(linked).map_err(|error| LoadError::Interface(words(error)))
    }
}

/// Not tokio's blocking pool, for which a stopping process would wait.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, LoadError> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new()
        .name("compile".into())
        .stack_size(8 << 20)
        .spawn(move || drop(sender.send(work())))
        .map_err(|error| LoadError::Compile(error.to_string()))?;
    receiver.await.unwrap_or_else(|_| Err(LoadError::Compile("the compiler crashed".into())))
}
