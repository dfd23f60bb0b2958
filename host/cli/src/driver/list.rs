//! `rootstock driver list`.

use std::collections::BTreeSet;

use kube::ResourceExt;
use rootstock_drivers::install::{Identity, KeptRevision, Records, plain};
use serde::Serialize;

use super::site::{Site, SiteFlags, is_about};
use crate::components::{BUILT_INS, built_in};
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
    #[serde(flatten)]
    identity: Identity,
    state: &'static str,
    config_map: Option<String>,
    refusal: Option<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct KeptRow {
    provider: String,
    revision: u64,
    #[serde(flatten)]
    identity: Identity,
    since: Option<String>,
}

pub async fn execute(args: Args) -> anyhow::Result<()> {
    let site = args.site.connect().await?;
    let built_in = BUILT_INS.iter().map(|built_in| built_in.provider.to_owned());
    let providers: BTreeSet<String> = if args.history {
        Records::providers(&site.cluster).await.map_err(plain)?
    } else {
        built_in.chain(site.maps.keys().cloned()).collect()
    };
    let (mut rows, mut kept) = (Vec::new(), Vec::new());
    for provider in providers.iter().filter(|provider| !provider.is_empty()) {
        if args.history {
            let revisions = site.records(provider).revisions().await.map_err(plain)?;
            kept.extend(revisions.into_iter().map(|it| kept_row(provider, it)));
        } else {
            rows.push(row(&site, provider).await?);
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

async fn row(site: &Site, provider: &str) -> anyhow::Result<Row> {
    let mut row = Row { provider: provider.to_owned(), ..Row::default() };
    let Some((map, others)) = site.maps.get(provider).and_then(|maps| maps.split_first()) else {
        return Ok(Row { identity: own_built_in(provider), state: "Serving", ..row });
    };
    let verdict = site.verdict(provider).await?.unwrap_or_default();
    let current = is_about(&verdict, map);
    row.state = match (&verdict.refusal, &verdict.serving) {
        _ if !current => "Pending",
        (None, _) => "Serving",
        (Some(_), Some(_)) => "Refused",
        (Some(_), None) => "Unavailable",
    };
    row.config_map = Some(map.name_any());
    row.identity = verdict.serving.unwrap_or_default();
    row.refusal = verdict.refusal.filter(|_| current);
    row.notes = verdict.notes;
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
    }
}

fn kept_row(provider: &str, kept: KeptRevision) -> KeptRow {
    let source = kept.revision.as_ref().map_or("damaged".into(), |revision| revision.source());
    let component = kept.revision.and_then(|revision| revision.component).unwrap_or_default();
    KeptRow {
        provider: provider.to_owned(),
        revision: kept.number,
        identity: Identity { version: component.version, digest: component.digest, source },
        since: kept.created.map(|time| time.to_string()),
    }
}

fn print_rows(rows: &[Row]) {
    let cells = |row: &Row| {
        let [version, digest, source] = identity_cells(&row.identity);
        [row.provider.clone(), version, digest, source, row.state.to_owned()]
    };
    print_table(["PROVIDER", "VERSION", "DIGEST", "SOURCE", "STATE"], rows.iter().map(cells));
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
        let since = row.since.clone().unwrap_or_default();
        [row.provider.clone(), row.revision.to_string(), version, digest, source, since]
    };
    let head = ["PROVIDER", "REVISION", "VERSION", "DIGEST", "SOURCE", "SINCE"];
    print_table(head, rows.iter().map(cells));
}

fn identity_cells(identity: &Identity) -> [String; 3] {
    let digest = identity.digest.get(..SHORT_DIGEST).unwrap_or_default();
    let source = match identity.source.find("@sha256:") {
        Some(at) => identity.source.get(..at + 1 + SHORT_DIGEST).unwrap_or(&identity.source),
        None => &identity.source,
    };
    [&identity.version, digest, source].map(|cell| if cell.is_empty() { "-" } else { cell }.into())
}
