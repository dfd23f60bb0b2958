//! Drawing the stories.

use rootstock_lifecycle::outlook::Waiting;

use super::gone::Gone;
use super::history::Entry;
use super::story::{PoolStory, Story};
use super::text::{Ink, Pen, printable};
use super::tree::Drawing;

/// Of the Machines of a pool that wait.
const SHOWN: usize = 10;

struct Page {
    pen: Pen,
    text: String,
}

pub fn of_machine(story: &Story, pen: Pen) -> String {
    let machine = &story.machine;
    let phase = pen.paint(Ink::for_wait(machine.waiting.as_ref()), &machine.phase);
    let links = [("Deployment", &story.deployment), ("Set", &story.set), ("Node", &machine.node)];
    let links = links
        .iter()
        .filter_map(|(what, name)| Some(format!("{what:11}{}", printable(name.as_ref()?))));
    let title = format!("Machine {} is {phase}", pen.paint(Ink::Bold, &machine.name));
    (Page::new(pen, title).lines(links).history(&story.history))
        .facts("Evidence", &story.evidence)
        .now(machine.waiting.as_ref())
        .facts("Next", [&story.next])
        .text
}

pub fn of_pool(story: &PoolStory, pen: Pen) -> String {
    let pool = &story.pool;
    let machines = pool.sets.iter().flat_map(|set| &set.machines);
    let mut waits: Vec<_> =
        machines.filter_map(|it| Some((&it.name, it.waiting.as_ref()?))).collect();
    waits.sort_by_key(|(_, waiting)| !waiting.trouble);
    let waits = waits.iter().take(SHOWN).map(|(name, it)| format!("{name}: {}", pen.wait(it)));
    (Page::new(pen, Drawing { pen, all: false }.summary(pool)).history(&story.history))
        .facts("Evidence", &story.evidence)
        .now(pool.waiting.as_ref())
        .lines(waits)
        .facts("Next", [&story.next])
        .text
}

pub fn of_gone(gone: &Gone, pen: Pen) -> String {
    let title = format!("Machine {} is gone", pen.paint(Ink::Bold, &gone.name));
    Page::new(pen, title).history(&gone.history).text
}

impl Page {
    fn new(pen: Pen, title: String) -> Self {
        Self { pen, text: title + "\n" }
    }

    fn heading(mut self, title: &str) -> Self {
        self.text += &format!("\n{}\n", self.pen.paint(Ink::Bold, title));
        self
    }

    fn lines(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.text.extend(lines.into_iter().map(|line| format!("  {line}\n")));
        self
    }

    fn facts<'a>(self, title: &str, facts: impl IntoIterator<Item = &'a String>) -> Self {
        self.heading(title).lines(facts.into_iter().map(|fact| printable(fact)))
    }

    fn history(self, history: &[Entry]) -> Self {
        let pen = self.pen;
        self.heading("History").lines(history.iter().map(|Entry { time, warning, text }| {
            let text = if *warning { pen.paint(Ink::Red, text) } else { printable(text) };
            format!("{time}  {:>8}  {text}", pen.relative(*time))
        }))
    }

    fn now(self, waiting: Option<&Waiting>) -> Self {
        let line = waiting.map_or("It waits for nothing.".into(), |it| self.pen.wait(it));
        self.heading("Now").lines([line])
    }
}
