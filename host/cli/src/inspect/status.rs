//! `rootstock status`.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use super::cluster::ClusterFlags;
use super::mirror::Mirror;
use super::report::Report;
use super::text::{Pen, is_screen, printable};
use super::tree::Drawing;
use crate::console::Format;

const REFRESH: Duration = Duration::from_millis(500);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// Show it anew whenever it changes; as JSON, on one line each time
    #[arg(short, long)]
    watch: bool,
    /// Draw every Machine, and old sets that are empty
    #[arg(long)]
    all: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn execute(args: Args) -> Result<()> {
    let fleet = Mirror::fill(args.cluster.connect().await?).await?;
    if !args.watch {
        return Ok(std::io::stdout().write_all(render(&fleet.report(), &args)?.as_bytes())?);
    }
    tokio::select! {
        () = fleet.follow() => Ok(()),
        failure = keep_showing(&fleet, &args) => failure,
    }
}

/// A screen is redrawn, which keeps its times running. A pipe gets a new report for each change.
async fn keep_showing(fleet: &Mirror, args: &Args) -> Result<()> {
    let redraws = args.output == Format::Text && is_screen();
    let (mut last_report, mut last_page, mut last_trouble) = (None, String::new(), None);
    loop {
        let report = fleet.report();
        let trouble =
            fleet.outage().map(|it| format!("This may be out of date: {}", printable(&it)));
        if redraws {
            let page = render(&report, args)? + trouble.as_deref().unwrap_or_default();
            if page != last_page {
                writeln!(std::io::stdout(), "{CLEAR_SCREEN}{page}")?;
            }
            last_page = page;
        } else {
            if last_report.as_ref() != Some(&report) {
                let gap =
                    if last_report.is_some() && args.output == Format::Text { "\n" } else { "" };
                write!(std::io::stdout(), "{gap}{}", render(&report, args)?)?;
            }
            if let (Some(trouble), None) = (&trouble, &last_trouble) {
                writeln!(std::io::stderr(), "{trouble}")?;
            }
        }
        (last_report, last_trouble) = (Some(report), trouble);
        tokio::time::sleep(REFRESH).await;
    }
}

fn render(report: &Report, args: &Args) -> Result<String> {
    Ok(match args.output {
        Format::Text => Drawing { pen: Pen::for_stdout(), all: args.all }.draw(report),
        Format::Json if args.watch => serde_json::to_string(report)? + "\n",
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
    })
}
