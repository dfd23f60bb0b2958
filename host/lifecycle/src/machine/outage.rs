//! The API-server freeze: while kubelets cannot report, their silence means nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::Resource;

use crate::{Action, Cache, Cluster, Facts, Finished, Outcome, Plan, Purpose, Subject};

const SHORTEST_GAP: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Outage {
    down_since: BTreeMap<Cluster, Timestamp>,
    frozen: bool,
    pub thawed_at: Timestamp,
    next_check: Timestamp,
}

impl Outage {
    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    pub fn is_any_server_down(&self) -> bool {
        !self.down_since.is_empty()
    }

    pub fn plan(&mut self, facts: Facts, finished: Vec<Finished>) -> Plan {
        let (mut plan, settings) = (Plan::default(), facts.settings);
        if !settings.has_target_cluster {
            return plan;
        }
        let was_down = self.is_any_server_down();
        for Finished { step, outcome } in finished {
            let Purpose::Probe(cluster) = step.purpose else { continue };
            if outcome == Outcome::Done {
                self.down_since.remove(&cluster);
            } else {
                self.down_since.entry(cluster).or_insert(facts.now);
            }
            let gap = if self.is_any_server_down() {
                settings.api_check_timeout / 5
            } else {
                settings.api_check_period
            };
            self.next_check = facts.now + gap.max(SHORTEST_GAP);
        }
        let frozen =
            self.down_since.values().any(|since| facts.now > *since + settings.api_check_timeout);
        if std::mem::replace(&mut self.frozen, frozen) && !frozen {
            self.thawed_at = facts.now;
            plan.nudges = held_back(facts.cache);
        } else if was_down && !self.is_any_server_down() {
            plan.nudges.push(Subject::Sweep);
        }
        if facts.now < self.next_check {
            plan.wake_at(self.next_check);
        } else {
            for cluster in [Cluster::Control, Cluster::Target] {
                let reason = "an outage must not be taken for dead Nodes";
                plan.act(Purpose::Probe(cluster), Action::Probe(cluster), reason);
            }
        }
        plan
    }
}

/// All whose decisions may have been put off while the view of the clusters was in doubt.
pub fn held_back(cache: &Cache) -> Vec<Subject> {
    let machines = cache.machines.iter().map(|machine| Subject::Machine(machine.name().to_owned()));
    let classes = cache.classes.iter().map(|class| Subject::Class(class.name().to_owned()));
    let secrets = cache.secrets.iter().map(|secret| Subject::Secret(secret.name().to_owned()));
    machines.chain(classes).chain(secrets).chain([Subject::Sweep]).collect()
}
