//! A call's only way to the world.

use std::{
    cell::Cell,
    rc::Rc,
    time::{Duration, SystemTime},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Code, Error, Method, Request, Response, Result, json};

/// Credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

/// The real host, or a test's.
pub(crate) trait Host {
    /// An error says `nothing_done` if this request cannot have left.
    fn send(&self, request: &Request) -> Result<Response>;
    fn cache_get(&self, key: &str) -> Option<Vec<u8>>;
    fn cache_put(&self, key: &str, value: &[u8], ttl: Duration);
    fn cache_remove(&self, key: &str);
    fn now(&self) -> SystemTime;
    fn random(&self, count: usize) -> Vec<u8>;
    fn env(&self, name: &str) -> Option<String>;
    fn log(&self, level: Level, message: &str);
    fn read_token_file(&self, secret_key: &str) -> Result<Vec<u8>, String>;
    /// What the practice driver below an overlay is to answer next.
    #[cfg(not(target_arch = "wasm32"))]
    fn error_below(&self) -> Option<Error>;
}

/// HTTP, the cache, the clock, randomness, the operator's settings, the log and token files.
pub struct Context {
    pub(crate) host: Rc<dyn Host>,
    may_have_written: Cell<bool>,
}

impl Context {
    pub(crate) fn new(host: Rc<dyn Host>) -> Self {
        Self { host, may_have_written: Cell::new(false) }
    }

    /// Sends once: the host retries whole calls, and follows no redirect. Every status is `Ok`.
    ///
    /// An error says `nothing_done` only if the request cannot have left, and this call has sent
    /// nothing but GET and HEAD before.
    pub fn send(&self, request: &Request) -> Result<Response> {
        let written_before = self.may_have_written.get();
        let outcome = match request.target() {
            Ok(_) => self.host.send(request),
            Err(error) => Err(error.nothing_done()),
        };
        let unsent = outcome.as_ref().is_err_and(|error| error.nothing_done);
        if !unsent && !matches!(request.method, Method::Get | Method::Head) {
            self.may_have_written.set(true);
        }
        match outcome {
            Ok(response) => Ok(Response { received_at: self.now(), ..response }),
            Err(error) => Err(Error { nothing_done: unsent && !written_before, ..error }),
        }
    }

    /// The cache outlives a call. It is private to this component and these credentials, and may
    /// forget any entry at any time.
    pub fn cache_get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        json::read(&self.host.cache_get(key)?, "cache").into_result().ok()
    }

    pub fn cache_put(&self, key: &str, value: &impl Serialize, ttl: Duration) {
        if let Ok(bytes) = serde_json::to_vec(value) {
            self.host.cache_put(key, &bytes, ttl);
        }
    }

    pub fn cache_remove(&self, key: &str) {
        self.host.cache_remove(key);
    }

    /// The cached value, or else what `fetch` gives, which is then kept for `ttl`.
    pub fn cached<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        ttl: Duration,
        fetch: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = self.cache_get(key) {
            return Ok(value);
        }
        fetch().inspect(|value| self.cache_put(key, value, ttl))
    }

    /// Cached credentials, or else what `fetch` gives along with their lifetime. They are renewed
    /// five minutes before they expire, or at half a life that is shorter than ten. When the cloud
    /// refuses them, call [`cache_remove`](Self::cache_remove).
    pub fn credentials<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        fetch: impl FnOnce() -> Result<(T, Duration)>,
    ) -> Result<T> {
        if let Some(value) = self.cache_get(key) {
            return Ok(value);
        }
        let (value, lifetime) = fetch()?;
        self.cache_put(key, &value, lifetime - RENEWAL_MARGIN.min(lifetime / 2));
        Ok(value)
    }

    pub fn now(&self) -> SystemTime {
        self.host.now()
    }

    /// Bytes that are fit for keys.
    pub fn random(&self, count: usize) -> Vec<u8> {
        self.host.random(count)
    }

    /// A value that the operator set under `env` in the driver's ConfigMap, unless it is empty.
    pub fn env(&self, name: &str) -> Option<String> {
        self.host.env(name).filter(|value| !value.is_empty())
    }

    pub fn log(&self, level: Level, message: impl AsRef<str>) {
        self.host.log(level, message.as_ref());
    }

    /// Reads, afresh and trimmed, the file whose path the class's Secret holds under `secret_key`.
    pub fn read_token_file(&self, secret_key: &str) -> Result<String> {
        let refuse =
            |why: String| Error::new(Code::Unauthenticated, format!("secret.{secret_key}: {why}"));
        let bytes = self.host.read_token_file(secret_key).map_err(refuse)?;
        match str::from_utf8(&bytes).map(str::trim) {
            Ok("") | Err(_) => Err(refuse("the file is empty or is not text".into())),
            Ok(token) => Ok(token.to_owned()),
        }
    }
}
