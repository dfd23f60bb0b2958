//! What happens to a Machine or a pool next.

use rootstock_api::{
    Machine, MachineDeployment, MachineSet, OperationState, Phase, Resource, keys, whole_seconds,
};

use super::rollout::Rollout;
use super::scene::Scene;
use super::waiting::is_ready;
use crate::LifeStage;
use crate::gate::replacement::last_call;
use crate::policy::replacement::cut_off_since;
use crate::wait::text::{DeletionStep, plain};

const SETTLED: &str = "Nothing: it is settled.";

impl Scene<'_> {
    /// `set` is its owner, of which only the name may be known.
    pub fn next_for_machine(self, machine: &Machine, set: Option<&MachineSet>) -> String {
        let next = match self.replacement(machine).filter(|_| is_ready(machine)) {
            Some(replacement) => replacement,
            None => by_phase(machine, set),
        };
        match self.cache.hold_over(machine) {
            Some(hold) => format!(
                "{hold}, so it is not drained, failed or deleted. After the release: {next}"
            ),
            None => next,
        }
    }

    pub fn next_for_pool(self, deployment: &MachineDeployment) -> String {
        let (name, machines) = (deployment.name(), self.machines_of(deployment));
        let expiry = machines.iter().filter_map(|it| self.rules_for(it).too_old_from(&it.metadata));
        match (self.rollout(deployment), expiry.min()) {
            _ if deployment.metadata.annotation(keys::HOLD).is_some() => {
                format!("No Machine goes until: rootstock release pool/{name}")
            }
            (Rollout::Stuck(cause), _) => format!(
                "It needs a person. {}. To go back to the template before: rootstock rollout undo {name}",
                cause.trim_end_matches('.')
            ),
            _ if deployment.spec.paused => {
                format!(
                    "It is scaled and repaired, but not rolled until: rootstock rollout resume {name}"
                )
            }
            (Rollout::Waiting(_), _) => {
                format!("It goes on by itself. To follow it: rootstock rollout status {name}")
            }
            (Rollout::Done, Some(time)) => {
                format!("Its first Machine is due for its age at {}.", whole_seconds(time))
            }
            (Rollout::Done, None) => SETTLED.to_owned(),
        }
    }

    fn replacement(self, machine: &Machine) -> Option<String> {
        let meta = &machine.metadata;
        let Some(ground) = self.ground(machine) else {
            let due = self.rules_for(machine).too_old_from(meta)?;
            let is_rolled = is_outdated(self.cache.set_of(meta)?);
            return (!is_rolled)
                .then(|| format!("It is due for its age at {}.", whole_seconds(due)));
        };
        let when = match meta.annotation(keys::OUTGOING) {
            _ if machine.status.current_status.preserve_expiry_time.is_some() => {
                "Its successor is made when its preservation has ended"
            }
            Some(_) => "Its successor has been ordered",
            None if ground.keeps_to_window() => {
                "Its successor is made when the pool has room, within the pool's window if it has one"
            }
            None => "Its successor is made when the pool has room",
        };
        let anyway = last_call(machine).map(|time| format!(", or from {time} in any case"));
        Some(format!(
            "{when}. It is drained and deleted once that runs{}.",
            anyway.unwrap_or_default()
        ))
    }
}

fn is_outdated(set: &MachineSet) -> bool {
    set.metadata.annotation(keys::PREFER_NO_SCHEDULE).is_some()
}

fn by_phase(machine: &Machine, set: Option<&MachineSet>) -> String {
    let has_failed = machine.status.last_operation.state == OperationState::Failed;
    let failure = match set {
        Some(set) => format!("it fails, and MachineSet {} replaces it", set.name()),
        None => "it fails, and stays, as no set owns it".to_owned(),
    };
    match machine.phase() {
        _ if LifeStage::of(machine) == LifeStage::Deleting => {
            deletion(machine, has_failed).to_owned()
        }
        Phase::Unset | Phase::CrashLoopBackOff => {
            let step = if machine.provider_id().is_some() {
                "initializes the VM"
            } else {
                "launches a VM"
            };
            let retry = if has_failed { ", trying again until the cause is mended" } else { "" };
            format!(
                "The controller {step}{retry}. If no Node joins within the creation timeout, {failure}."
            )
        }
        Phase::Pending => format!(
            "It runs once its Node is healthy and rid of its start-up taints. \
             If the VM ends or the creation timeout passes first, {failure}."
        ),
        Phase::Unknown if machine.spec.disable_health_timeout == Some(true) => {
            "It runs again once its Node is healthy. Its health timeout is disabled.".to_owned()
        }
        Phase::Unknown if cut_off_since(machine).is_some() => {
            "It runs again once its Node is healthy. Until a new Node has joined its pool, its VM is kept."
                .to_owned()
        }
        Phase::Unknown => format!(
            "It runs again once its Node is healthy. If the health timeout passes first, \
             or its kubelet is silent and the cloud says that the VM has ended, {failure}."
        ),
        Phase::InPlaceUpdating => format!(
            "The updater on its host reports with the Node label {}, before the in-place timeout.",
            keys::UPDATE_RESULT
        ),
        Phase::InPlaceUpdateSuccessful => "It runs again once its Node is healthy.".to_owned(),
        Phase::InPlaceUpdateFailed => format!(
            "Mend the host and label its Node {}=successful. If the health timeout passes first, {failure}.",
            keys::UPDATE_RESULT
        ),
        Phase::Failed => after_failure(machine, set),
        Phase::Running | Phase::Available => while_running(machine, set),
        Phase::Terminating => {
            "Its deletion was never requested. Delete it, or let its set do so.".to_owned()
        }
        Phase::Other(phase) => format!("This version does not know the phase {phase:?}."),
    }
}

fn deletion(machine: &Machine, has_failed: bool) -> &'static str {
    match DeletionStep::read(&machine.status.last_operation.description) {
        _ if !machine.metadata.has_finalizer(keys::FINALIZER) => {
            "The controller has done its part. The Machine goes when its other finalizers do."
        }
        DeletionStep::Lookup | DeletionStep::Drain => {
            "Its Node is drained, and then the VM is deleted. The drain is forced at the drain timeout, \
             or at once by the Machine label force-deletion=true."
        }
        DeletionStep::Vm if has_failed => {
            "The controller asks for the VM's deletion until the cause is mended. Then its Node and the Machine go."
        }
        DeletionStep::Attachments | DeletionStep::Vm => {
            "Once the cloud has accepted the end of the VM, its Node and the Machine go."
        }
        DeletionStep::Node | DeletionStep::Finalizer => {
            "The VM is gone. Its Node and the Machine go next."
        }
    }
}

fn after_failure(machine: &Machine, set: Option<&MachineSet>) -> String {
    let expiry = machine.status.current_status.preserve_expiry_time;
    let never_joined = LifeStage::of(machine) == LifeStage::Creating;
    match (set, expiry) {
        (None, _) => "No set owns it, so it stays until it recovers or you delete it.".to_owned(),
        (Some(set), Some(expiry)) => format!(
            "It is kept until {expiry}; then MachineSet {} replaces it. To end that sooner, delete it.",
            set.name()
        ),
        (Some(set), None) if never_joined && !set.status.last_operation.description.is_empty() => {
            format!(
                "MachineSet {} replaces it after a wait. {}",
                set.name(),
                plain(&set.status.last_operation.description)
            )
        }
        (Some(set), None) => format!("MachineSet {} deletes and replaces it.", set.name()),
    }
}

fn while_running(machine: &Machine, set: Option<&MachineSet>) -> String {
    let update =
        machine.status.conditions.iter().find(|condition| condition.kind == keys::IN_PLACE_UPDATE);
    match (update.map(|condition| condition.reason.as_str()), set.filter(|set| is_outdated(set))) {
        (Some(keys::UPDATE_SELECTED), _) => {
            "Its Node is drained, and then updated in place.".to_owned()
        }
        (Some(keys::UPDATE_CANDIDATE), Some(_)) => {
            format!(
                "It is updated in place once its Node has the label {}.",
                keys::SELECTED_FOR_UPDATE
            )
        }
        (_, Some(set)) => {
            format!("MachineSet {} has an old template: the rollout will take it.", set.name())
        }
        _ => SETTLED.to_owned(),
    }
}
