//! One line for each change of a Machine.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rootstock_devcluster::api::name;
use serde_json::Value;

use crate::console::say;

pub const POLL: Duration = Duration::from_millis(300);

pub struct Progress {
    started: Instant,
    /// What was last said of each Machine.
    said: BTreeMap<String, String>,
}

impl Progress {
    pub fn new() -> Self {
        Self { started: Instant::now(), said: BTreeMap::new() }
    }

    pub fn note(&self, news: &str) {
        say(&format!("{:>7.1}s  {news}", self.started.elapsed().as_secs_f32()));
    }

    pub fn report(&mut self, machines: &[Value]) {
        let now: BTreeMap<_, _> =
            machines.iter().map(|machine| (name(machine).to_owned(), describe(machine))).collect();
        for (name, state) in now.iter().filter(|(name, state)| self.said.get(*name) != Some(state))
        {
            self.note(&format!("{name}  {state}"));
        }
        // Last, since a successor runs before the Machine that it replaces goes.
        for name in self.said.keys().filter(|name| !now.contains_key(*name)) {
            self.note(&format!("{name}  gone"));
        }
        self.said = now;
    }
}

pub fn phase(machine: &Value) -> &str {
    machine["status"]["currentStatus"]["phase"].as_str().unwrap_or("New")
}

fn describe(machine: &Value) -> String {
    let operation = machine["status"]["lastOperation"]["description"].as_str().unwrap_or_default();
    let one_line = operation.replace(char::is_control, " ");
    format!("{:<11}  {one_line}", phase(machine)).trim_end().to_owned()
}
