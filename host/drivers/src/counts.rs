//! Stores how each route's calls have gone, for `driver list` to set beside a canary's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::context::DriverContext;
use crate::install::{Counts, Records};
use crate::route::{Layer, Route};
use crate::serving::{Routes, Standing};

const PERIOD: Duration = Duration::from_secs(2);

type Table = BTreeMap<String, Counts>;

/// Never ends. It writes only for a provider that has a canary, and ever more seldom.
pub async fn keep_stored(context: Arc<DriverContext>, routes: Arc<Routes>) {
    let (mut stored, mut changes) = (BTreeMap::<String, Table>::new(), routes.changes.subscribe());
    loop {
        let mut tables = tables(&routes.standings(None));
        stored.keys().for_each(|provider| _ = tables.entry(provider.clone()).or_default());
        if tables.is_empty() {
            let _ = changes.changed().await;
        }
        for (provider, table) in tables {
            let is_news = stored.get(&provider).is_none_or(|old| has_moved(old, &table));
            if is_news && context.fence.as_ref().is_some_and(|is_open| is_open()) {
                let records =
                    Records::new(&context.cluster, &Route::general(&provider, Layer::Driver));
                if let Err(error) = records.set_counts(&table).await {
                    tracing::debug!(provider, "cannot store the counts of calls: {error}");
                }
                stored.insert(provider, table);
            }
        }
        stored.retain(|_, table| !table.is_empty());
        tokio::time::sleep(PERIOD).await;
    }
}

fn tables(standings: &[Standing]) -> BTreeMap<String, Table> {
    let canaries =
        standings.iter().filter(|it| it.route.canary.is_some() && it.serving().is_some());
    let table = |provider: &String| {
        let routes = standings.iter().filter(|it| it.route.provider == *provider);
        routes.filter_map(|it| Some((it.route.to_string(), it.serving()?.counts()))).collect()
    };
    canaries.map(|it| (it.route.provider.clone(), table(&it.route.provider))).collect()
}

/// By more than a tenth.
fn has_moved(old: &Table, new: &Table) -> bool {
    let differ = |old: u64, new: u64| old.abs_diff(new) > old / 10;
    let mut pairs = old.values().zip(new.values());
    !old.keys().eq(new.keys())
        || pairs
            .any(|(old, new)| differ(old.calls, new.calls) || differ(old.failures, new.failures))
}
