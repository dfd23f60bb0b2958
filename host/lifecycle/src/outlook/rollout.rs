//! A deployment's revisions, and how far its rollout has come.

use std::time::Duration;

use rootstock_api::{Machine, MachineDeployment, MachineSet, OperationState, keys};

use super::scene::Scene;
use super::waiting::of_set;
use crate::LifeStage;
use crate::fleet::Identity;
use crate::wait::text::plain;

/// A class that is applied just after its deployment must not count as a stuck rollout.
const FAULT_PATIENCE: Duration = Duration::from_mins(1);

pub struct Revision<'a> {
    pub number: i64,
    pub set: &'a MachineSet,
    /// It has the deployment's template.
    pub is_current: bool,
}

#[derive(Debug, PartialEq)]
pub enum Rollout {
    Done,
    Waiting(String),
    /// It needs a person.
    Stuck(String),
}

impl<'a> Scene<'a> {
    /// The oldest first.
    pub fn revisions(self, deployment: &MachineDeployment) -> Vec<Revision<'a>> {
        let template = Identity::of(&deployment.spec.template);
        let revision = |set: &'a MachineSet| {
            let number = set.metadata.annotation(keys::REVISION).and_then(|it| it.parse().ok());
            let is_current = Identity::of(&set.spec.template) == template;
            Revision { number: number.unwrap_or(0), set, is_current }
        };
        let sets = self.cache.sets_owned_by(&deployment.metadata.uid);
        let mut revisions: Vec<_> = sets.map(|set| revision(set)).collect();
        revisions.sort_by_key(|revision| revision.number);
        revisions
    }

    /// Replacements count as part of it.
    pub fn rollout(self, deployment: &MachineDeployment) -> Rollout {
        let MachineDeployment { metadata, spec, status } = deployment;
        let machines = self.machines_of(deployment);
        let is_due = |machine: &&Machine| {
            self.ground(machine).is_some()
                && machine.status.current_status.preserve_expiry_time.is_none()
        };
        let is_taken_up =
            status.observed_generation >= metadata.generation && spec.rollback_to.is_none();
        let usable = status.available_replicas + status.preserved_failed_replicas;
        let is_complete = [status.replicas, status.updated_replicas, usable] == [spec.replicas; 3];
        if is_taken_up && is_complete && !metadata.is_deleting() && !machines.iter().any(is_due) {
            return Rollout::Done;
        }
        let Some(waiting) =
            self.deployment_waits(deployment).filter(|_| spec.rollback_to.is_none())
        else {
            return Rollout::Waiting("Waiting for the controller".to_owned());
        };
        let cause = waiting.wait.cause.to_string();
        match self.lasting_fault(deployment, &machines).filter(|_| is_taken_up) {
            Some(fault) => Rollout::Stuck(fault),
            None if waiting.trouble => Rollout::Stuck(cause),
            None => Rollout::Waiting(cause),
        }
    }

    /// Of the current set, of a Machine that it makes, or of one that is being deleted.
    fn lasting_fault(self, pool: &MachineDeployment, machines: &[&Machine]) -> Option<String> {
        let current = self.revisions(pool).into_iter().find(|it| it.is_current)?.set;
        let is_stuck = |machine: &&&Machine| {
            let operation = &machine.status.last_operation;
            let is_new = LifeStage::of(machine) == LifeStage::Creating
                && machine.status.current_status.preserve_expiry_time.is_none()
                && machine.metadata.controller().is_some_and(|it| it.uid == current.metadata.uid);
            (is_new || machine.metadata.is_deleting())
                && operation.state == OperationState::Failed
                && operation.last_update_time.is_some_and(|at| at + FAULT_PATIENCE <= self.now)
        };
        let of_machine =
            machines.iter().find(is_stuck).map(|Machine { metadata, status, .. }| {
                format!("Machine {}: {}", metadata.name, plain(&status.last_operation.description))
            });
        of_machine
            .or_else(|| Some(of_set(current, &[]).filter(|it| it.trouble)?.wait.cause.to_string()))
    }
}
