//! Whether a Machine runs, is in doubt or has failed.

use rootstock_api::{Phase, duration, keys, whole_seconds};

use super::in_place;
use crate::gate::{self, Failure};
use crate::machine::{Draft, Failures, KnownVm, Shared, View, create};
use crate::{Cause, Wait};

pub fn advance(view: &View, vm: &mut KnownVm, shared: &mut Shared, draft: &mut Draft) {
    let Shared { drains, failures, .. } = shared;
    if !view.has_target_cluster() {
        return;
    }
    vm.recover_lost_id(view, draft);
    in_place::advance(view, vm, drains, draft);
    draft.copy_conditions();
    if draft.phase() != view.phase() {
        return;
    }
    if *view.phase() != Phase::Unknown {
        draft
            .plan
            .write(view.edit().annotate(keys::CUT_OFF, None).action(), "it is silent no more");
    }
    let is_healthy = view.is_healthy();
    match view.phase() {
        Phase::Running | Phase::InPlaceUpdateSuccessful if !is_healthy => draft.doubt(),
        Phase::Failed if in_place::is_unfinished(view) => {}
        Phase::Failed | Phase::Unknown | Phase::Available | Phase::InPlaceUpdateSuccessful
            if is_healthy =>
        {
            create::run(view, vm, failures, draft);
        }
        Phase::Unknown | Phase::InPlaceUpdateFailed => await_recovery(view, vm, failures, draft),
        Phase::InPlaceUpdating => _ = failures.fail_if_vm_is_gone(view, vm, draft),
        _ => {}
    }
    if *draft.phase() != Phase::Failed {
        vm.ask_if_silent(view, draft);
    }
}

fn await_recovery(view: &View, vm: &KnownVm, failures: &mut Failures, draft: &mut Draft) {
    if failures.fail_if_vm_is_gone(view, vm, draft) {
        return;
    }
    // The kubelet could not have reported while the API server was down.
    let since = view.phase_since().max(whole_seconds(view.facts.thawed_at));
    draft.set_phase_since(since);
    let mut wait = None;
    if let Some(timeout) = view.limits.health {
        let deadline = view.less_holds(since) + timeout;
        match failures.ask(view, Failure::Unhealthy { deadline }, draft) {
            Ok(permit) => {
                let text = format!(
                    "Machine {} health checks failing since last {} minutes. Updating machine phase to Failed. Node Conditions: {}",
                    view.name(),
                    duration::format(timeout),
                    view.ailments().map_or("no Node".to_owned(), |ailments| ailments.join(", "))
                );
                return failures.fail_in_service(view, permit, text, draft);
            }
            Err(Wait { cause: Cause::WideOutage, .. }) => {
                let mark = view.edit().annotate(keys::CUT_OFF, Some(&since.to_string())).action();
                draft.plan.write(mark, "it is silent in a wide outage");
                wait = Some(Cause::WideOutage.into());
            }
            Err(held) if held.cause == Cause::RepairTurn => wait = Some(held),
            Err(_) => wait = Some(Cause::Recovery.until(deadline)),
        }
    }
    if *view.phase() == Phase::Unknown {
        let is_gone = vm.evidence.verdict(view).map(|_| Cause::RepairTurn.into());
        draft.show_unhealthy(gate::disturb(view.facts, view.machine).err().or(is_gone).or(wait));
    }
}
