//! One decision about one Machine: its facts, and the plan and status that take shape.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{
    LastOperation, Machine, MachineStatus, Node, NodeCondition, OperationState, OperationType,
    Phase, keys, whole_seconds,
};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::class::ClassState;
use super::limits::Limits;
use super::memory::{Memory, Record};
use super::progress;
use crate::action::{Action, Part, Target, merge_diff};
use crate::driver::{self, Code, Request};
use crate::object::Kind;
use crate::pairing::is_restored;
use crate::plan::{Facts, Place, Plan, Report, Stage};

pub(super) struct Pass<'a> {
    pub facts: Facts<'a>,
    pub machine: &'a Machine,
    pub node: Option<&'a Node>,
    pub limits: Limits<'a>,
    pub record: &'a mut Record,
    pub memory: &'a mut Memory,
    /// Written at the end if it differs from the Machine's.
    pub status: MachineStatus,
    pub plan: Plan,
    /// A request of the last plan was refused, so nothing else should wait for its repeat.
    pub after_failure: bool,
    /// Why the last plan could not change the Machine itself.
    pub refused_patch: Option<String>,
    /// The last plan looked the VM up by name and found none; `true` if the cloud said *absent*.
    pub just_looked: Option<bool>,
    /// A drain was advanced. One that is not is forgotten.
    pub drain_continues: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        facts: Facts<'a>,
        machine: &'a Machine,
        record: &'a mut Record,
        memory: &'a mut Memory,
    ) -> Self {
        record.retry.reset_if_changed(
            memory.classes.epoch(&machine.spec.class.name),
            machine.metadata.generation,
        );
        Self {
            facts,
            machine,
            node: facts.cache.node_of(machine).map(AsRef::as_ref),
            limits: Limits::of(machine, facts.settings),
            record,
            memory,
            status: machine.status.clone(),
            plan: Plan::default(),
            after_failure: false,
            refused_patch: None,
            just_looked: None,
            drain_continues: false,
        }
    }

    pub fn finish(mut self) -> Plan {
        if !self.drain_continues
            && let Some(node) = self.record.draining.take()
        {
            self.memory.drains.remove(&node);
        }
        if self.status != self.machine.status || self.record.step_state_matters {
            progress::store_step_state(&mut self);
        }
        if self.refused_patch.is_some() && self.status != self.machine.status {
            // The patch is tried again afterwards, so it cannot keep the status from being written.
            self.plan.steps.retain(|step| {
                step.action.target().is_none_or(|target| target.kind != Kind::Machine)
            });
        }
        // A status write would spoil the version that another write to the Machine is locked to.
        if !self.writes_to(Kind::Machine) {
            progress::announce(&mut self);
            self.write_status();
        }
        self.plan
    }

    fn write_status(&mut self) {
        if self.status == self.machine.status {
            return;
        }
        if let Some(change) = merge_diff(&json!(self.machine.status), &json!(self.status)) {
            // The status subresource ignores a UID, so only the version keeps this write off a
            // successor of the name, and keeps it from undoing a later one if it lands late.
            let version = &self.machine.metadata.resource_version;
            let patch = json!({"metadata": {"resourceVersion": version}, "status": change});
            let action = Action::Patch { target: self.target(), part: Part::Status, patch };
            let phase = self.status.current_status.phase.as_str();
            let phase = if phase.is_empty() { "being created" } else { phase };
            self.plan.act(action, format!("{phase}: {}", self.status.last_operation.description));
        }
    }

    pub fn name(&self) -> &'a str {
        &self.machine.metadata.name
    }

    pub fn target(&self) -> Target {
        Target::of(Kind::Machine, &self.machine.metadata)
    }

    pub fn is_being_created(&self) -> bool {
        matches!(self.machine.phase(), Phase::Unset | Phase::CrashLoopBackOff)
    }

    pub fn is_restored(&self) -> bool {
        self.node.is_some_and(|node| is_restored(self.machine, node))
    }

    /// Whether every launch for it has carried the key made from its UID.
    pub fn is_marked(&self) -> bool {
        self.machine.metadata.annotation(keys::BEGUN) == Some(&self.machine.metadata.uid)
    }

    /// The conditions that make a Node unhealthy.
    pub fn ailments(&self, node: &Node) -> Vec<String> {
        if node.status.conditions.is_empty() {
            return vec!["none reported".to_owned()];
        }
        let is_ill = |condition: &&NodeCondition| match condition.kind.as_str() {
            "Ready" => condition.status != "True",
            kind => {
                condition.status != "False"
                    && self.limits.node_conditions.split(',').any(|each| each == kind)
            }
        };
        let ill = node.status.conditions.iter().filter(is_ill);
        ill.map(|condition| format!("{}={}", condition.kind, condition.status)).collect()
    }

    /// When the stored phase began.
    pub fn phase_since(&self) -> Timestamp {
        self.machine
            .status
            .current_status
            .last_update_time
            .unwrap_or(self.machine.metadata.created())
    }

    /// Whether `time` has come. If not, the Machine is planned again then.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if time > self.facts.now {
            self.plan.wake_at(time);
        }
        time <= self.facts.now
    }

    pub fn class(&self) -> Option<&ClassState> {
        self.memory.classes.get(&self.machine.spec.class.name)
    }

    pub fn writes_to(&self, kind: Kind) -> bool {
        let mut writes = self.plan.steps.iter().filter(|step| !step.action.only_reads());
        writes.any(|step| step.action.target().is_some_and(|target| target.kind == kind))
    }

    pub fn calls_driver(&self) -> bool {
        self.plan.steps.iter().any(|step| matches!(step.action, Action::Driver(_)))
    }

    /// Plans a write to the Node, unless one is planned already: they are locked to its version.
    /// Returns whether there was something to write.
    pub fn write_node(&mut self, action: Option<Action>, reason: &str) -> bool {
        let Some(action) = action else { return false };
        if !self.writes_to(Kind::Node) {
            self.plan.act(action, reason);
        }
        true
    }

    pub fn patch_machine(&mut self, patch: serde_json::Value, reason: &str) {
        self.plan.act(Action::patch(Kind::Machine, &self.machine.metadata, patch), reason);
    }

    /// Plans a driver call, if the class is ready for one. It wakes its Machines when it becomes so.
    pub fn call(&mut self, request: Request, reason: &str) {
        if let Some(action) = self.class().and_then(|class| class.call(request)) {
            self.plan.act(action, reason);
        }
    }

    /// The Machine as a driver sees it, with the step state of one of `operations`.
    pub fn for_driver(&self, operations: &[&str]) -> driver::Machine {
        let meta = &self.machine.metadata;
        driver::Machine {
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            idempotency_key: hex::encode(Sha256::digest(&meta.uid)),
            provider_id: self.machine.provider_id().map(str::to_owned),
            labels: meta.labels.clone(),
            annotations: meta.annotations.clone(),
            node_template: json!(self.machine.spec.node_template).to_string(),
            state: progress::step_state(self)
                .filter(|state| operations.contains(&&*state.operation)),
        }
    }

    pub fn set_phase(&mut self, phase: Phase) {
        let current = &mut self.status.current_status;
        if current.phase != phase {
            current.timeout_active = phase == Phase::Pending;
            current.last_update_time = Some(whole_seconds(self.facts.now));
            current.phase = phase;
        }
    }

    pub fn set_operation(
        &mut self,
        kind: OperationType,
        state: OperationState,
        description: String,
    ) {
        self.set_operation_with_code(kind, state, description, None);
    }

    pub fn set_operation_with_code(
        &mut self,
        kind: OperationType,
        state: OperationState,
        description: String,
        code: Option<Code>,
    ) {
        let stored = &self.machine.status.last_operation;
        let error_code = code.map(|code| code.to_string()).unwrap_or_default();
        let mut operation = LastOperation {
            kind,
            state,
            description,
            error_code,
            last_update_time: stored.last_update_time,
        };
        if operation != *stored {
            operation.last_update_time = Some(whole_seconds(self.facts.now));
        }
        self.status.last_operation = operation;
    }

    pub fn warn_once(&mut self, reason: &'static str, message: String) {
        if self.record.warnings.insert(message.clone()) {
            self.plan.warn(self.target(), reason, message);
        }
    }

    pub fn since(&self, time: Timestamp) -> Duration {
        self.facts.now.duration_since(time).try_into().unwrap_or_default()
    }

    pub fn report_stage(&mut self, stage: Stage, began: Timestamp) {
        self.plan.reports.push(Report::Took {
            stage,
            place: self.place(),
            duration: self.since(began),
        });
    }

    pub fn place(&self) -> Place {
        let class = self.facts.cache.classes.get(&self.machine.spec.class.name);
        let template = class.and_then(|class| class.node_template.as_ref());
        let zone =
            self.machine.spec.node_template.metadata.labels.get("topology.kubernetes.io/zone");
        Place {
            deployment: self
                .machine
                .metadata
                .label(keys::POOL_LABEL)
                .unwrap_or_default()
                .to_owned(),
            instance_type: template
                .map(|template| template.instance_type.clone())
                .unwrap_or_default(),
            zone: zone.cloned().unwrap_or_default(),
        }
    }
}
