//! All that an instance can see of the host.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Result};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::bindings::{host, types};
use crate::cache::{Cache, Key};
use crate::log::Log;
use crate::network::Egress;
use crate::redact::Redactor;
use crate::{Fault, FaultKind, Grants, token_file};

// Each of these takes memory of the host's, outside the guest's limit.
const MAX_RESOURCES: usize = 1024;
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_TABLE_ELEMENTS: usize = 250_000;

/// The one key of a class's Secret that is no credential.
const USER_DATA: &str = "userData";

pub(crate) struct Instance {
    pub allowance: Allowance,
    /// Before `table`, so that it is dropped before any request's body is.
    pub egress: Egress,
    pub log: Log,
    pub redactor: Redactor,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    table: ResourceTable,
    cache: Arc<Mutex<Cache>>,
    credentials: [u8; 32],
    read_dirs: Vec<PathBuf>,
}

impl Instance {
    pub fn new(
        grants: &Grants,
        egress: Egress,
        redactor: Redactor,
        cache: Arc<Mutex<Cache>>,
    ) -> Self {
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
            credentials: credentials(&redactor.secret, grants),
            read_dirs: grants.read_dirs.clone(),
            wasi: wasi.build(),
            egress,
            log,
            redactor,
            http,
            table,
            cache,
        }
    }

    fn cache_key(&self, name: String) -> Key {
        Key { credentials: self.credentials, name }
    }
}

/// The environment counts, since it may name another endpoint.
fn credentials(secret: &[(String, Vec<u8>)], grants: &Grants) -> [u8; 32] {
    let secret = secret.iter().filter(|(key, _)| key != USER_DATA);
    let secret = secret.map(|(key, value)| (b's', key, value.as_slice()));
    let env = grants.env.iter().map(|(name, value)| (b'e', name, value.as_bytes()));
    let mut hash = Sha256::new();
    for (origin, key, value) in secret.chain(env) {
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
        let token = token_file::read(&self.redactor.secret, &secret_key, &self.read_dirs);
        Ok(token.inspect(|token| self.redactor.hide(token)))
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
    memory: usize,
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
