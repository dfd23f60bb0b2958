//! One decision: hands each outcome to the part that asked for it, and lets the Machine's stage go on.

use rootstock_api::{Machine, keys};

use super::class::{self, Capacity};
use super::create::{self, Creating};
use super::delete::{self, Deleting};
use super::draft::Draft;
use super::memory::{Life, Memory, Record};
use super::view::View;
use super::vm::identity;
use super::{limits, orphans, serve};
use crate::action::Outcome;
use crate::arbiter::Turn;
use crate::facts::Facts;
use crate::gate::Cut;
use crate::life_stage::LifeStage;
use crate::object::Kind;
use crate::plan::{Plan, Subject};
use crate::step::{Finished, Purpose};

pub fn plan(facts: Facts, memory: &mut Memory, subject: &Subject, finished: Vec<Finished>) -> Plan {
    let Memory { classes, listings, drains, outage, sweep, .. } = memory;
    match subject {
        Subject::Machine(name) => plan_machine(facts, memory, name, finished),
        Subject::Class(name) => class::plan_class(facts, classes, listings, name, finished),
        Subject::Secret(name) => class::plan_secret(facts, name),
        Subject::Node(name) => orphans::plan_node(facts, name),
        Subject::Sweep => {
            let is_view_sound = !facts.cache.is_stale() && !outage.is_any_server_down();
            sweep.plan(
                orphans::SweepView { facts, classes, is_view_sound },
                listings,
                drains,
                finished,
            )
        }
        Subject::ApiServers => outage.plan(facts, finished),
        Subject::Deployment(_) | Subject::Set(_) => Plan::default(),
    }
}

fn plan_machine(
    facts: Facts,
    memory: &mut Memory,
    name: &str,
    mut finished: Vec<Finished>,
) -> Plan {
    memory.failures.repairs.release(name);
    let machine = facts.cache.machines.get(name);
    let remembered = memory.machines.remove(name);
    let remembered =
        remembered.filter(|record| machine.is_some_and(|it| it.metadata.uid == record.uid));
    if remembered.is_none() {
        // They belong to an earlier Machine of this name.
        finished.clear();
        memory.drains.end_if_idle(name);
    }
    let Some(machine) = machine else { return Plan::default() };
    let mut record = remembered.unwrap_or_else(|| {
        Box::new(Record { uid: machine.metadata.uid.clone(), ..Record::default() })
    });
    let plan = decide(facts, memory, &mut record, machine, finished);
    memory.drains.end_if_idle(name);
    memory.machines.insert(name.to_owned(), record);
    plan
}

fn decide(
    facts: Facts,
    memory: &mut Memory,
    record: &mut Record,
    machine: &Machine,
    finished: Vec<Finished>,
) -> Plan {
    let Memory { classes, drains, entropy, failures, listings, outage, .. } = memory;
    let Record { life, vm, token, upkeep, told, .. } = record;
    let (class, capacity) = classes.with_capacity(&machine.spec.class.name).unzip();
    let mut no_class = Capacity::default();
    let capacity = capacity.unwrap_or(&mut no_class);
    let view = &View::new(facts, machine, class);
    let mut draft = Draft::new(view, Plan::after(&finished), told);
    vm.begin_pass(view, capacity);

    for Finished { step, outcome } in finished {
        match (step.purpose, outcome, &mut *life) {
            (Purpose::Drain { node, step: drain_step }, outcome, _) => {
                drains.absorb(facts, &node, &drain_step, step.action.target(), &outcome);
            }
            (Purpose::Token(step), outcome, _) => token.absorb(view, step, outcome),
            (purpose, Outcome::Driver(answer), life) => {
                capacity.note_ended_vm(facts, &answer);
                match (purpose, life) {
                    (Purpose::Witness, _) => vm.witnessed(view, answer, &mut draft),
                    (Purpose::FindVm, _) => vm.looked_up(view, answer, entropy, &mut draft),
                    (Purpose::EndVm { asked_at }, Life::Deleting(stage)) => {
                        stage.answered(view, vm, asked_at, answer, entropy)
                    }
                    (purpose, Life::Creating(stage)) => {
                        let means = create::Means { vm, token, capacity, failures, entropy };
                        stage.answered(view, means, &purpose, answer, &mut draft);
                    }
                    _ => {}
                }
            }
            (purpose, Outcome::Failed(error), _) if error.is_refusal() => {
                if purpose == Purpose::NodeTemplate {
                    upkeep.refused(view, &error);
                }
                if let Some(target) = step.action.target() {
                    draft.plan.warn(
                        view.target(),
                        "WriteFailed",
                        format!("Cannot change {target}: {error}"),
                    );
                }
            }
            _ => {}
        }
    }

    match (LifeStage::of(machine), &life) {
        (LifeStage::Creating, Life::Creating(_)) | (LifeStage::Deleting, Life::Deleting(_)) => {}
        (LifeStage::Creating, _) => *life = Life::Creating(Creating::default()),
        (LifeStage::Serving, _) => *life = Life::Serving,
        (LifeStage::Deleting, _) => *life = Life::Deleting(Deleting::begin(view, vm, token)),
    }
    match life {
        Life::Deleting(stage) => {
            stage.advance(view, delete::Means { vm, token, drains, listings }, &mut draft)
        }
        _ if outage.is_frozen() => {
            identity::store(view, vm, &mut draft);
            if view.awaits_vm() {
                draft.warn_once(
                    "Frozen",
                    "Its creation waits until the API servers can be reached".to_owned(),
                );
            }
        }
        life => 'wanted: {
            limits::bad_fields(machine)
                .for_each(|message| draft.warn_once("InvalidField", message));
            if !view.meta().has_finalizer(keys::FINALIZER)
                && create::add_finalizer(view, vm, failures, &mut draft).is_wanted()
            {
                break 'wanted;
            }
            if upkeep.was_node_deleted(view) {
                _ = draft.plan.cut(facts, Kind::Machine, view.meta(), Cut::NodeDeleted);
                break 'wanted;
            }
            if identity::store(view, vm, &mut draft) == Turn::Awaited {
                break 'wanted;
            }
            let startup_taint = match life {
                Life::Creating(stage) => stage.startup_taint(view),
                _ => Some(false),
            };
            upkeep.advance(view, startup_taint, &mut draft.plan);
            serve::preserve(view, vm, drains, &mut draft);
            match life {
                Life::Creating(stage) => stage.advance(
                    view,
                    create::Means { vm, token, capacity, failures, entropy },
                    &mut draft,
                ),
                _ => serve::advance(view, serve::Means { vm, token, drains, failures }, &mut draft),
            }
        }
    }
    vm.calls.store_step_state(view, &mut draft);
    draft.finish()
}
