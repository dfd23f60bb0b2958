//! Drawing the report.

use rootstock_lifecycle::outlook::{Waiting, count};

use super::report::{DeploymentReport, MachineReport, Report, SetReport};
use super::text::{Ink, Pen, printable};

/// Of a set's Machines that wait, that are marked and that are settled, this many each are shown.
const SHOWN: usize = 10;
const BAR_WIDTH: usize = 10;

struct Branch {
    title: String,
    /// Its wait and its marks.
    notes: Vec<String>,
    branches: Vec<Branch>,
}

pub struct Drawing {
    pub pen: Pen,
    /// Leaves out no Machine and no empty old set.
    pub all: bool,
}

impl Drawing {
    pub fn draw(&self, report: &Report) -> String {
        let roots = (report.deployments.iter().map(|deployment| self.deployment(deployment)))
            .chain(report.sets.iter().map(|set| self.set(set)))
            .chain(self.machines(&report.machines, "Machine "));
        let mut page = String::new();
        roots.for_each(|root| root.write(&mut page, "", ""));
        if page.is_empty() {
            page = format!(
                "Namespace {} has no MachineDeployments, MachineSets or Machines.\n",
                report.namespace
            );
        }
        let lines = |ink, lines: &[String]| -> String {
            lines.iter().map(|line| self.pen.paint(ink, line) + "\n").collect()
        };
        lines(Ink::Red, &report.warnings) + &page + &lines(Ink::Faint, &report.gaps)
    }

    /// Without its sets.
    pub fn summary(&self, deployment: &DeploymentReport) -> String {
        let DeploymentReport { name, ready, desired, updated, drifted, waiting, .. } = deployment;
        let name = self.pen.paint(Ink::Bold, name);
        let progress = self.progress(*ready, *desired, waiting.as_ref());
        let drift = if *drifted > 0 { format!(", {drifted} drifted") } else { String::new() };
        format!("MachineDeployment {name}  {progress}, {} up to date{drift}", updated - drifted)
    }

    fn deployment(&self, deployment: &DeploymentReport) -> Branch {
        let DeploymentReport { waiting, marks, sets, .. } = deployment;
        let is_in_use =
            |set: &SetReport| set.desired > 0 || !set.machines.is_empty() || set.waiting.is_some();
        let (newest, older) = sets.split_at(sets.len().min(1));
        let shown = newest.iter().chain(older.iter().filter(|set| self.all || is_in_use(set)));
        let sets = shown.map(|set| self.set(set)).collect();
        self.branch(self.summary(deployment), waiting.as_ref(), sets)
            .marked(self.pen, marks.lines())
    }

    fn set(&self, set: &SetReport) -> Branch {
        let name = self.pen.paint(Ink::Bold, &set.name);
        let progress = self.progress(set.ready, set.desired, set.waiting.as_ref());
        let revision =
            set.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
        let class = printable(&set.class);
        let title = format!("MachineSet {name}  {progress}, class {class}{revision}");
        self.branch(title, set.waiting.as_ref(), self.machines(&set.machines, ""))
    }

    /// Those in trouble first, then those that wait.
    fn machines(&self, machines: &[MachineReport], prefix: &str) -> Vec<Branch> {
        let (mut waiting, settled): (Vec<_>, Vec<_>) =
            machines.iter().partition(|it| it.waiting.is_some());
        waiting.sort_by_key(|machine| machine.waiting.as_ref().map(|wait| !wait.trouble));
        let (settled, marked) = settled.into_iter().partition(|it| it.marks.lines().is_empty());
        let mut branches = Vec::new();
        for (group, state) in [(waiting, "waiting"), (marked, "marked"), (settled, "settled")] {
            let shown = if self.all { group.len() } else { group.len().min(SHOWN) };
            branches.extend(group[..shown].iter().map(|machine| self.machine(machine, prefix)));
            if shown < group.len() {
                let rest = count(group.len() - shown, &format!("more {state} Machine"));
                let title = self.pen.paint(Ink::Faint, &format!("{rest} (see --all)"));
                branches.push(self.branch(title, None, Vec::new()));
            }
        }
        branches
    }

    fn machine(&self, machine: &MachineReport, prefix: &str) -> Branch {
        let MachineReport { name, phase, created, node, waiting, marks, .. } = machine;
        let phase = self.pen.paint(Ink::for_wait(waiting.as_ref()), &format!("{phase:11}"));
        let (age, node) = (self.pen.distance(*created), node.as_deref().unwrap_or("-"));
        let title = format!("{prefix}{name}  {phase} {age:>4}  {node}");
        self.branch(title, waiting.as_ref(), Vec::new()).marked(self.pen, marks.lines())
    }

    fn branch(&self, title: String, wait: Option<&Waiting>, branches: Vec<Branch>) -> Branch {
        Branch { title, notes: wait.iter().map(|wait| self.pen.wait(wait)).collect(), branches }
    }

    fn progress(&self, ready: usize, desired: i32, wait: Option<&Waiting>) -> String {
        let wanted = usize::try_from(desired).unwrap_or(0);
        let filled = (BAR_WIDTH * ready.min(wanted)).checked_div(wanted).unwrap_or(0);
        let bar = format!("{}{}", "█".repeat(filled), "░".repeat(BAR_WIDTH - filled));
        format!("{} {ready}/{desired} ready", self.pen.paint(Ink::for_wait(wait), &bar))
    }
}

impl Branch {
    fn marked(mut self, pen: Pen, marks: Vec<String>) -> Self {
        self.notes.extend(marks.iter().map(|mark| pen.paint(Ink::Yellow, mark)));
        self
    }

    /// `head` begins the first line, and `indent` all others.
    fn write(&self, page: &mut String, head: &str, indent: &str) {
        *page += &format!("{head}{}\n", self.title);
        for note in &self.notes {
            let trunk = if self.branches.is_empty() { " " } else { "│" };
            *page += &format!("{indent}{trunk}  {note}\n");
        }
        for (index, branch) in self.branches.iter().enumerate() {
            let is_last = index + 1 == self.branches.len();
            let (fork, trunk) = if is_last { ("└─", "  ") } else { ("├─", "│ ") };
            branch.write(page, &format!("{indent}{fork} "), &format!("{indent}{trunk} "));
        }
    }
}
