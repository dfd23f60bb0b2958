//! All that an instance can see of the host.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Result};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::access::{Entries, USER_DATA};
use crate::bindings::{host, rate_limits, types};
use crate::cache::{Cache, Key};
use crate::egress::{Egress, Line};
use crate::log::Log;
use crate::redact::Redactor;
use crate::{Fault, FaultKind, Grants, token_file};

// Each of these takes memory of the host's, outside the guest's limit.
const MAX_RESOURCES: usize = 1024;
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_TABLE_ELEMENTS: usize = 250_000;

/// What an instance is given for one call.
pub(crate) struct Task {
    pub line: Arc<Line>,
    pub redactor: Redactor,
    pub credentials: [u8; 32],
    pub below: Option<Box<dyn Any + Send + Sync>>,
    pub reads_token_files: bool,
}

pub(crate) struct Instance {
    pub allowance: Allowance,
    /// Before `table`, so that it is dropped before any request's body is.
    pub egress: Egress,
    pub log: Log,
    pub redactor: Redactor,
    /// The driver below an overlay. Opaque here, as it is made of instances itself.
    pub below: Option<Box<dyn Any + Send + Sync>>,
    pub credentials: [u8; 32],
    /// Not where the host holds the credentials, nor in an overlay.
    reads_token_files: bool,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    table: ResourceTable,
    cache: Arc<Mutex<Cache>>,
}

impl Instance {
    pub fn new(task: Task, cache: Arc<Mutex<Cache>>) -> Self {
        let Task { line, redactor, credentials, below, reads_token_files } = task;
        let grants = &line.grants;
        let log = Log::new(redactor.longest());
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi.stdout(log.clone()).stderr(log.clone()).max_random_size(MAX_RANDOM_BYTES);
        for (name, value) in &grants.env {
            wasi.env(name, value);
        }
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HEADER_BYTES);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self {
            allowance: Allowance { limit: grants.limits.memory, memory: 0, table_elements: 0 },
            credentials,
            below,
            reads_token_files,
            wasi: wasi.build(),
            egress: Egress::new(line),
            log,
            redactor,
            http,
            table,
            cache,
        }
    }

    /// Takes on a further call of an overlay with the same credentials, and so the same environment.
    pub fn resume(&mut self, Task { line, redactor, below, .. }: Task) {
        self.allowance.limit = line.grants.limits.memory;
        self.log.restart(redactor.longest());
        (self.egress, self.redactor, self.below) = (Egress::new(line), redactor, below);
    }

    /// Such as a stream, or a request that is still open.
    pub fn holds_resources(&self) -> bool {
        !self.table.is_empty()
    }

    /// Lets go of its call's hooks and of the driver below.
    pub fn disconnect(&mut self) {
        self.egress = Egress::new(Arc::new(self.egress.line.closed()));
        self.below = None;
    }

    fn cache_key(&self, name: String) -> Key {
        Key { credentials: self.credentials, name }
    }
}

/// The environment counts, since it may name another endpoint.
pub(crate) fn credentials(secret: &Entries, grants: &Grants) -> [u8; 32] {
    let secret = secret.iter().filter(|(key, _)| key != USER_DATA);
    let secret = secret.map(|(key, value)| (b's', key, value.as_slice()));
    let env = grants.env.iter().map(|(name, value)| (b'e', name, value.as_bytes()));
    let pod = grants.pod.env.iter().map(|(name, value)| (b'p', name, value.as_bytes()));
    let mut hash =
        Sha256::new_with_prefix(Vec::from_iter(grants.pod.allowed.iter().map(|it| *it as u8)));
    for (origin, key, value) in secret.chain(env).chain(pod) {
        hash.update([origin]);
        for part in [key.as_bytes(), value] {
            hash.update(part.len().to_le_bytes());
            hash.update(part);
        }
    }
    hash.finalize().into()
}

impl types::Host for Instance {}

impl host::Host for Instance {
    fn log(&mut self, level: host::Level, message: String) -> Result<()> {
        Ok(self.log.message(level, &message, &self.redactor)?)
    }

    fn cache_get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.cache.lock().get(&self.cache_key(key)))
    }

    fn cache_put(&mut self, key: String, value: Vec<u8>, ttl_milliseconds: u64) -> Result<()> {
        self.cache.lock().put(self.cache_key(key), value, Duration::from_millis(ttl_milliseconds));
        Ok(())
    }

    fn cache_remove(&mut self, key: String) -> Result<()> {
        self.cache.lock().remove(&self.cache_key(key));
        Ok(())
    }

    fn read_token_file(&mut self, secret_key: String) -> Result<Result<Vec<u8>, String>> {
        if !self.reads_token_files {
            return Ok(Err("the host withholds the credentials from this component".into()));
        }
        let token = token_file::read(
            &self.redactor.secret,
            &secret_key,
            &self.egress.line.grants.read_dirs,
        );
        Ok(token.inspect(|token| self.redactor.hide(token)))
    }
}

impl rate_limits::Host for Instance {
    fn report(&mut self, remaining: u32, limit: u32) -> Result<()> {
        self.egress.line.hooks.rate_limits.iter().for_each(|observer| observer(remaining, limit));
        Ok(())
    }
}

impl WasiView for Instance {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Instance {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.egress }
    }
}

/// Counts over all memories and tables, as a component may have many.
pub(crate) struct Allowance {
    limit: usize,
    pub memory: usize,
    table_elements: usize,
}

impl ResourceLimiter for Allowance {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current));
        if self.memory > self.limit {
            let message =
                format!("the driver went past its memory limit of {} MiB", self.limit >> 20);
            return Err(Fault::new(FaultKind::OutOfMemory, message).into());
        }
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        Ok(self.table_elements <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        512
    }

    fn tables(&self) -> usize {
        64
    }

    /// Each reserves address space beyond what it uses.
    fn memories(&self) -> usize {
        16
    }
}
