//! Keeps each provider's serving driver in step with its ConfigMap, with one task per provider.

mod keeper;
mod scribe;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use rootstock_sandbox::Fence;
use tokio::sync::mpsc;
use tokio::sync::watch::Sender;
use tokio_util::sync::CancellationToken;

use super::EventSink;
use super::install::{Loaders, by_provider};
use super::serving::Providers;

/// What the tasks share.
pub struct Host {
    pub loaders: Loaders,
    pub providers: Arc<Providers>,
    /// None in a dry run, which writes nothing.
    pub fence: Option<Fence>,
    pub events: EventSink,
    pub changed: mpsc::UnboundedSender<String>,
    pub stop: CancellationToken,
}

/// One provider's ConfigMaps, of which the first counts. None while listing them is forbidden.
type Wanted = Option<Vec<Arc<ConfigMap>>>;

pub async fn follow_config_maps(host: Arc<Host>) {
    let mut keepers: BTreeMap<String, Sender<Wanted>> = BTreeMap::new();
    let maps = host.loaders.cluster.config_maps();
    watch::follow(maps, |maps| {
        let mut found = maps.map(by_provider);
        let labelled = found.iter().flat_map(|found| found.keys().cloned());
        let providers = host.loaders.built_in_providers().chain(labelled);
        let providers: std::collections::BTreeSet<_> =
            providers.chain(keepers.keys().cloned()).filter(|it| !it.is_empty()).collect();
        for provider in providers {
            let wanted = found.as_mut().map(|found| found.remove(&provider).unwrap_or_default());
            match keepers.get(&provider) {
                Some(keeper) => drop(
                    keeper.send_if_modified(|old| std::mem::replace(old, wanted.clone()) != wanted),
                ),
                None => {
                    drop(keepers.insert(provider.clone(), keeper::start(&host, provider, wanted)))
                }
            }
        }
        host.providers.known.send_replace(true);
    })
    .await;
}

/// Waits that double from one second.
struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    fn up_to(longest: Duration) -> Self {
        Self { next: Duration::from_secs(1), longest }
    }

    async fn wait(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = (self.next * 2).min(self.longest);
    }
}
