//! `rootstock driver list`.

use std::collections::BTreeSet;

use kube::ResourceExt;
use rootstock_drivers::install::{Counts, Identity, KeptRevision, Records, plain, settings_of};
use rootstock_drivers::{Layer, Route};
use serde::Serialize;

use super::site::{Site, SiteFlags, is_about};
use crate::components::{BUILT_INS, built_in, has_held_credentials};
use crate::console::{Format, print_table};

/// `sha256:` and twelve digits.
const SHORT_DIGEST: usize = 19;

#[derive(clap::Args)]
pub struct Args {
    /// Show the kept revisions, to which `rollback` can return
    #[arg(long)]
    history: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    site: SiteFlags,
}

/// Version, digest and source are those of the driver that serves, whatever the state.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    provider: String,
    layer: String,
    /// Those of a canary.
    classes: Option<Vec<String>>,
    #[serde(flatten)]
    identity: Identity,
    /// While the provider has a canary.
    #[serde(flatten)]
    counts: Option<Counts>,
    state: &'static str,
    config_map: Option<String>,
    refusal: Option<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KeptRow {
    provider: String,
    layer: String,
    canary: Option<String>,
    written_by: Option<String>,
    revision: u64,
    #[serde(flatten)]
    identity: Identity,
    since: Option<String>,
}

pub async fn execute(args: Args) -> anyhow::Result<()> {
    let site = args.site.connect().await?;
    let mut routes = BTreeSet::from_iter(site.maps.keys().cloned());
    routes.extend(BUILT_INS.iter().map(|it| Route::general(it.provider, Layer::Driver)));
    if args.history {
        let mut providers = Records::providers(&site.cluster).await.map_err(plain)?;
        providers.extend(routes.iter().map(|route| route.provider.clone()));
        routes.extend(
            providers.iter().flat_map(|it| Layer::ALL.map(|layer| Route::general(it, layer))),
        );
    }
    let (mut rows, mut kept) = (Vec::new(), Vec::new());
    for route in &routes {
        if args.history {
            let revisions = site.records(route).revisions().await.map_err(plain)?;
            kept.extend(revisions.into_iter().map(|it| kept_row(route, it)));
        } else {
            rows.push(row(&site, route).await?);
        }
    }
    match (args.output, args.history) {
        (Format::Json, false) => println!("{}", serde_json::to_string_pretty(&rows)?),
        (Format::Json, true) => println!("{}", serde_json::to_string_pretty(&kept)?),
        (Format::Text, false) => print_rows(&rows),
        (Format::Text, true) => print_history(&kept),
    }
    Ok(())
}

async fn row(site: &Site, route: &Route) -> anyhow::Result<Row> {
    let provider = &route.provider;
    let mut row =
        Row { provider: provider.clone(), layer: route.layer.to_string(), ..Row::default() };
    if site.canaries().any(|canary| canary.provider == *provider) {
        let all = site.records(&Route::general(provider, Layer::Driver)).counts().await;
        row.counts = all.map_err(plain)?.remove(&route.to_string());
    }
    let Some((map, others)) = site.maps.get(route).and_then(|maps| maps.split_first()) else {
        return Ok(Row { identity: own_built_in(provider), state: "Serving", ..row });
    };
    let verdict = site.verdict(route).await?.unwrap_or_default();
    let current = is_about(&verdict, map);
    row.state = match (&verdict.refusal, &verdict.serving) {
        _ if !current => "Pending",
        (None, _) => "Serving",
        (Some(_), Some(_)) => "Refused",
        (Some(_), None) if verdict.stands_aside => "Refused",
        (Some(_), None) => "Unavailable",
    };
    row.config_map = Some(map.name_any());
    row.identity = verdict.serving.unwrap_or_default();
    row.refusal = verdict.refusal.filter(|_| current);
    row.notes = verdict.notes;
    if route.canary.is_some() {
        let named =
            settings_of(map).ok().and_then(|it| it.classes).filter(|_| verdict.classes.is_empty());
        let classes = row.classes.insert(named.unwrap_or(verdict.classes));
        let known = site.cluster.machine_classes().await.map_err(plain)?;
        let exists = |name: &&String| {
            known
                .iter()
                .any(|it| it.metadata.name == **name && it.provider.eq_ignore_ascii_case(provider))
        };
        let missing = classes.iter().filter(|name| !exists(name));
        row.notes.extend(missing.map(|name| {
            format!("ConfigMap {} names {name}, which is no class of this provider", map.name_any())
        }));
    }
    row.notes.extend(others.iter().map(|other| {
        format!("ConfigMap {} is ignored in favour of {}", other.name_any(), map.name_any())
    }));
    Ok(row)
}

/// The controller records nothing about a built-in driver that has no ConfigMap.
fn own_built_in(provider: &str) -> Identity {
    Identity {
        version: env!("CARGO_PKG_VERSION").into(),
        digest: built_in(provider).map(rootstock_sandbox::digest).unwrap_or_default(),
        source: "built-in".into(),
        credentials: if has_held_credentials(provider) { "host" } else { "driver" }.into(),
    }
}

fn kept_row(route: &Route, kept: KeptRevision) -> KeptRow {
    let source = match &kept.revision {
        Some(revision) if revision.config_map.is_none() && route.is_optional() => "none".into(),
        Some(revision) => revision.source(),
        None => "damaged".into(),
    };
    let revision = kept.revision.unwrap_or_default();
    let component = revision.component.unwrap_or_default();
    KeptRow {
        provider: route.provider.clone(),
        layer: route.layer.to_string(),
        canary: route.canary.clone(),
        written_by: revision.written_by,
        revision: kept.number,
        identity: Identity {
            version: component.version,
            digest: component.digest,
            source,
            ..<_>::default()
        },
        since: kept.created.map(|time| time.to_string()),
    }
}

fn print_rows(rows: &[Row]) {
    let cells = |row: &Row| {
        let [version, digest, source] = identity_cells(&row.identity);
        let has_canary = rows.iter().any(|it| {
            (&it.provider, &it.layer) == (&row.provider, &row.layer) && it.classes.is_some()
        });
        let general = if has_canary { "the rest" } else { "all" };
        let classes = row.classes.as_ref().map_or(general.into(), |it| it.join(","));
        let [calls, failures] = row
            .counts
            .map(|it| [it.calls, it.failures].map(|it| it.to_string()))
            .unwrap_or_default();
        let (provider, state, layer, held) =
            (&row.provider, row.state, &row.layer, &row.identity.credentials);
        [&**provider, &version, &digest, &source, state, layer, &classes, held, &calls, &failures]
            .map(or_dash)
    };
    let head = [
        "PROVIDER",
        "VERSION",
        "DIGEST",
        "SOURCE",
        "STATE",
        "LAYER",
        "CLASSES",
        "CREDENTIALS",
        "CALLS",
        "FAILURES",
    ];
    print_table(head, rows.iter().map(cells));
    for Row { provider, config_map, refusal, notes, .. } in rows {
        if let Some((name, cause)) = config_map.as_ref().zip(refusal.as_ref()) {
            println!("\n{provider}: ConfigMap {name} is refused: {cause}");
        }
        notes.iter().for_each(|note| println!("\n{provider}: {note}"));
    }
}

fn print_history(rows: &[KeptRow]) {
    let cells = |row: &KeptRow| {
        let [version, digest, source] = identity_cells(&row.identity);
        let [since, author] =
            [&row.since, &row.written_by].map(|it| it.as_deref().unwrap_or_default());
        let layer = row.canary.as_ref().unwrap_or(&row.layer);
        [
            &*row.provider,
            &row.revision.to_string(),
            &version,
            &digest,
            &source,
            since,
            layer,
            author,
        ]
        .map(or_dash)
    };
    let head = ["PROVIDER", "REVISION", "VERSION", "DIGEST", "SOURCE", "SINCE", "OF", "WRITTEN BY"];
    print_table(head, rows.iter().map(cells));
}

fn identity_cells(identity: &Identity) -> [String; 3] {
    let digest = identity.digest.get(..SHORT_DIGEST).unwrap_or_default();
    let source = match identity.source.find("@sha256:") {
        Some(at) => identity.source.get(..at + 1 + SHORT_DIGEST).unwrap_or(&identity.source),
        None => &identity.source,
    };
    [&identity.version, digest, source].map(or_dash)
}

fn or_dash(cell: &str) -> String {
    if cell.is_empty() { "-" } else { cell }.into()
}
