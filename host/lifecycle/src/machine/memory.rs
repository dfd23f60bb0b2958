//! All that the machine half knows beyond the API objects.

use foldhash::HashMap;
use jiff::Timestamp;
use rootstock_api::Node;

use super::class::{self, Classes};
use super::orphans::{self, Sweep, SweepView};
use super::outage::Outage;
use super::record::{Mode, Record};
use super::{Shared, View, serve, survey};
use crate::{Cache, Facts, Finished, Plan, Subject};

#[derive(Default)]
pub struct Memory {
    pub(super) shared: Shared,
    pub outage: Outage,
    pub is_stopping: bool,
    pub(super) machines: HashMap<String, Box<Record>>,
    pub(super) classes: Classes,
    sweep: Sweep,
}

impl Memory {
    pub fn plan(&mut self, facts: Facts, subject: &Subject, finished: Vec<Finished>) -> Plan {
        let Self { shared, outage, classes, sweep, .. } = self;
        match subject {
            Subject::Machine(name) => self.plan_machine(facts, name, finished),
            Subject::Class(name) => {
                shared.capacities.retain(|epoch, _| classes.iter().any(|it| it.epoch == *epoch));
                shared.untaggable.retain(|epoch| classes.iter().any(|it| it.epoch == *epoch));
                class::plan_class(facts, classes, &mut shared.listings, name, finished)
            }
            Subject::Survey(name) => {
                survey::plan_survey(facts, classes, &mut shared.surveys, name, finished)
            }
            Subject::Notices(name) => {
                survey::plan_notices(facts, classes, &mut shared.surveys, name, finished)
            }
            Subject::Secret(name) => class::plan_secret(facts, name),
            Subject::Node(name) => match facts.cache.nodes.get(name) {
                Some(node) if self.cannot_taint(facts.cache, node) => {
                    serve::taint_exposed_node(facts, node)
                }
                _ => orphans::plan_node(facts, name),
            },
            Subject::Sweep => {
                let is_view_sound = !facts.cache.is_stale() && !outage.is_any_server_down();
                sweep.plan(SweepView { facts, classes, is_view_sound }, shared, finished)
            }
            Subject::ApiServers => outage.plan(facts, finished),
            Subject::Deployment(_) | Subject::Set(_) => Plan::default(),
        }
    }

    pub fn note_list_of_machines(&mut self, now: Timestamp) {
        self.shared.listings.relisted_at = now;
    }

    pub fn has_unstored_id(&self, cache: &Cache) -> bool {
        let mut without_id = cache.machines.iter().filter(|it| it.provider_id().is_none());
        without_id
            .any(|it| self.machines.get(&it.metadata.name).is_some_and(|record| record.knows_vm()))
    }

    /// Whether a Node needs the start-up taint while its Machine waits for the driver.
    pub(super) fn cannot_taint(&self, cache: &Cache, node: &Node) -> bool {
        let record = || self.machines.get(&cache.machine_of(node)?.metadata.name);
        cache.is_exposed(node) && record().is_some_and(|record| record.is_calling)
    }

    fn plan_machine(&mut self, facts: Facts, name: &str, finished: Vec<Finished>) -> Plan {
        let Self { shared, outage, machines, classes, is_stopping, .. } = self;
        let mode = match (*is_stopping, outage.is_frozen()) {
            (true, _) => Mode::Stopping,
            (_, true) => Mode::Frozen,
            _ => Mode::Acting,
        };
        shared.failures.repairs.release(name);
        let (key, mut record) = machines.remove_entry(name).unzip();
        let overtaken = || {
            let machine = record.as_mut()?.overtaken_machine(facts.now)?;
            classes.get(&machine.spec.class.name).map(|_| machine)
        };
        let machine = facts.cache.machines.get(name).cloned().or_else(overtaken);
        let (mut record, finished) = match (record, &machine) {
            (Some(record), Some(machine)) if record.uid == machine.metadata.uid => {
                (record, finished)
            }
            // Outcomes that belong to an earlier Machine of this name are dropped with its record.
            _ => {
                shared.drains.end_if_idle(name);
                (Box::default(), Vec::new())
            }
        };
        let Some(machine) = machine else {
            shared.surveys.findings.remove(name);
            return Plan::default();
        };
        let view = View::new(facts, &machine, classes);
        let mut plan = record.plan(&view, shared, mode, finished);
        if record.vanished.is_some() {
            // No change of the Machine is left to wake it, or to end this record.
            plan.wake_at(facts.now + facts.settings.witness_period);
            shared.listings.unsure_until = facts.now;
        }
        shared.drains.end_if_idle(name);
        machines.insert(key.unwrap_or_else(|| name.to_owned()), record);
        plan
    }
}
