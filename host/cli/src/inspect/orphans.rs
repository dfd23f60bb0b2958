//! `rootstock orphans`.

use anyhow::{Context, Result};
use rootstock_api::keys;
use rootstock_lifecycle::{FoundOrphan, Kind};
use serde::Serialize;

use super::text::Pen;
use crate::cluster::{ClusterFlags, lease_warning};
use crate::console::{Format, print_table, say, warn};

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Serialize)]
struct Row {
    class: String,
    #[serde(flatten)]
    orphan: FoundOrphan,
}

pub async fn execute(args: Args) -> Result<()> {
    let cluster = args.cluster.connect().await?;
    let classes = cluster.reader.list(Kind::Class).await?;
    if classes.is_empty() {
        cluster.require_namespace().await?;
    }
    lease_warning(&cluster).await.into_iter().flatten().for_each(warn);
    let mut rows = Vec::new();
    for class in classes.iter().map(|class| class.meta()) {
        let found = serde_json::from_str(class.annotation(keys::ORPHANS).unwrap_or("[]"));
        let found: Vec<FoundOrphan> = found.with_context(|| {
            format!("MachineClass {}: annotation {}", class.name, keys::ORPHANS)
        })?;
        if found.len() == FoundOrphan::MOST_SHOWN {
            warn(format!("Of class {}, only the first {} are known.", class.name, found.len()));
        }
        rows.extend(found.into_iter().map(|orphan| Row { class: class.name.clone(), orphan }));
    }
    match args.output {
        Format::Json => say(&serde_json::to_string_pretty(&rows)?),
        Format::Text if rows.is_empty() => say("The sweep has seen no VM without a Machine."),
        Format::Text => {
            let pen = Pen::for_stdout();
            let cells = |Row { class, orphan }: Row| {
                let when =
                    orphan.removal_from.map(|time| format!("{time} ({})", pen.relative(time)));
                [
                    class,
                    orphan.provider_id,
                    orphan.machine,
                    when.unwrap_or("-".into()),
                    orphan.outlook,
                ]
            };
            print_table(
                ["CLASS", "VM", "MADE FOR", "REMOVAL FROM", "OUTLOOK"],
                rows.into_iter().map(cells),
            );
        }
    }
    Ok(())
}
