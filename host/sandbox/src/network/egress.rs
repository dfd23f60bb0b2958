//! The gate that every request of a call passes.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use http::{Method, Request, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::Clients;
use super::guard::{Forbidden, is_forbidden_address, literal_address};
use crate::HostPattern;

const MAX_REQUESTS: usize = 2000;
const MAX_OPEN_REQUESTS: usize = 32;
const MAX_REQUEST_BYTES: usize = 1 << 20;
const MAX_RESPONSE_BYTES: usize = 32 << 20;

/// True while requests may leave.
pub type FenceCheck = Arc<dyn Fn() -> bool + Send + Sync>;
pub type Observer = Arc<dyn Fn(Exchange<'_>) + Send + Sync>;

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

/// What a call has done on the network.
#[derive(Clone, Default)]
pub(crate) struct Traffic {
    pub request_sent: bool,
    pub fenced: bool,
    ended: bool,
    /// Why the latest request that failed did so.
    pub failure: Option<String>,
}

pub(crate) struct Egress {
    hosts: Vec<HostPattern>,
    requests: usize,
    line: Arc<Line>,
}

/// The part that requests in flight share.
struct Line {
    clients: Arc<Clients>,
    fence: Option<FenceCheck>,
    observer: Option<Observer>,
    slots: Arc<Semaphore>,
    traffic: Mutex<Traffic>,
}

type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl Egress {
    pub fn new(
        clients: Arc<Clients>,
        hosts: Vec<HostPattern>,
        fence: Option<FenceCheck>,
        observer: Option<Observer>,
    ) -> Self {
        let slots = Arc::new(Semaphore::new(MAX_OPEN_REQUESTS));
        let line = Line { clients, fence, observer, slots, traffic: Mutex::default() };
        Self { hosts, requests: 0, line: Arc::new(line) }
    }

    pub fn traffic(&self) -> Traffic {
        self.line.traffic.lock().clone()
    }

    fn admit(&mut self, request: &Request<WasiBody>) -> Result<(Url, HostPattern), Error> {
        let line = &self.line;
        let url =
            destination(request).map_err(|why| line.fail(Error::HttpRequestUriInvalid, why))?;
        let origin = url.origin().ascii_serialization();
        let Some(grant) = self.hosts.iter().find(|grant| grant.allows(&url)) else {
            let why = format!("{origin} is not among the driver's allowHosts");
            return Err(line.fail(Error::HttpRequestDenied, why));
        };
        if let Some(address) = literal_address(&url).filter(|it| is_forbidden_address(*it)) {
            return Err(line.fail(Error::DestinationIpProhibited, Forbidden(address).to_string()));
        }
        self.requests += 1;
        if self.requests > MAX_REQUESTS {
            let why = format!("one call may make {MAX_REQUESTS} requests");
            return Err(line.fail(Error::HttpRequestDenied, why));
        }
        line.check_fence()?;
        // Marked before the request's task exists, which could outlive a trap by an instant.
        line.traffic.lock().request_sent = true;
        Ok((url, grant.clone()))
    }
}

/// A body that a dying instance leaves half written looks whole, and must not be sent.
impl Drop for Egress {
    fn drop(&mut self) {
        self.line.traffic.lock().ended = true;
    }
}

impl WasiHttpHooks for Egress {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(Response<WasiBody>, Task<()>)> {
        let (admitted, line) = (self.admit(&request), self.line.clone());
        Box::new(async move {
            let (url, grant) = admitted?;
            let started = Instant::now();
            let response = line.exchange(url, request, options).await;
            if let Some(observer) = &line.observer {
                let status = response.as_ref().ok().map(|response| response.status().as_u16());
                observer(Exchange { grant: &grant, status, duration: started.elapsed() });
            }
            Ok((response?, Box::new(async { Ok(()) }) as Task<()>))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }
}

impl Line {
    async fn exchange(
        &self,
        url: Url,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Result<Response<WasiBody>, Error> {
        let slot =
            self.slots.clone().acquire_owned().await.map_err(|_| Error::HttpRequestDenied)?;
        let origin = self.clients.route(&url);
        let client = self.clients.for_url(&url).map_err(|error| self.explain(&origin, error))?;
        let (mut head, body) = request.into_parts();
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(|error| {
            let why = format!("a request's body must be whole and at most 1 MiB: {error}");
            self.fail(Error::HttpRequestBodySize(None), why)
        })?;
        let body = body.to_bytes();
        // Some servers demand it even of an empty body, for which the client would leave it out.
        if matches!(head.method, Method::POST | Method::PUT | Method::PATCH) {
            head.headers.insert(http::header::CONTENT_LENGTH, body.len().into());
        }
        let request = client.request(head.method, url).headers(head.headers).body(body);
        // Connecting takes time, and the request leaves in the poll that follows it.
        let mut sending = pin!(request.send());
        let fenced = std::future::poll_fn(|context| match self.check_fence() {
            Ok(()) => sending.as_mut().poll(context).map_err(|error| self.explain(&origin, error)),
            Err(refusal) => Poll::Ready(Err(refusal)),
        });
        let patience = options.and_then(|options| options.first_byte_timeout);
        let response = tokio::time::timeout(patience.unwrap_or(Duration::MAX), fenced).await;
        let silent = |_| self.fail(Error::HttpResponseTimeout, format!("{origin} did not answer"));
        Ok(bounded(response.map_err(silent)??, slot))
    }

    fn check_fence(&self) -> Result<(), Error> {
        let ended = self.traffic.lock().ended;
        if !ended && self.fence.as_ref().is_none_or(|open| open()) {
            return Ok(());
        }
        self.traffic.lock().fenced = true;
        Err(Error::HttpRequestDenied)
    }

    /// Drivers take the errors of connecting, and no others, to mean that nothing was sent.
    fn explain(&self, origin: &str, error: reqwest::Error) -> Error {
        let (connecting, dns, timeout) = (error.is_connect(), error.is_dns(), error.is_timeout());
        let error = anyhow::Error::new(error.without_url());
        let causes: Vec<String> = error.chain().skip(1).map(ToString::to_string).collect();
        let mut why = format!("request to {origin} failed: {}", causes.join(": "));
        let code = if !connecting {
            Error::ConnectionTerminated
        } else if error.chain().any(|cause| cause.is::<Forbidden>()) {
            Error::DestinationIpProhibited
        } else if why.contains("invalid peer certificate") {
            why.push_str("; to trust a private CA, name it in SSL_CERT_FILE");
            Error::TlsCertificateError
        } else {
            why.push_str("; check HTTPS_PROXY and NO_PROXY");
            match (dns, timeout) {
                (true, _) => Error::DnsError { rcode: None, info_code: None },
                (_, true) => Error::ConnectionTimeout,
                _ => Error::ConnectionRefused,
            }
        };
        self.fail(code, why)
    }

    fn fail(&self, code: Error, why: String) -> Error {
        self.traffic.lock().failure = Some(why);
        code
    }
}

/// The URL that is judged is the one that is dialled.
fn destination(request: &Request<WasiBody>) -> Result<Url, String> {
    let uri = request.uri();
    let url = Url::parse(&uri.to_string()).map_err(|error| format!("bad URL: {error}"))?;
    // The parser would resolve these, and so let a name in a path lead to another resource.
    let dots = |segment: &str| matches!(&*segment.to_lowercase().replace("%2e", "."), "." | "..");
    if uri.path().split(['/', '\\']).any(dots) {
        Err("a request's path may have no . or .. segment".into())
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("a request's URL may name no user".into())
    } else if request.method() == Method::CONNECT {
        Err("a driver may not open a tunnel".into())
    } else {
        Ok(url)
    }
}

/// The slot is given back when the body has ended or is dropped.
fn bounded(mut response: reqwest::Response, slot: OwnedSemaphorePermit) -> Response<WasiBody> {
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let chunks = futures::stream::try_unfold((response, slot), |(mut response, slot)| async move {
        let chunk = response.chunk().await?;
        reqwest::Result::Ok(chunk.map(|chunk| (chunk, (response, slot))))
    });
    let body = Limited::new(reqwest::Body::wrap_stream(chunks), MAX_RESPONSE_BYTES);
    let body = body.map_err(|error| match error.is::<LengthLimitError>() {
        true => Error::HttpResponseBodySize(Some(MAX_RESPONSE_BYTES as u64)),
        false => Error::HttpResponseIncomplete,
    });
    let mut bounded = Response::new(body.boxed_unsync());
    (*bounded.status_mut(), *bounded.headers_mut()) = (status, headers);
    bounded
}
