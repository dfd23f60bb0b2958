//! A plain HTTP proxy in front of the API server, which records requests and can spoil chosen ones.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use rootstock_devcluster::Api;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

const POLL: Duration = Duration::from_millis(50);

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct ApiRequest {
    pub at: Instant,
    pub method: String,
    pub path: String,
    pub query: String,
    /// `Null` unless it is JSON.
    pub body: Value,
    /// The API server's answer; none until then, or if the request never got there.
    pub status: Option<u16>,
}

impl ApiRequest {
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }

    /// Such as `machines`, `nodes/status` or `pods/eviction`; "" for a path like `/healthz`.
    pub fn resource(&self) -> String {
        let segments: Vec<_> = self.path.split('/').skip(1).collect();
        let rest = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        match rest {
            ["namespaces", _, resource, _, part] | [resource, _, part]
                if *resource != "namespaces" =>
            {
                format!("{resource}/{part}")
            }
            ["namespaces", _, resource, ..] | [resource, ..] => (*resource).into(),
            [] => String::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interference {
    /// Answers with this HTTP status and forwards nothing. Open watches break.
    Refuse(u16),
    /// Forwards late, even if the sender has gone by then. Each event of a watch comes late.
    Delay(Duration),
    /// Holds requests, and the events of open watches, until the rule is lifted.
    Silence,
    /// Forwards, and then breaks the connection.
    LoseReply,
}

struct Rule {
    id: u64,
    matches: Box<dyn Fn(&ApiRequest) -> bool + Send>,
    interference: Interference,
    /// How many more requests it strikes; none for all, and then also open watches.
    remaining: Option<usize>,
}

#[derive(Default)]
struct Book {
    requests: Vec<ApiRequest>,
    rules: Vec<Rule>,
}

#[derive(Clone)]
struct Shared {
    api: Api,
    book: Arc<Mutex<Book>>,
}

pub struct ApiProxy {
    address: SocketAddr,
    book: Arc<Mutex<Book>>,
    _task: AbortOnDropHandle<io::Result<()>>,
}

/// Names a rule for [`ApiProxy::lift`].
#[derive(Clone, Copy)]
pub struct RuleId(u64);

impl ApiProxy {
    pub(super) async fn start(api: Api) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a port");
        let address = listener.local_addr().expect("an address");
        let book = Arc::<Mutex<Book>>::default();
        let router = Router::new().fallback(answer).with_state(Shared { api, book: book.clone() });
        let task = tokio::spawn(axum::serve(listener, router).into_future());
        Self { address, book, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// All so far, oldest first.
    pub fn requests(&self) -> Vec<ApiRequest> {
        self.book.lock().requests.clone()
    }

    pub fn count(&self, matches: impl Fn(&ApiRequest) -> bool) -> usize {
        self.book.lock().requests.iter().filter(|request| matches(request)).count()
    }

    /// Until the rule is lifted. Of several rules that match, the oldest counts.
    pub fn interfere(
        &self,
        interference: Interference,
        matches: impl Fn(&ApiRequest) -> bool + Send + 'static,
    ) -> RuleId {
        self.add(interference, Box::new(matches), None)
    }

    /// With the next `count` requests that match.
    pub fn interfere_next(
        &self,
        count: usize,
        interference: Interference,
        matches: impl Fn(&ApiRequest) -> bool + Send + 'static,
    ) -> RuleId {
        self.add(interference, Box::new(matches), Some(count))
    }

    pub fn lift(&self, rule: RuleId) {
        self.book.lock().rules.retain(|other| other.id != rule.0);
    }

    fn add(
        &self,
        interference: Interference,
        matches: Box<dyn Fn(&ApiRequest) -> bool + Send>,
        remaining: Option<usize>,
    ) -> RuleId {
        let id = fastrand::u64(..);
        self.book.lock().rules.push(Rule { id, matches, interference, remaining });
        RuleId(id)
    }
}

impl Drop for ApiProxy {
    fn drop(&mut self) {
        self.book.lock().rules.clear();
    }
}

impl Shared {
    /// Records a request. Gives its place in the book, and the rule that strikes it.
    fn admit(&self, request: &ApiRequest) -> (usize, Option<(u64, Interference)>) {
        let mut book = self.book.lock();
        book.requests.push(request.clone());
        let mut rules = book.rules.iter_mut().filter(|rule| rule.remaining != Some(0));
        let rule = rules.find(|rule| (rule.matches)(request)).map(|rule| {
            rule.remaining = rule.remaining.map(|count| count - 1);
            (rule.id, rule.interference)
        });
        (book.requests.len() - 1, rule)
    }

    fn has_rule(&self, id: u64) -> bool {
        self.book.lock().rules.iter().any(|rule| rule.id == id)
    }

    fn interference_with_open(&self, watch: &ApiRequest) -> Option<Interference> {
        let book = self.book.lock();
        let rule = book.rules.iter().find(|rule| rule.remaining.is_none() && (rule.matches)(watch));
        rule.map(|rule| rule.interference)
    }

    /// A watch's next bytes; none once it has ended or must break.
    async fn next_events(
        &self,
        watch: &ApiRequest,
        source: &mut reqwest::Response,
    ) -> Option<Bytes> {
        let mut held: Option<(Instant, Bytes)> = None;
        loop {
            let wait = match self.interference_with_open(watch) {
                Some(Interference::Refuse(_) | Interference::LoseReply) => return None,
                Some(Interference::Silence) => Duration::MAX,
                Some(Interference::Delay(delay)) => delay,
                None => Duration::ZERO,
            };
            match &held {
                Some((since, bytes)) if since.elapsed() >= wait => return Some(bytes.clone()),
                Some(_) => sleep(POLL).await,
                None => {
                    if let Ok(chunk) = tokio::time::timeout(POLL * 4, source.chunk()).await {
                        held = Some((Instant::now(), chunk.ok()??));
                    }
                }
            }
        }
    }
}

async fn answer(State(shared): State<Shared>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return broken() };
    let seen = ApiRequest {
        at: Instant::now(),
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        status: None,
    };
    let (place, rule) = shared.admit(&seen);
    let mut delay = Duration::ZERO;
    match rule {
        Some((_, Interference::Refuse(status))) => return refusal(status),
        Some((_, Interference::Delay(wanted))) => delay = wanted,
        Some((id, Interference::Silence)) => {
            while shared.has_rule(id) {
                sleep(POLL).await;
            }
        }
        Some((_, Interference::LoseReply)) | None => {}
    }
    let onward = shared.api.bare_request(head.method, &head.uri.to_string());
    let onward = onward.headers(end_to_end(head.headers)).body(body);
    let sent = tokio::spawn(async move {
        sleep(delay).await;
        onward.send().await
    });
    let Ok(Ok(source)) = sent.await else { return broken() };
    shared.book.lock().requests[place].status = Some(source.status().as_u16());
    match rule {
        Some((_, Interference::LoseReply)) => broken(),
        _ => relay(shared, seen, source),
    }
}

fn relay(shared: Shared, seen: ApiRequest, source: reqwest::Response) -> Response {
    let head = (source.status(), end_to_end(source.headers().clone()));
    if !seen.is_watch() {
        return (head.0, head.1, Body::from_stream(source.bytes_stream())).into_response();
    }
    let events =
        futures::stream::unfold((shared, seen, source), async |(shared, seen, mut source)| {
            let bytes = shared.next_events(&seen, &mut source).await?;
            Some((Ok::<_, io::Error>(bytes), (shared, seen, source)))
        });
    (head.0, head.1, Body::from_stream(events)).into_response()
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING] {
        headers.remove(name);
    }
    headers
}

fn refusal(status: u16) -> Response {
    let code = StatusCode::from_u16(status).expect("an HTTP status");
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let body = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": status, "reason": reason, "message": "refused by the test's proxy",
    });
    (code, Json(body)).into_response()
}

fn broken() -> Response {
    let reset = Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionReset));
    Body::from_stream(futures::stream::iter([reset])).into_response()
}
