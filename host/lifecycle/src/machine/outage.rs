//! The API-server freeze: while kubelets cannot report, their silence means nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::memory::Memory;
use super::wake;
use crate::action::{Action, Finished, Outcome};
use crate::object::Cluster;
use crate::plan::{Facts, Plan, Subject};

const SHORTEST_GAP: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Outage {
    down_since: BTreeMap<Cluster, Timestamp>,
    frozen: bool,
    pub(crate) thawed_at: Timestamp,
    next_check: Timestamp,
}

impl Outage {
    pub(crate) fn is_frozen(&self) -> bool {
        self.frozen
    }

    pub(super) fn is_any_server_down(&self) -> bool {
        !self.down_since.is_empty()
    }
}

pub(crate) fn plan_api_check(facts: Facts, memory: &mut Memory, finished: Vec<Finished>) -> Plan {
    let (mut plan, settings, outage) = (Plan::default(), facts.settings, &mut memory.outage);
    if !settings.has_target_cluster {
        return plan;
    }
    let was_down = outage.is_any_server_down();
    for step in finished {
        let Action::Probe(cluster) = step.action else { continue };
        if step.outcome == Outcome::Done {
            outage.down_since.remove(&cluster);
        } else {
            outage.down_since.entry(cluster).or_insert(facts.now);
        }
        let gap = if outage.is_any_server_down() {
            settings.api_check_timeout / 5
        } else {
            settings.api_check_period
        };
        outage.next_check = facts.now + gap.max(SHORTEST_GAP);
    }
    let frozen =
        outage.down_since.values().any(|since| facts.now > *since + settings.api_check_timeout);
    if std::mem::replace(&mut outage.frozen, frozen) && !frozen {
        outage.thawed_at = facts.now;
        plan.nudges = wake::held_back(facts.cache);
    } else if was_down && !outage.is_any_server_down() {
        plan.nudges.push(Subject::Sweep);
    }
    if facts.now < outage.next_check {
        plan.wake_at(outage.next_check);
    } else {
        for cluster in [Cluster::Control, Cluster::Target] {
            plan.act(Action::Probe(cluster), "an outage must not be taken for dead Nodes");
        }
    }
    plan
}
