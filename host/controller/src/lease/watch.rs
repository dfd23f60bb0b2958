//! Tells a standby of each change to a lease. This only makes it quicker: it also reads the
//! leases every retry period.

use std::time::Duration;

use http::Method;
use rootstock_lifecycle::ApiError;
use serde_json::Value;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until};

use crate::client::{ApiClient, Changes, Collection, unreadable};

const LONGEST_WATCH: Duration = Duration::from_mins(1);
const SHORTEST_WATCH: Duration = Duration::from_secs(5);

pub(super) async fn watch(
    api: ApiClient,
    leases: Collection,
    name: &'static str,
    seen: Sender<Value>,
) {
    loop {
        let opened = Instant::now();
        if let Err(error) = follow(&api, &leases, name, &seen).await {
            tracing::debug!("cannot watch lease {name}: {error}");
        }
        sleep_until(opened + SHORTEST_WATCH).await;
    }
}

/// Gardener's rights allow no list, so the watch begins at the lease's own version.
async fn follow(
    api: &ApiClient,
    leases: &Collection,
    name: &str,
    seen: &Sender<Value>,
) -> Result<(), ApiError> {
    let lease = api.call(leases.member(Method::GET, name)?).await?;
    let lease: Value = serde_json::from_slice(&lease).map_err(unreadable)?;
    let version = lease["metadata"]["resourceVersion"].as_str().unwrap_or_default();
    let this_lease = leases.clone().with_field("metadata.name", name);
    let mut changes = Changes::open(api, &this_lease, version, LONGEST_WATCH).await?;
    let _ = seen.send(lease).await;
    while let Some(change) = changes.next().await? {
        if change.verb == "MODIFIED" {
            let _ = seen.send(serde_json::from_str(change.object.get()).map_err(unreadable)?).await;
        }
    }
    Ok(())
}
