//! Raw JSON requests to an API server, each with a deadline and none repeated.

mod connection;
mod decode;
mod list;
mod request;
mod stream;

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Method, Response};
use kube::client::Body;
use parking_lot::Mutex;
use rootstock_lifecycle::ApiError;
use serde_json::Value;
use tokio::time::Instant;

use self::connection::Connection;
pub(crate) use self::connection::config_of;
pub(crate) use self::decode::decode;
pub(crate) use self::request::{Collection, Request};
use self::request::{is_watch, resource};
pub(crate) use self::stream::{Change, Changes};
use crate::fence::FenceCheck;
use crate::metrics::RequestMetrics;
use crate::token_bucket::TokenBucket;

const DEADLINE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(5);
const LONGEST_MESSAGE: usize = 1000;

/// One API server. Copies share its connections, and may differ in their limits.
#[derive(Clone)]
pub(crate) struct ApiClient {
    connection: Arc<Connection>,
    metrics: RequestMetrics,
    rate: Option<Arc<Mutex<TokenBucket>>>,
    fence: Option<FenceCheck>,
    deadline: Duration,
}

impl ApiClient {
    pub async fn new(config: kube::Config, metrics: RequestMetrics) -> anyhow::Result<Self> {
        let connection = Arc::new(Connection::open(config).await?);
        Ok(Self { connection, metrics, rate: None, fence: None, deadline: DEADLINE })
    }

    pub fn with_rate(&self, rate: Option<TokenBucket>) -> Self {
        Self { rate: rate.map(|rate| Arc::new(Mutex::new(rate))), ..self.clone() }
    }

    pub fn identity(&self) -> Vec<u8> {
        self.connection.identity()
    }

    /// How many more requests its rate would let go within `time`.
    pub fn room_within(&self, time: Duration) -> usize {
        self.rate.as_ref().map_or(usize::MAX, |rate| rate.lock().room_within(time))
    }

    /// Writes are sent only while the fence is open.
    pub fn fenced(&self, is_open: FenceCheck) -> Self {
        Self { fence: Some(is_open), ..self.clone() }
    }

    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// The body of a successful reply.
    pub async fn call(&self, request: Request) -> Result<Bytes, ApiError> {
        self.body(request).await?.collect_bytes().await.map_err(|error| no_answer(&error))
    }

    /// kube's typed client, whose requests go the way of all others.
    pub fn typed(&self) -> kube::Client {
        let api = self.clone();
        let service = tower::service_fn(move |request| {
            let api = api.clone();
            async move { api.exchange(request).await.map_err(|it| io::Error::other(it.message)) }
        });
        kube::Client::new(service, "default")
    }

    async fn body(&self, request: Request) -> Result<Body, ApiError> {
        let request = request.into_http().map_err(|error| no_answer(&error))?;
        let (head, body) = self.exchange(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let asked = head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after =
            asked.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
        let body = body.collect_bytes().await.unwrap_or_default();
        Err(ApiError { retry_after, ..refusal(head.status.as_u16(), &body) })
    }

    /// Every request passes here, for its rate, deadline, fence and metrics. A watch has no rate,
    /// and its deadline covers only the head of the reply.
    async fn exchange(&self, request: http::Request<Body>) -> Result<Response<Body>, ApiError> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        if let Some(rate) = self.rate.as_ref().filter(|_| !is_watch(&uri)) {
            let wait = rate.lock().reserve();
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
        }
        let (started, mut code) = (Instant::now(), None);
        let reply = tokio::time::timeout(self.deadline, async {
            let (head, body) = self.send(request).await?.into_parts();
            code = Some(head.status);
            let body = match head.status.is_success() {
                true if is_watch(&uri) => body,
                true => body.collect_bytes().await.map_err(|error| no_answer(&error))?.into(),
                false => body.collect_bytes().await.unwrap_or_default().into(),
            };
            Ok(Response::from_parts(head, body))
        });
        let result = reply.await.unwrap_or_else(|_| {
            self.connection.replace_pool();
            let deadline = rootstock_api::duration::format(self.deadline);
            Err(unknown(format!("no answer from the API server in {deadline}")))
        });
        let host = self.connection.host();
        self.metrics.record(host, &method, resource(&uri), code, started.elapsed());
        result
    }

    /// Looks at the fence whenever the request is about to advance, so a write that had to wait
    /// for its connection, or for a paused process, is not sent late.
    async fn send(&self, request: http::Request<Body>) -> Result<Response<Body>, ApiError> {
        let fence = self.fence.as_ref().filter(|_| request.method() != Method::GET);
        let mut response = pin!(self.connection.send(request));
        poll_fn(|context| {
            if fence.is_some_and(|is_open| !is_open()) {
                return Poll::Ready(Err(unknown("this process does not hold the leases")));
            }
            response.as_mut().poll(context).map_err(|error| no_answer(&error))
        })
        .await
    }
}

/// A failure that leaves the outcome unknown.
fn unknown(message: impl Into<String>) -> ApiError {
    ApiError::new(0, message)
}

fn no_answer(mut error: &dyn Error) -> ApiError {
    while let Some(cause) = error.source() {
        error = cause;
    }
    unknown(format!("no answer from the API server: {error}"))
}

pub(crate) fn unreadable(error: impl std::fmt::Display) -> ApiError {
    unknown(format!("cannot read the API server's answer: {error}"))
}

/// Reads a `Status`, or whatever a proxy has sent in its place.
fn refusal(status: u16, body: &[u8]) -> ApiError {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut message = match reply["message"].as_str() {
        Some(message) => message.to_owned(),
        None => format!("HTTP {status} {}", String::from_utf8_lossy(body)).trim().to_owned(),
    };
    // Only the causes of a refused eviction name the budget.
    let causes = reply["details"]["causes"].as_array().into_iter().flatten();
    for cause in causes.filter_map(|cause| cause["message"].as_str()) {
        if !message.contains(cause) {
            message.extend([" ", cause]);
        }
    }
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    // A 404 from a proxy, or for a missing CRD, does not show that an object is gone.
    if status == 404 && reply["details"]["name"].as_str().is_none_or(str::is_empty) {
        let hint = "is it the right cluster, with the CRDs that `rootstock crds` prints?";
        return unknown(format!("{message} ({hint})"));
    }
    ApiError::new(status, message)
}
