//! How the maker of a call watches or stops its requests.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Request, Response};
use wasmtime_wasi_http::Error;

use crate::HostPattern;

/// True while requests may leave.
pub type FenceCheck = Arc<dyn Fn() -> bool + Send + Sync>;
pub type Observer = Arc<dyn Fn(Exchange<'_>) + Send + Sync>;
/// Gets what is left of a rate limit, and the limit.
pub type RateLimitObserver = Arc<dyn Fn(u32, u32) + Send + Sync>;

/// Stands between the driver and the cloud, to show or disturb what passes. It gets requests
/// before the host authenticates them, and may send one on, or answer it itself.
pub type Tap = Arc<dyn Fn(Request<Bytes>, Next) -> Tapped + Send + Sync>;
pub type Next = Box<dyn FnOnce(Request<Bytes>) -> Tapped + Send>;
pub type Tapped = BoxFuture<'static, Result<Response<Bytes>, NoReply>>;

#[derive(Debug, derive_more::Display)]
#[display("{_0:?}")]
pub struct NoReply(pub(super) Error);

impl NoReply {
    /// The request cannot have left.
    pub fn refused() -> Self {
        Self(Error::ConnectionRefused)
    }

    pub fn lost() -> Self {
        Self(Error::ConnectionTerminated)
    }
}

/// One HTTP request that a driver made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exchange<'a> {
    /// The grant that allowed it.
    pub grant: &'a HostPattern,
    /// None if no response came.
    pub status: Option<u16>,
    pub duration: Duration,
}

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub fence: Option<FenceCheck>,
    pub observer: Option<Observer>,
    pub rate_limits: Option<RateLimitObserver>,
    pub tap: Option<Tap>,
}
