//! The status of a class's healthy Machines, a batch at a time.

use rootstock_api::{Machine, Phase, Resource};

use super::state::{Finding, Round, Surveys};
use crate::driver::{self, Answer, Notice, Request, Vm, VmState};
use crate::machine::vm::{CREATE, Calls, INITIALIZE};
use crate::machine::{Classes, View};
use crate::{Action, Facts, Finished, Outcome, Plan, Purpose, Subject};

/// So that one call stays one request to most clouds.
const LARGEST_BATCH: usize = 200;
const UNINITIALIZED: (&str, &str) =
    ("Uninitialized", "The VM's settings differ from what initialization would set");
const ABSENT: (&str, &str) =
    ("VMNotShown", "The cloud shows no such VM; check the class's keys and region");
const BORN_ENDED: (&str, &str) =
    ("VMShownEnded", "The driver has called this VM ended from the start");

pub fn plan_survey(
    facts: Facts,
    classes: &Classes,
    surveys: &mut Surveys,
    name: &str,
    finished: Vec<Finished>,
) -> Plan {
    let (mut plan, now, period) = (Plan::default(), facts.now, facts.settings.cloud_check_period);
    let round = surveys.rounds.remove(name);
    let Some(class) = classes.get(name).filter(|_| !period.is_zero()) else { return plan };
    let mut round = round.unwrap_or(Round { next: now + period, reached: None, turn: None });
    for Finished { step, outcome } in finished {
        let (Purpose::Survey { spec }, Action::Driver(call)) = (step.purpose, step.action) else {
            continue;
        };
        match (call.request, outcome) {
            (Request::Survey(asked), Outcome::Driver(Ok(Answer::Surveyed(answers)))) => {
                for (machine, answer) in asked.iter().zip(answers) {
                    match answer {
                        Ok(vm) => take_in(facts, surveys, machine, &spec, vm, &mut plan),
                        Err(error) => {
                            round.turn = round.turn.max(error.retry_after.map(|it| now + it))
                        }
                    }
                }
            }
            (_, Outcome::Driver(Err(error))) => round.turn = error.retry_after.map(|it| now + it),
            _ => {}
        }
    }
    if let (Some(valid), Some(blueprint), Some(driver)) =
        (class.valid(), &class.blueprint, class.driver())
        && (round.reached.is_some() || !plan.defer_until(round.next, now))
    {
        let later = facts
            .cache
            .machines_of_class(name)
            .skip_while(|it| Some(it.name()) <= round.reached.as_deref());
        let batch: Vec<_> = later
            .filter(|it| seems_well(it))
            .take(valid.max_batch.clamp(1, LARGEST_BATCH))
            .collect();
        if batch.is_empty() {
            if round.reached.take().is_none() {
                round.next = now + period;
            }
            plan.wake_at(round.next);
        } else if !plan
            .defer_until(*round.turn.get_or_insert_with(|| surveys.book(valid, 1, now)), now)
        {
            if round.reached.is_none() {
                round.next = now + period;
            }
            (round.reached, round.turn) = (batch.last().map(|it| it.name().to_owned()), None);
            let views = batch.iter().map(|machine| View::new(facts, machine, classes));
            let asked = views.map(|view| Calls::default().machine(&view, &[CREATE, INITIALIZE]));
            let action = driver.call(Request::Survey(asked.collect()));
            plan.act(Purpose::Survey { spec: blueprint.hash.clone() }, action, "it is their turn");
        }
    }
    surveys.rounds.insert(name.to_owned(), round);
    plan
}

/// The others are asked about by their own stages.
fn seems_well(machine: &Machine) -> bool {
    matches!(machine.phase(), Phase::Running | Phase::Available)
        && machine.provider_id().is_some()
        && !machine.metadata.is_deleting()
}

fn take_in(
    facts: Facts,
    surveys: &mut Surveys,
    asked: &driver::Machine,
    spec: &str,
    vm: Option<Vm>,
    plan: &mut Plan,
) {
    let machine = facts.cache.machines.get(&asked.name).filter(|it| it.metadata.uid == asked.uid);
    let Some(machine) = machine else { return };
    let before = surveys.findings.get(&asked.name).filter(|it| it.uid == asked.uid);
    let was_alive = before.map_or(machine.metadata.created() < facts.took_over, |it| it.was_alive);
    let mut found =
        Finding { uid: asked.uid.clone(), spec: spec.to_owned(), was_alive, ..Finding::default() };
    match vm {
        None => found.oddity = Some(ABSENT),
        // A driver that says so of every VM would have each successor replaced in turn.
        Some(vm) if vm.state == VmState::Terminal && !was_alive => found.oddity = Some(BORN_ENDED),
        Some(vm) if vm.state == VmState::Terminal => {
            let reason = format!("its VM has ended ({})", vm.explain());
            found.notice = Some(Notice { provider_id: vm.provider_id, reason, deadline: None });
        }
        Some(vm) => {
            found.oddity = (!vm.initialized).then_some(UNINITIALIZED);
            (found.was_alive, found.notice, found.drift) =
                (true, vm.notice, vm.drift.into_iter().collect());
        }
    }
    if before != Some(&found) {
        surveys.findings.insert(asked.name.clone(), found);
        plan.nudges.push(Subject::Machine(asked.name.clone()));
    }
}
