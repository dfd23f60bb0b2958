//! A cloud's port on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// Listens until the last clone is dropped.
#[derive(Clone)]
pub struct Server {
    pub address: SocketAddr,
    _task: Arc<AbortOnDropHandle<()>>,
}

impl Server {
    /// `tick` runs five times a second, for what happens without a call.
    pub async fn start(routes: axum::Router, tick: impl Fn() + Send + 'static) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen on 127.0.0.1")?;
        let address = listener.local_addr()?;
        let server =
            axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>());
        let task = tokio::spawn(async move {
            let mut server = std::pin::pin!(server.into_future());
            while tokio::time::timeout(Duration::from_millis(200), &mut server).await.is_err() {
                tick();
            }
        });
        Ok(Self { address, _task: Arc::new(AbortOnDropHandle::new(task)) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}
