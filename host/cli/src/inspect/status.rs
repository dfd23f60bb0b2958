//! `rootstock status`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rootstock_lifecycle::outlook::{Scene, is_ready};
use rootstock_lifecycle::{Cache, Kind};
use serde_json::json;

use super::report::Report;
use super::text::{Ink, Pen, is_screen, printable};
use super::tree::Drawing;
use crate::cluster::{FleetFlags, Mirror, Name, lease_warning};
use crate::console::Format;
use crate::driver::Site;

const REFRESH: Duration = Duration::from_millis(500);
const WARNINGS_REFRESH: Duration = Duration::from_secs(5);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// Show this MachineDeployment alone
    #[arg(conflicts_with = "all_namespaces")]
    pool: Option<Name>,
    /// Show every namespace that has Machines; as JSON, a list
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show it anew whenever it changes; as JSON, on one line each time
    #[arg(short, long)]
    watch: bool,
    /// Draw every Machine, and old sets that are empty
    #[arg(long)]
    all: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    fleet: FleetFlags,
    /// The controller's --driver-namespace, if it has one
    #[arg(long, value_name = "NAME")]
    driver_namespace: Option<String>,
}

struct Status {
    args: Args,
    mirror: Mirror,
    /// By namespace: about its leases, and about its drivers.
    warnings: RefCell<BTreeMap<String, [Vec<String>; 2]>>,
}

pub async fn execute(args: Args) -> Result<()> {
    let cluster = args.fleet.cluster.connect().await?;
    let cluster = if args.all_namespaces { cluster.within("") } else { cluster };
    let mirror = args.fleet.mirror_of(cluster).await?;
    if let Some(pool) = &args.pool {
        pool.find_pool(&mirror.cache(), &mirror.cluster.namespace)?;
    }
    let status = Status { args, mirror, warnings: RefCell::default() };
    status.look_for_warnings().await;
    if !status.args.watch {
        return Ok(std::io::stdout().write_all(status.render(&status.reports())?.as_bytes())?);
    }
    let keep_looking = async {
        loop {
            tokio::time::sleep(WARNINGS_REFRESH).await;
            status.look_for_warnings().await;
        }
    };
    tokio::select! {
        ((), ()) = async { tokio::join!(status.mirror.follow(), keep_looking) } => Ok(()),
        failure = status.keep_showing() => failure,
    }
}

impl Status {
    fn namespaces(&self) -> BTreeSet<String> {
        if self.args.all_namespaces {
            self.mirror.namespaces()
        } else {
            [self.mirror.cluster.namespace.clone()].into()
        }
    }

    /// What cannot be read stays as it was last seen.
    async fn look_for_warnings(&self) {
        for namespace in self.namespaces() {
            let cluster = self.mirror.cluster.within(&namespace);
            let leases = lease_warning(&cluster).await.map(Vec::from_iter);
            let site = Site::of(cluster, self.args.driver_namespace.as_deref());
            let drivers = async { site.await?.refusals().await }.await;
            let mut warnings = self.warnings.borrow_mut();
            for (known, found) in
                warnings.entry(namespace).or_default().iter_mut().zip([leases, drivers])
            {
                if let Ok(found) = found {
                    *known = found;
                }
            }
        }
    }

    fn reports(&self) -> Vec<Report> {
        let pool = self.args.pool.as_ref().map(|pool| pool.name.as_str());
        let report = |namespace: String| {
            let cache = &self.mirror.cache_of(&namespace);
            let warnings = self.warnings.borrow().get(&namespace).map(|it| it.concat());
            Report {
                warnings: warnings.unwrap_or_default(),
                gaps: self.gaps(cache),
                ..Report::new(Scene { cache, now: Timestamp::now() }, &namespace, pool)
            }
        };
        self.namespaces().into_iter().map(report).collect()
    }

    fn gaps(&self, cache: &Cache) -> Vec<String> {
        let ready = || cache.machines.iter().filter(|it| is_ready(it) && it.node_name().is_some());
        let sees_no_node =
            ready().next().is_some() && ready().all(|it| cache.node_of(it).is_none());
        let nodes = "Cordons and holds on Nodes are not shown: \
                     these Machines' Nodes are out of sight (see --target-kubeconfig).";
        let classes = self.mirror.unread.get(&Kind::Class);
        let classes = classes.map(|error| format!("Holds on classes are not shown: {error}"));
        classes.into_iter().chain(sees_no_node.then(|| nodes.to_owned())).collect()
    }

    /// A screen is redrawn, which keeps its times running. A pipe gets a new report for each change.
    async fn keep_showing(&self) -> Result<()> {
        let is_text = self.args.output == Format::Text;
        let redraws = is_text && is_screen();
        let (mut last_reports, mut last_page, mut last_trouble) = (None, String::new(), None);
        loop {
            let reports = self.reports();
            let outage = self.mirror.outage();
            let trouble = outage.map(|it| format!("This may be out of date: {}", printable(&it)));
            if redraws {
                let page = self.render(&reports)? + trouble.as_deref().unwrap_or_default();
                if page != last_page {
                    writeln!(std::io::stdout(), "{CLEAR_SCREEN}{page}")?;
                }
                last_page = page;
            } else {
                if last_reports.as_ref() != Some(&reports) {
                    let gap = if last_reports.is_some() && is_text { "\n" } else { "" };
                    write!(std::io::stdout(), "{gap}{}", self.render(&reports)?)?;
                }
                if let (Some(trouble), None) = (&trouble, &last_trouble) {
                    writeln!(std::io::stderr(), "{trouble}")?;
                }
            }
            (last_reports, last_trouble) = (Some(reports), trouble);
            tokio::time::sleep(REFRESH).await;
        }
    }

    fn render(&self, reports: &[Report]) -> Result<String> {
        let (args, pen) = (&self.args, Pen::for_stdout());
        let draw = |report: &Report| Drawing { pen, all: args.all }.draw(report);
        let headed = |report: &Report| {
            let heading = pen.paint(Ink::Bold, &format!("Namespace {}", report.namespace));
            format!("{heading}\n{}", draw(report))
        };
        let json = || if args.all_namespaces { json!(reports) } else { json!(reports.first()) };
        Ok(match args.output {
            Format::Json if args.watch => serde_json::to_string(&json())? + "\n",
            Format::Json => serde_json::to_string_pretty(&json())? + "\n",
            Format::Text if !args.all_namespaces => reports.iter().map(draw).collect(),
            Format::Text if reports.is_empty() => "No namespace has Machines.\n".to_owned(),
            Format::Text => reports.iter().map(headed).collect::<Vec<_>>().join("\n"),
        })
    }
}
