//! The controller's life: stand by, lead for a term, and again, until it is stopped.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio_util::task::AbortOnDropHandle;

use crate::events::Note;
use crate::fence::Fence;
use crate::host::Host;
use crate::lease::Elector;
use crate::options::Options;
use crate::{server, term};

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
    let _servers = server::serve(&host.options, &host.metrics, &host.pulse).await?;
    let _trimmer = AbortOnDropHandle::new(tokio::spawn(trim_heap()));

    let mut terms = pin!(serve_terms(&host));
    tokio::select! {
        result = &mut terms => return result,
        () = stop => host.stop.cancel(),
    }
    tracing::info!("stopping");
    terms.await
}

/// Without this, the process would stay as large as it was at its busiest.
async fn trim_heap() {
    loop {
        tokio::time::sleep(HEAP_TRIM_PERIOD).await;
        rootstock_sandbox::release_freed_memory();
    }
}

async fn serve_terms(host: &Arc<Host>) -> anyhow::Result<()> {
    let api = host.clusters.control.with_rate(None);
    let mut elector =
        host.options.election.map(|timing| Elector::new(&api, &host.options.settings, timing));
    while !host.stop.is_cancelled() {
        match &mut elector {
            None => spawn_term(host, Fence::without_deadline(), Vec::new()).await?,
            Some(elector) => {
                let result = elected_term(host, elector).await;
                elector.release().await;
                result?;
            }
        }
    }
    Ok(())
}

async fn elected_term(host: &Arc<Host>, elector: &mut Elector) -> anyhow::Result<()> {
    let Some(fence) = host.stop.run_until_cancelled(elector.win()).await else { return Ok(()) };
    tracing::info!("leading as {}", elector.identity);
    let notes = elector.leases().map(|(name, uid)| Note::elected(name, uid, &elector.identity));
    let term = spawn_term(host, fence.clone(), notes.collect());
    let (result, ()) = tokio::join!(term, elector.keep(&fence));
    if result.is_ok() && !host.stop.is_cancelled() {
        tracing::warn!("no longer leading");
    }
    result
}

/// In a task of its own, so that a long plan cannot delay the renewal of the leases.
async fn spawn_term(host: &Arc<Host>, fence: Fence, notes: Vec<Note>) -> anyhow::Result<()> {
    let task = tokio::spawn(term::serve(Arc::clone(host), fence, notes));
    AbortOnDropHandle::new(task).await.context("the controller has a fault")?
}
