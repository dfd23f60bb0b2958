//! Asking the gate to fail a Machine, in whichever stage, and saying why it has.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{OperationType, Phase, keys};

use super::draft::Draft;
use super::stage_result::Fault;
use super::view::View;
use super::vm::{KnownVm, Verdict};
use crate::gate::{Failure, FailurePermit, Repairs};
use crate::{Cause, LifeStage, Report, Stage, Wait};

const REPAIR_RECHECK: Duration = Duration::from_secs(5);
const REPLACEMENT_TRACKED_FOR: Duration = Duration::from_hours(2);

#[derive(Default)]
pub struct Failures {
    pub repairs: Repairs,
    /// By pool, when the Machines that still lack a successor fell ill.
    deaths: BTreeMap<String, VecDeque<Timestamp>>,
}

impl Failures {
    /// If the gate says to wait, sees to it that the Machine is planned again.
    pub fn ask(
        &mut self,
        view: &View,
        why: Failure,
        draft: &mut Draft,
    ) -> Result<FailurePermit, Wait> {
        self.repairs.fail(view.facts, view.machine, why).inspect_err(|wait| match wait.cause {
            // Its release wakes the Machine.
            Cause::Held(_) => {}
            Cause::StaleWatch(_) if matches!(why, Failure::NameTaken) => {}
            Cause::StaleWatch(_) => {
                let message = format!("Its timeout has passed, but nothing fails while {wait}");
                draft.warn_once("WatchStale", &message);
            }
            Cause::WideOutage => {
                // Other Nodes that come back may end it.
                draft.plan.wake_at(view.facts.now + view.facts.settings.witness_period);
            }
            _ => {
                if matches!(wait.cause, Cause::UnpairedNode(_)) {
                    draft.kept_because = Some(wait.clone());
                }
                draft.plan.wake_at(wait.until.unwrap_or(view.facts.now + REPAIR_RECHECK));
            }
        })
    }

    /// Returns whether it has.
    pub fn fail_if_vm_is_gone(&mut self, view: &View, vm: &KnownVm, draft: &mut Draft) -> bool {
        let (why, cause, code) = match vm.evidence.verdict(view) {
            Some(Verdict::Terminal { reason, code }) => {
                (Failure::VmEnded, format!("its VM has ended ({reason})"), code)
            }
            Some(Verdict::Absent) => {
                (Failure::VmAbsent, "the cloud no longer shows its VM".to_owned(), None)
            }
            None => return false,
        };
        let Ok(permit) = self.ask(view, why, draft) else { return false };
        let text = format!("Machine {} failed: its kubelet is silent and {cause}", view.name());
        if LifeStage::of(view.machine) == LifeStage::Creating {
            draft.fail(permit, OperationType::Create, Fault { code, text });
            draft.plan.reports.push(Report::FailedToJoin(view.place()));
        } else {
            self.fail_in_service(view, permit, text, draft);
        }
        true
    }

    pub fn fail_in_service(
        &mut self,
        view: &View,
        permit: FailurePermit,
        text: String,
        draft: &mut Draft,
    ) {
        let kind = match view.phase() {
            Phase::InPlaceUpdating | Phase::InPlaceUpdateFailed => OperationType::InPlaceUpdate,
            _ => OperationType::HealthCheck,
        };
        draft.fail(permit, kind, text.into());
        if let Some(pool) = view.meta().label(keys::POOL_LABEL) {
            let oldest = view.facts.now - REPLACEMENT_TRACKED_FOR;
            self.deaths.retain(|_, times| times.back().is_some_and(|last| *last > oldest));
            self.deaths.entry(pool.to_owned()).or_default().push_back(view.phase_since());
        }
    }

    /// Takes a Machine that has just joined for the successor of its pool's oldest loss.
    pub fn report_replacement(&mut self, view: &View, draft: &mut Draft) {
        let deaths = view.meta().label(keys::POOL_LABEL).and_then(|pool| self.deaths.get_mut(pool));
        let death =
            deaths.and_then(|deaths| deaths.pop_front_if(|death| *death <= view.meta().created()));
        if let Some(death) =
            death.filter(|death| view.facts.since(*death) < REPLACEMENT_TRACKED_FOR)
        {
            draft.report_stage(Stage::Replace, death);
        }
    }
}
