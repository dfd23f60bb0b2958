//! The results as Markdown tables.

use std::collections::{BTreeMap, BTreeSet};

use crate::life::Life;
use crate::memory::{Reading, Stage};
use crate::meter::Cost;
use crate::reaction::Reaction;

type Row = Vec<String>;

pub fn life(life: &Life) -> String {
    let phases = life.phases.iter().map(|phase| (phase.name, &phase.cost));
    let costs: Vec<_> = phases.chain([("total", &life.total)]).collect();
    let probes = life.phases.iter().filter(|phase| phase.probe).map(|phase| phase.name);
    let per_change = life.phases.iter().filter(|phase| phase.changes > 0).map(|phase| {
        let millis = 1000.0 * phase.cost.cpu_seconds / phase.changes as f64;
        format!("{}: {millis:.2} ms of CPU for each of {} changes.", phase.name, phase.changes)
    });
    [
        format!(
            "{} machines. Requests and calls are per machine, without leases and watches.\n\
             The total leaves out: {}.",
            life.machines,
            probes.collect::<Vec<_>>().join(", ")
        ),
        summary(&costs, life.machines),
        per_change.collect::<Vec<_>>().join("\n"),
        breakdown("API requests in all", &costs, |cost| &cost.api_requests),
        breakdown("EC2 calls in all", &costs, |cost| &cost.ec2_calls),
    ]
    .join("\n\n")
}

fn summary(costs: &[(&str, &Cost)], machines: usize) -> String {
    let each = |count: u64| format!("{:.2}", count as f64 / machines as f64);
    let rows = costs.iter().map(|(name, cost)| {
        vec![
            name.to_string(),
            format!("{:.1}", cost.wall_seconds),
            format!("{:.2}", cost.cpu_seconds),
            format!("{:.1}", cost.peak_rss_mib),
            each(cost.api_writes),
            each(cost.api_reads),
            each(cost.ec2_total()),
            cost.vms_launched.to_string(),
            format!("{:.2}", cost.bench_cpu_seconds),
        ]
    });
    let head = "Phase,Wall s,CPU s,Peak RSS MiB,Writes,Reads,EC2 calls,VMs launched,Bench CPU s";
    table(head.split(','), rows)
}

fn breakdown(
    title: &str,
    costs: &[(&str, &Cost)],
    counts: fn(&Cost) -> &BTreeMap<String, u64>,
) -> String {
    let names: BTreeSet<_> = costs.iter().flat_map(|(_, cost)| counts(cost).keys()).collect();
    let rows = names.into_iter().map(|name| {
        let cells = costs.iter().map(|(_, cost)| counts(cost).get(name).map(u64::to_string));
        [name.clone()].into_iter().chain(cells.map(Option::unwrap_or_default)).collect()
    });
    table([title].into_iter().chain(costs.iter().map(|(name, _)| *name)), rows)
}

pub fn memory(stages: &[Stage]) -> String {
    let row = |name: &str, objects: String, host: &str, reading: &Reading| {
        let sizes = [reading.rss_mib, reading.anonymous_mib, reading.peak_rss_mib];
        let added = reading.added_mib.map(|mib| format!("{mib:+.1}")).unwrap_or_default();
        let cells = [name.into(), objects, host.into()].into_iter();
        cells.chain(sizes.map(|mib| format!("{mib:.1}"))).chain([added]).collect()
    };
    let rows = stages.iter().flat_map(|stage| {
        [
            row(&stage.name, format!("{:.1}", stage.objects_mib), "running", &stage.live),
            row("", String::new(), "restarted", &stage.restarted),
        ]
    });
    let head = "Stage,Objects,Host,RSS,Anonymous,Peak RSS,Added";
    let note = "In MiB. Stages add up; Added is over the restarted host of the stage before.";
    format!("{note}\n\n{}", table(head.split(','), rows))
}

pub fn reactions(reactions: &[Reaction]) -> String {
    let rows = reactions.iter().map(|reaction| {
        let mut sorted = reaction.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        let cells = [0, sorted.len() / 2, sorted.len() - 1].map(|at| format!("{:.2}", sorted[at]));
        [reaction.name.to_owned(), sorted.len().to_string()].into_iter().chain(cells).collect()
    });
    table("Reaction,Rounds,Least s,Median s,Most s".split(','), rows)
}

fn table<'a>(head: impl Iterator<Item = &'a str>, rows: impl Iterator<Item = Row>) -> String {
    let mut rows: Vec<Row> = [head.map(String::from).collect()].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    rows.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect());
    let line = |row: &Row| {
        let cells =
            row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
                0 => format!("| {cell:width$} "),
                _ => format!("| {cell:>width$} "),
            });
        cells.collect::<String>() + "|"
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
