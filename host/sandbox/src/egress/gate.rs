//! The gate that every request of an instance passes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::hooks::{Exchange, Next, NoReply, Tap};
use super::line::{Errand, Line};
use crate::HostPattern;
use crate::network::{Forbidden, is_forbidden_address, literal_address};

const MAX_REQUESTS: usize = 2000;
const MAX_REQUEST_BYTES: usize = 1 << 20;

pub(crate) struct Egress {
    pub line: Arc<Line>,
    ended: Arc<AtomicBool>,
}

type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl Egress {
    pub fn new(line: Arc<Line>) -> Self {
        Self { line, ended: Arc::default() }
    }

    fn admit(&self, request: &Request<WasiBody>) -> Result<(Url, HostPattern), Error> {
        let line = &self.line;
        let url =
            destination(request).map_err(|why| line.fail(Error::HttpRequestUriInvalid, why))?;
        line.pass.as_ref().map_err(|error| line.refuse(error.clone()))?;
        let Some(grant) = line.grant_for(&url) else {
            let why = format!(
                "{} is not among the driver's allowHosts",
                url.origin().ascii_serialization()
            );
            return Err(line.fail(Error::HttpRequestDenied, why));
        };
        if let Some(address) = literal_address(&url).filter(|it| is_forbidden_address(*it)) {
            return Err(line.fail(Error::DestinationIpProhibited, Forbidden(address).to_string()));
        }
        if line.traffic.lock().requests == MAX_REQUESTS {
            let why = format!("one call may make {MAX_REQUESTS} requests");
            return Err(line.fail(Error::HttpRequestDenied, why));
        }
        line.check_fence(&self.ended)?;
        // Marked before the request's task exists, which could outlive a trap by an instant.
        let mut traffic = line.traffic.lock();
        (traffic.requests, traffic.request_sent) = (traffic.requests + 1, true);
        Ok((url, grant.clone()))
    }
}

/// A body that a dying instance leaves half written looks whole, and must not be sent.
impl Drop for Egress {
    fn drop(&mut self) {
        self.ended.store(true, Ordering::SeqCst);
    }
}

impl WasiHttpHooks for Egress {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(Response<WasiBody>, Task<()>)> {
        let (admitted, line, ended) = (self.admit(&request), self.line.clone(), self.ended.clone());
        Box::new(async move {
            let ((url, grant), started) = (admitted?, Instant::now());
            let slot =
                line.slots.clone().acquire_owned().await.map_err(|_| Error::HttpRequestDenied)?;
            let patience = options.and_then(|options| options.first_byte_timeout);
            let response = exchange(&line, Errand { url, patience, slot, ended }, request).await;
            if let Some(observer) = &line.hooks.observer {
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

async fn exchange(
    line: &Arc<Line>,
    errand: Errand,
    request: Request<WasiBody>,
) -> Result<Response<WasiBody>, Error> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(|error| {
        let why = format!("a request's body must be whole and at most 1 MiB: {error}");
        line.fail(Error::HttpRequestBodySize(None), why)
    })?;
    match &line.hooks.tap {
        None => line.send(errand, head, body.to_bytes()).await,
        Some(tap) => {
            through(tap, line.clone(), errand, Request::from_parts(head, body.to_bytes())).await
        }
    }
}

async fn through(
    tap: &Tap,
    line: Arc<Line>,
    mut errand: Errand,
    request: Request<Bytes>,
) -> Result<Response<WasiBody>, Error> {
    let next: Next = Box::new(move |request| {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            // A tap may change the query, but not the place that was admitted.
            errand.url.set_query(head.uri.query());
            let (head, body) = line.send(errand, head, body).await.map_err(NoReply)?.into_parts();
            Ok(Response::from_parts(head, body.collect().await.map_err(NoReply)?.to_bytes()))
        })
    });
    let response = tap(request, next).await.map_err(|NoReply(error)| error)?;
    Ok(response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync()))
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
    } else if matches!(
        request.method().as_str().to_uppercase().parse(),
        Ok(Method::CONNECT | Method::TRACE)
    ) {
        Err("a driver may not open a tunnel, nor have its request echoed".into())
    } else {
        Ok(url)
    }
}
