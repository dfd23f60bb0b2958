//! What lives as long as the process: the compiler and the connection pool.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use wasmtime::component::Component;

use crate::config::config;
use crate::driver::Described;
use crate::exports::Exports;
use crate::heap::release_freed_memory;
use crate::network::Clients;
use crate::precompiled::Precompiled;
use crate::run::Prepared;
use crate::runtime::{NO_COMPILE, Runtime};
use crate::{Driver, Network, cost, digest, unpack};

/// Compiling takes many times a component's size in memory.
const PARALLEL_COMPILES: usize = 2;

#[derive(Clone)]
pub struct Sandbox {
    compiling: Arc<Runtime>,
    /// Apart, as an engine has one way to make all its code executable.
    precompiled: Arc<Runtime>,
    clients: Arc<Clients>,
    compile_slots: Arc<Semaphore>,
    loaded: Arc<Mutex<HashMap<String, Weak<Described>>>>,
}

impl Sandbox {
    /// Uses the system's roots, `SSL_CERT_FILE`, `HTTPS_PROXY` and `NO_PROXY`.
    pub fn new() -> Result<Self> {
        Self::with_network(Network::default())
    }

    pub fn with_network(network: Network) -> Result<Self> {
        Ok(Self {
            compiling: Arc::new(Runtime::new(&config())?),
            precompiled: Arc::new(Runtime::new(&Precompiled::config())?),
            clients: Arc::new(Clients::new(network)?),
            compile_slots: Arc::new(Semaphore::new(PARALLEL_COMPILES)),
            loaded: Arc::default(),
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
        let (runtime, exports) = match Precompiled::of(&raw) {
            Some(code) => (&self.precompiled, self.precompiled.link(|engine| code.open(engine))?),
            None => (&self.compiling, self.compile(raw).await?),
        };
        let (ticker, clients) = (runtime.ticker.clone(), self.clients.clone());
        let (cache, spares, declared) = Default::default();
        let prepared = Arc::new(Prepared { exports, ticker, clients, cache, spares, declared });
        let driver = Driver::describe(prepared, digest.clone()).await?;
        let mut loaded = self.loaded.lock();
        loaded.retain(|_, driver| driver.strong_count() > 0);
        loaded.insert(digest, Arc::downgrade(&driver.own));
        Ok(driver)
    }

    async fn compile(&self, raw: Bytes) -> Result<Exports> {
        let raw = off_thread(|| cost::check(&raw).map(|()| raw)).await?;
        let slot = self.compile_slots.clone().acquire_owned().await;
        let runtime = self.compiling.clone();
        off_thread(move || {
            let exports = runtime.link(|engine| Component::from_binary(engine, &raw));
            drop(raw);
            release_freed_memory();
            drop(slot);
            exports
        })
        .await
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
