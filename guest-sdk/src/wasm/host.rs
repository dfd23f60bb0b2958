//! The host, as seen through the component's imports.

use std::time::{Duration, SystemTime};

use super::{
    bindings::driver::rootstock::driver::host as import, convert::milliseconds, transport,
};
use crate::{Level, Request, Response, Result, context::Host};

pub struct RealHost;

impl Host for RealHost {
    fn send(&self, request: &Request) -> Result<Response> {
        transport::send(request)
    }

    fn cache_get(&self, key: &str) -> Option<Vec<u8>> {
        import::cache_get(key)
    }

    fn cache_put(&self, key: &str, value: &[u8], ttl: Duration) {
        import::cache_put(key, value, milliseconds(ttl));
    }

    fn cache_remove(&self, key: &str) {
        import::cache_remove(key);
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn random(&self, count: usize) -> Vec<u8> {
        wasip2::random::random::get_random_bytes(count as u64)
    }

    fn env(&self, name: &str) -> Option<String> {
        let environment = wasip2::cli::environment::get_environment();
        environment.into_iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Error => import::Level::Error,
            Level::Warn => import::Level::Warn,
            Level::Info => import::Level::Info,
            Level::Debug => import::Level::Debug,
        };
        import::log(level, message);
    }

    fn read_token_file(&self, secret_key: &str) -> Result<Vec<u8>, String> {
        import::read_token_file(secret_key)
    }
}
