//! A loopback endpoint for a driver to reach, or to fail to reach.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::response::Redirect;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// Answers `/`, never answers `/silent`, never ends `/endless`, and sends `/to/PORT` on.
pub struct Server {
    pub port: u16,
    connections: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    pub async fn start() -> Self {
        let endless = async || {
            let chunk = Ok::<_, String>(Bytes::from(vec![0; 1 << 20]));
            Body::from_stream(futures::stream::repeat(chunk))
        };
        let redirect =
            async |Path(port): Path<u16>| Redirect::temporary(&format!("http://127.0.0.1:{port}/"));
        let routes = Router::new()
            .route("/", get(async || "hello"))
            .route("/silent", get(std::future::pending::<()>))
            .route("/endless", get(endless))
            .route("/to/{port}", get(redirect));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let connections = Arc::new(AtomicUsize::new(0));
        let counted = connections.clone();
        let listener = listener.tap_io(move |_| {
            counted.fetch_add(1, Ordering::SeqCst);
        });
        let task = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { port, connections, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}
