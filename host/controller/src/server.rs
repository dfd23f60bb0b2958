//! `/healthz`, `/metrics` and `/configz`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::metrics::{Halves, Metrics, Snapshot};
use crate::options::Options;

/// How often the engine's loop shows that it is alive, however idle it is.
pub(crate) const ALIVE_PERIOD: Duration = Duration::from_secs(10);
const STALLED_AFTER: Duration = Duration::from_mins(1);
const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(5);

/// The server's view of the engine's loop. A standby has none.
#[derive(Clone, Default)]
pub(crate) struct LoopMonitor(Arc<Mutex<Option<Loop>>>);

struct Loop {
    last_alive: Instant,
    scrapes: mpsc::Sender<oneshot::Sender<Snapshot>>,
}

impl LoopMonitor {
    /// The loop is to answer each scrape that arrives here.
    pub fn attach(&self) -> mpsc::Receiver<oneshot::Sender<Snapshot>> {
        let (scrapes, receiver) = mpsc::channel(4);
        *self.0.lock() = Some(Loop { last_alive: Instant::now(), scrapes });
        receiver
    }

    pub fn mark_alive(&self) {
        if let Some(running) = &mut *self.0.lock() {
            running.last_alive = Instant::now();
        }
    }

    pub fn detach(&self) {
        *self.0.lock() = None;
    }

    fn is_stalled(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|running| running.last_alive.elapsed() > STALLED_AFTER)
    }

    async fn snapshot(&self) -> Option<Snapshot> {
        let scrapes = self.0.lock().as_ref().map(|running| running.scrapes.clone());
        let Some(scrapes) = scrapes else { return Some(Snapshot::default()) };
        let (reply, snapshot) = oneshot::channel();
        scrapes.send(reply).await.ok()?;
        snapshot.await.ok()
    }
}

#[derive(Clone)]
struct Port {
    monitor: LoopMonitor,
    metrics: Arc<Metrics>,
    halves: Halves,
}

/// Serves until the result is dropped.
pub(crate) async fn serve(
    options: &Options,
    metrics: &Arc<Metrics>,
    monitor: &LoopMonitor,
) -> anyhow::Result<JoinSet<()>> {
    let (fleet, machines) = (options.settings.fleet_half, options.settings.machine_half);
    let ports = [
        (
            options.address,
            Halves { fleet, machines: machines && options.provider_address.is_none() },
        ),
        (options.provider_address, Halves { fleet: false, machines }),
    ];
    let mut servers = JoinSet::new();
    for (address, halves) in ports {
        let Some(address) = address else { continue };
        let listener = listen(address).await?;
        let router = Router::new()
            .route("/healthz", get(health))
            .route("/metrics", get(scrape))
            .route("/configz", get(async || ([(CONTENT_TYPE, "application/json")], "{}")))
            .with_state(Port { monitor: monitor.clone(), metrics: Arc::clone(metrics), halves });
        // It never ends: a failed accept is tried again.
        servers.spawn(async move { drop(axum::serve(listener, router).await) });
    }
    Ok(servers)
}

/// Go takes `0.0.0.0` to mean IPv6 as well, on which the probes of an IPv6 pod rely.
async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let dual_stack =
        std::fs::read("/proc/sys/net/ipv6/bindv6only").is_ok_and(|flag| flag == b"0\n");
    if address.ip().is_unspecified()
        && dual_stack
        && let Ok(listener) =
            TcpListener::bind((std::net::Ipv6Addr::UNSPECIFIED, address.port())).await
    {
        return Ok(listener);
    }
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// An outage is no ill health: a restart would not mend it.
async fn health(State(port): State<Port>) -> (StatusCode, &'static str) {
    if port.monitor.is_stalled() {
        (StatusCode::INTERNAL_SERVER_ERROR, "Unhealthy")
    } else {
        (StatusCode::OK, "OK")
    }
}

async fn scrape(State(Port { monitor, metrics, halves }): State<Port>) -> Response {
    let snapshot = tokio::time::timeout(SNAPSHOT_DEADLINE, monitor.snapshot()).await.ok().flatten();
    metrics.failed_scrapes.inc_by(snapshot.is_none().into());
    let render = move || metrics.render(halves, snapshot.unwrap_or_default());
    match tokio::task::spawn_blocking(render).await {
        Ok(Ok(text)) => ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text).into_response(),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
