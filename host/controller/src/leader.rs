//! The controller's life: stand by, lead, and again, until it is stopped.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio_util::task::AbortOnDropHandle;

use crate::events::PendingEvent;
use crate::fence::Fence;
use crate::host::Host;
use crate::lease::Elector;
use crate::options::Options;
use crate::{reconciler, server};

const HEAP_TRIM_PERIOD: Duration = Duration::from_secs(10);

/// Runs the controller until `stop` ends, and then releases its leases.
///
/// Fails at once on options that cannot work. An API server that is down is waited for.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    rootstock_sandbox::install_tls_provider();
    let mut stop = pin!(stop);
    let options = options.checked()?;
    let host = tokio::select! {
        host = Host::start(options) => Arc::new(host?),
        () = &mut stop => return Ok(()),
    };
    let _servers = server::serve(&host.options, &host.metrics, &host.monitor).await?;
    let _trimmer = AbortOnDropHandle::new(tokio::spawn(trim_heap()));

    let mut leading = pin!(lead_when_elected(&host));
    tokio::select! {
        result = &mut leading => return result,
        () = stop => host.stop.cancel(),
    }
    tracing::info!("stopping");
    leading.await
}

/// Without this, the process would stay as large as it was at its busiest.
async fn trim_heap() {
    loop {
        tokio::time::sleep(HEAP_TRIM_PERIOD).await;
        rootstock_sandbox::release_freed_memory();
    }
}

async fn lead_when_elected(host: &Arc<Host>) -> anyhow::Result<()> {
    let api = host.clusters.control.with_rate(None);
    let mut elector =
        host.options.election.map(|timing| Elector::new(&api, &host.options.settings, timing));
    while !host.stop.is_cancelled() {
        match &mut elector {
            None => spawn_reconciler(host, Fence::without_deadline(), Vec::new()).await?,
            Some(elector) => {
                let result = win_and_lead(host, elector).await;
                elector.release().await;
                result?;
            }
        }
    }
    Ok(())
}

async fn win_and_lead(host: &Arc<Host>, elector: &mut Elector) -> anyhow::Result<()> {
    let Some(fence) = host.stop.run_until_cancelled(elector.win()).await else { return Ok(()) };
    tracing::info!("leading as {}", elector.identity);
    let events =
        elector.leases().map(|(name, uid)| PendingEvent::elected(name, uid, &elector.identity));
    let reconciling = spawn_reconciler(host, fence.clone(), events.collect());
    let (result, ()) = tokio::join!(reconciling, elector.keep(&fence));
    if result.is_ok() && !host.stop.is_cancelled() {
        tracing::warn!("no longer leading");
    }
    result
}

/// In a task of its own, so that a long plan cannot delay the renewal of the leases.
async fn spawn_reconciler(
    host: &Arc<Host>,
    fence: Fence,
    events: Vec<PendingEvent>,
) -> anyhow::Result<()> {
    let task = tokio::spawn(reconciler::run(Arc::clone(host), fence, events));
    AbortOnDropHandle::new(task).await.context("the controller has a fault")?
}
