//! `rootstock explain`.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::Event;
use rootstock_api::{Machine, MachineSet, Resource};
use rootstock_lifecycle::{Kind, Object};

use super::cluster::{Cluster, ClusterFlags, is_name};
use super::story::{Dossier, Story};
use super::text::{Ink, Pen, printable};
use crate::console::Format;

/// Any further, and a deleted Machine's siblings would pass for its misspelt name.
const MOST_SLIPS: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// The name of a Machine, or of its Node
    machine: String,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn execute(args: Args) -> Result<()> {
    // As `kubectl get -o name` prints it.
    let prefixes = ["machine.machine.sapcloud.io/", "machine/", "node/"];
    let name = prefixes
        .iter()
        .find_map(|prefix| args.machine.strip_prefix(prefix))
        .unwrap_or(&args.machine);
    ensure!(is_name(name), "{name:?} is not the name of a Machine");
    let cluster = args.cluster.connect().await?;
    let machine = find(&cluster, name).await?;
    let story = Story::new(&gather(&cluster, machine).await);
    let page = match args.output {
        Format::Text => render(&story, Pen::for_stdout()),
        Format::Json => serde_json::to_string_pretty(&story)? + "\n",
    };
    Ok(std::io::stdout().write_all(page.as_bytes())?)
}

async fn find(cluster: &Cluster, name: &str) -> Result<Machine> {
    if let Some(machine) = cluster.reader.get(Kind::Machine, name).await? {
        return Ok(machine);
    }
    let objects = cluster.reader.list(Kind::Machine).await?;
    let machines = objects.iter().filter_map(|object| match object {
        Object::Machine(machine) => Some(&**machine),
        _ => None,
    });
    if let Some(machine) = machines.clone().find(|machine| machine.node_name() == Some(name)) {
        return Ok(machine.clone());
    }
    let slips = machines.map(|it| (strsim::damerau_levenshtein(it.name(), name), it.name()));
    let closest = slips.min().filter(|(slips, _)| *slips <= MOST_SLIPS);
    let hint = closest.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default();
    bail!("namespace {} has no Machine {name}{hint}", cluster.namespace)
}

/// Whoever may read only the Machine still gets what it tells.
async fn gather(cluster: &Cluster, machine: Machine) -> Dossier {
    let mut gaps = Vec::new();
    let class = or_gap(
        cluster.reader.get(Kind::Class, &machine.spec.class.name).await,
        "its class",
        &mut gaps,
    );
    let mut events = or_gap(cluster.events_about(&machine.metadata).await, "its Events", &mut gaps);
    let mut set: Option<MachineSet> = None;
    if let Some(owner) =
        machine.metadata.controller().filter(|owner| owner.kind == Kind::Set.name())
    {
        set = or_gap(cluster.reader.get(Kind::Set, &owner.name).await, "its set", &mut gaps);
        // The reference alone says who will replace the Machine.
        let set = set.get_or_insert_default();
        (set.metadata.name, set.metadata.uid) = (owner.name.clone(), owner.uid.clone());
        let names_it = |event: &Event| {
            event.message.as_ref().is_some_and(|text| text.contains(machine.name()))
        };
        events.extend(
            cluster.events_about(&set.metadata).await.into_iter().flatten().filter(names_it),
        );
    }
    Dossier { machine, set, class, events, gaps }
}

fn or_gap<T: Default>(result: Result<T>, what: &str, gaps: &mut Vec<String>) -> T {
    result.unwrap_or_else(|error| {
        gaps.push(format!("Cannot read {what}: {error:#}"));
        T::default()
    })
}

fn render(story: &Story, pen: Pen) -> String {
    let machine = &story.machine;
    let phase = pen.paint(Ink::for_wait(machine.waiting.as_ref()), &machine.phase);
    let links = [("Deployment", &story.deployment), ("Set", &story.set), ("Node", &machine.node)];
    let links = links
        .iter()
        .filter_map(|(what, name)| Some(format!("{what:11}{}", printable(name.as_ref()?))));
    let history = story.history.iter().map(|entry| {
        let text =
            if entry.warning { pen.paint(Ink::Red, &entry.text) } else { printable(&entry.text) };
        format!("{}  {:>8}  {text}", entry.time, pen.relative(entry.time))
    });
    let now = machine.waiting.as_ref().map_or("It waits for nothing.".into(), |it| pen.wait(it));
    let heading = |title| format!("\n{}", pen.paint(Ink::Bold, title));
    let sections: [(String, Vec<String>); 5] = [
        (format!("Machine {} is {phase}", pen.paint(Ink::Bold, &machine.name)), links.collect()),
        (heading("History"), history.collect()),
        (heading("Evidence"), story.evidence.iter().map(|fact| printable(fact)).collect()),
        (heading("Now"), vec![now]),
        (heading("Next"), vec![printable(&story.next)]),
    ];
    let lines = sections.into_iter().flat_map(|(title, lines)| {
        [title].into_iter().chain(lines.into_iter().map(|line| format!("  {line}")))
    });
    lines.map(|line| line + "\n").collect()
}
