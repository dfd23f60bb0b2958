//! What the requests of one call share, also between an overlay and its driver.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use parking_lot::Mutex;
use rootstock_guest_sdk as sdk;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::hooks::Hooks;
use super::reply;
use crate::access::{Pass, Passage};
use crate::network::Forbidden;
use crate::{Clients, Grants, HostPattern};

const MAX_OPEN_REQUESTS: usize = 32;

/// What a call has done on the network.
#[derive(Default)]
pub(crate) struct Traffic {
    pub requests: usize,
    pub request_sent: bool,
    pub fenced: bool,
    /// The driver below an overlay may have changed something.
    pub changed_below: bool,
    /// Why the latest request that failed did so.
    pub failure: Option<String>,
    /// Why a request could not be authenticated.
    pub refusal: Option<sdk::Error>,
}

pub(crate) struct Line {
    pub grants: Grants,
    pub hooks: Hooks,
    pub traffic: Mutex<Traffic>,
    /// An error waits for the first request, as many calls make none.
    pub pass: Result<Option<Pass>, sdk::Error>,
    pub(super) slots: Arc<Semaphore>,
    clients: Arc<Clients>,
    http2: bool,
}

/// A request that has been admitted, all but its body.
pub(super) struct Errand {
    pub url: Url,
    pub patience: Option<Duration>,
    pub slot: OwnedSemaphorePermit,
    /// The instance that made it has gone.
    pub ended: Arc<AtomicBool>,
}

impl Line {
    pub fn new(
        grants: Grants,
        hooks: Hooks,
        pass: Result<Option<Pass>, sdk::Error>,
        clients: Arc<Clients>,
        http2: bool,
    ) -> Self {
        let slots = Arc::new(Semaphore::new(MAX_OPEN_REQUESTS));
        Self { grants, hooks, traffic: Mutex::default(), pass, slots, clients, http2 }
    }

    pub fn closed(&self) -> Self {
        Self::new(Grants::default(), Hooks::default(), Ok(None), self.clients.clone(), false)
    }

    pub(super) fn grant_for(&self, url: &Url) -> Option<&HostPattern> {
        let own = self.pass.iter().flatten().flat_map(|pass| &pass.own);
        own.chain(&self.grants.hosts).find(|grant| grant.allows(url))
    }

    pub(super) async fn send(
        &self,
        errand: Errand,
        mut head: Parts,
        body: Bytes,
    ) -> Result<Response<WasiBody>, Error> {
        // Some servers demand it even of an empty body, for which the client would leave it out.
        if matches!(head.method, Method::POST | Method::PUT | Method::PATCH) {
            head.headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        // gRPC demands it, and WASI forbids it to guests.
        if head
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"))
        {
            head.headers.insert(header::TE, HeaderValue::from_static("trailers"));
        }
        let pass = self.pass.as_ref().ok().and_then(Option::as_ref);
        let (response, secrets) = match pass.map(|pass| (pass, pass.passage(&errand.url, &body))) {
            Some((_, Passage::Closed)) => {
                let why =
                    "the host holds the credentials, and closes their token service to drivers";
                return Err(self.fail(Error::HttpRequestDenied, why.into()));
            }
            Some((pass, Passage::Api(service))) => {
                self.send_as(pass, service, &errand, head, body).await?
            }
            _ => {
                let own =
                    pass.filter(|pass| pass.own.iter().any(|origin| origin.allows(&errand.url)));
                let clients = own.map_or(&*self.clients, Pass::clients);
                (self.dial(clients, &errand, head.method, head.headers, body).await?, Vec::new())
            }
        };
        Ok(reply::for_driver(response, secrets, errand.slot))
    }

    /// A token that is refused is replaced, once. Also gives what the reply must not echo.
    async fn send_as(
        &self,
        pass: &Pass,
        service: &str,
        errand: &Errand,
        mut head: Parts,
        body: Bytes,
    ) -> Result<(reqwest::Response, Vec<String>), Error> {
        // Either would let an echo of the token through unrecognised.
        head.headers.remove(header::ACCEPT_ENCODING);
        head.headers.remove(header::RANGE);
        let mut may_repeat = true;
        loop {
            let token = pass.token(&self.grants).await.map_err(|error| self.refuse(error))?;
            let mut headers = head.headers.clone();
            token.prove(service, &head.method, &errand.url, &mut headers, &body).map_err(
                |error| {
                    self.refuse(sdk::Error::new(
                        sdk::Code::Unauthenticated,
                        format!("cannot authenticate a request: {error}"),
                    ))
                },
            )?;
            let response = self
                .dial(pass.clients(), errand, head.method.clone(), headers, body.clone())
                .await?;
            let is_stale = response.status() == StatusCode::UNAUTHORIZED && token.is_renewable();
            if !is_stale || !std::mem::take(&mut may_repeat) {
                return Ok((response, token.secrets.clone()));
            }
            pass.forget(Some(&token));
        }
    }

    async fn dial(
        &self,
        clients: &Clients,
        errand: &Errand,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::Response, Error> {
        let origin = clients.route(&errand.url);
        let client = clients
            .for_url(&errand.url, self.http2)
            .map_err(|error| self.fail(Error::TlsProtocolError, format!("{origin}: {error:#}")))?;
        // Connecting takes time, and the request leaves in the poll that follows it.
        let mut sending =
            pin!(client.request(method, errand.url.clone()).headers(headers).body(body).send());
        let fenced = std::future::poll_fn(|context| match self.check_fence(&errand.ended) {
            Ok(()) => sending.as_mut().poll(context).map_err(|error| self.explain(&origin, error)),
            Err(refusal) => Poll::Ready(Err(refusal)),
        });
        let response = tokio::time::timeout(errand.patience.unwrap_or(Duration::MAX), fenced).await;
        response.map_err(|_| {
            self.fail(Error::HttpResponseTimeout, format!("{origin} did not answer"))
        })?
    }

    pub(super) fn check_fence(&self, ended: &AtomicBool) -> Result<(), Error> {
        if ended.load(Ordering::SeqCst) {
            return Err(Error::HttpRequestDenied);
        }
        if self.hooks.fence.as_ref().is_none_or(|open| open()) {
            return Ok(());
        }
        self.traffic.lock().fenced = true;
        Err(Error::HttpRequestDenied)
    }

    pub(super) fn refuse(&self, error: sdk::Error) -> Error {
        self.traffic.lock().refusal = Some(error);
        Error::HttpRequestDenied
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

    pub(super) fn fail(&self, code: Error, why: String) -> Error {
        self.traffic.lock().failure = Some(why);
        code
    }
}
