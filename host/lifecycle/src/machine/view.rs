//! All that a decision about one Machine reads. It changes nothing.

use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Machine, Meta, Node, NodeCondition, Phase, keys};

use super::class::{Blueprint, ClassState, Classes};
use super::limits::Limits;
use super::standstill;
use crate::action::{Callee, Target};
use crate::pairing::is_restored;
use crate::{Edit, Facts, Kind, Place};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub facts: Facts<'a>,
    pub machine: &'a Machine,
    pub node: Option<&'a Node>,
    pub class: Option<&'a ClassState>,
    pub classes: &'a Classes,
    pub limits: Limits<'a>,
}

impl<'a> View<'a> {
    pub fn new(facts: Facts<'a>, machine: &'a Machine, classes: &'a Classes) -> Self {
        let class = classes.get(&machine.spec.class.name);
        let node = facts.cache.node_of(machine).map(AsRef::as_ref);
        Self { facts, machine, node, class, classes, limits: Limits::of(machine, facts.settings) }
    }

    pub fn meta(&self) -> &'a Meta {
        &self.machine.metadata
    }

    pub fn name(&self) -> &'a str {
        &self.meta().name
    }

    pub fn phase(&self) -> &'a Phase {
        self.machine.phase()
    }

    pub fn target(&self) -> Target {
        Target::of(Kind::Machine, self.meta())
    }

    pub fn edit(&self) -> Edit<'a> {
        Edit::new(Kind::Machine, self.meta())
    }

    pub fn has_target_cluster(&self) -> bool {
        self.facts.settings.has_target_cluster
    }

    /// `None` until the class is validated. It wakes its Machines then.
    pub fn driver(&self) -> Option<Callee<'a>> {
        self.class?.driver()
    }

    pub fn blueprint(&self) -> Option<&'a Arc<Blueprint>> {
        self.class?.blueprint.as_ref()
    }

    pub fn is_held(&self) -> bool {
        self.facts.cache.hold_over(self.machine).is_some()
    }

    /// From when a timeout that began at `start` counts, since none runs during a hold.
    pub fn less_holds(&self, start: Timestamp) -> Timestamp {
        standstill::shifted(self.machine, start, self.facts.now)
    }

    pub fn time_annotation(&self, key: &str) -> Option<Timestamp> {
        self.meta().annotation(key)?.parse().ok()
    }

    pub fn class_epoch(&self) -> u64 {
        self.class.map_or(0, |class| class.epoch)
    }

    pub fn class_not_found(&self) -> String {
        format!("spec.class.name: MachineClass {:?} not found", self.machine.spec.class.name)
    }

    /// Whether the stored phase is from before its VM was made and initialized.
    pub fn awaits_vm(&self) -> bool {
        matches!(self.phase(), Phase::Unset | Phase::CrashLoopBackOff)
    }

    pub fn is_restored(&self) -> bool {
        self.node.is_some_and(|node| is_restored(self.machine, node))
    }

    /// Whether every launch for it has carried the key made from its UID.
    pub fn is_marked(&self) -> bool {
        self.meta().annotation(keys::BEGUN) == Some(&self.meta().uid)
    }

    /// The conditions that make its Node unhealthy, if it has one.
    pub fn ailments(&self) -> Option<Vec<String>> {
        let conditions = &self.node?.status.conditions;
        if conditions.is_empty() {
            return Some(vec!["none reported".to_owned()]);
        }
        let is_ill = |condition: &&NodeCondition| match condition.kind.as_str() {
            "Ready" => condition.status != "True",
            kind => {
                condition.status != "False"
                    && self.limits.node_conditions.split(',').any(|each| each == kind)
            }
        };
        let ill = conditions.iter().filter(is_ill);
        Some(ill.map(|condition| format!("{}={}", condition.kind, condition.status)).collect())
    }

    pub fn is_healthy(&self) -> bool {
        self.ailments().is_some_and(|ailments| ailments.is_empty())
    }

    pub fn is_kubelet_silent(&self) -> bool {
        self.has_target_cluster() && self.node.is_none_or(Node::is_silent)
    }

    /// When the stored phase began.
    pub fn phase_since(&self) -> Timestamp {
        self.machine.status.current_status.last_update_time.unwrap_or(self.meta().created())
    }

    pub fn place(&self) -> Place {
        let class = self.facts.cache.classes.get(&self.machine.spec.class.name);
        let template = class.and_then(|class| class.node_template.as_ref());
        let zone =
            self.machine.spec.node_template.metadata.labels.get("topology.kubernetes.io/zone");
        Place {
            deployment: self.meta().label(keys::POOL_LABEL).unwrap_or_default().to_owned(),
            instance_type: template.map(|it| it.instance_type.clone()).unwrap_or_default(),
            zone: zone.cloned().unwrap_or_default(),
        }
    }
}
