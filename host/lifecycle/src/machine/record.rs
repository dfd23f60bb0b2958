//! What is remembered of one Machine, and the decision that takes it through its stages.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, OperationType, Phase, keys};

use super::create::{self, Creating};
use super::delete::Deleting;
use super::draft::Told;
use super::serve::{self, Serving, Upkeep};
use super::vm::{KnownVm, identity};
use super::{Draft, Shared, View, limits, standstill};
use crate::gate::Cut;
use crate::policy::faults_among;
use crate::wait::text;
use crate::{Cause, Finished, Kind, LifeStage, Outcome, Plan, Purpose, Turn};

/// How long after the finalizer was set a deletion that did not see it can still end. The API
/// server gives a request a minute.
const OVERTAKING_WINDOW: Duration = Duration::from_mins(2);
const DOUBT_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Record {
    pub uid: String,
    pub upkeep: Upkeep,
    /// The Machine's last state, once it has gone.
    pub vanished: Option<Arc<Machine>>,
    /// Its last plan called the driver.
    pub is_calling: bool,
    is_overtaken: bool,
    life: Life,
    vm: KnownVm,
    told: Told,
}

/// Each stage's state is private to its module, and ends with the stage.
enum Life {
    Creating(Creating),
    Serving(Serving),
    Deleting(Deleting),
}

impl Default for Life {
    fn default() -> Self {
        Self::Serving(Serving::default())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Acting,
    /// An API server is down. Only deletions go on.
    Frozen,
    /// The host is about to exit.
    Stopping,
}

impl Record {
    pub fn knows_vm(&self) -> bool {
        self.vm.provider_id.is_some()
    }

    pub fn plan(
        &mut self,
        view: &View,
        shared: &mut Shared,
        mode: Mode,
        finished: Vec<Finished>,
    ) -> Plan {
        self.uid.clone_from(&view.meta().uid);
        let mut told = std::mem::take(&mut self.told);
        if mode != Mode::Frozen && !view.facts.cache.is_stale() {
            told.forget_outage();
        }
        let mut draft = Draft::new(view, Plan::after(&finished), &mut told);
        draft.plan.arbiter.gone = self.vanished.as_ref().map(|_| view.target());
        self.vm.begin_pass(view, shared.capacity(view));
        for finished in finished {
            self.absorb(view, shared, finished, &mut draft);
        }
        self.enter_stage(view);
        if mode != Mode::Stopping {
            let change = standstill::record(view.machine, view.is_held(), view.facts.now);
            draft.plan.write(change, "its deadlines stand still during a hold");
            Self::check_annotations(view, &mut draft);
        }
        if mode == Mode::Stopping {
            identity::store(view, &self.vm, &mut draft);
        } else if let Life::Deleting(stage) = &mut self.life {
            stage.advance(view, &mut self.vm, shared, &mut draft);
        } else if mode == Mode::Frozen {
            identity::store(view, &self.vm, &mut draft);
            if view.awaits_vm() {
                draft
                    .warn_once("Frozen", "Its creation waits until the API servers can be reached");
            }
        } else {
            self.tend(view, shared, &mut draft);
        }
        self.vm.end_pass(view, &mut draft);
        self.is_calling = draft.calls_driver();
        let plan = draft.finish();
        self.told = told;
        plan
    }

    /// The API server removes at once what it read without a finalizer, even if one has been added
    /// since. Such a Machine is deleted from memory as it would have been from the API.
    pub fn overtaken_machine(&mut self, now: Timestamp) -> Option<Arc<Machine>> {
        let (machine, launches) = (self.vanished.as_mut()?, &self.vm.launches);
        let meta = &machine.metadata;
        if let Life::Deleting(stage) = &self.life {
            // No status is left to ask a person through, so lasting doubt leaves the VM to the sweep.
            let gives_up = stage.in_doubt_since.is_some_and(|since| now >= since + DOUBT_PATIENCE);
            return (self.is_overtaken && !stage.is_done && !gives_up).then(|| Arc::clone(machine));
        }
        self.is_overtaken = meta.has_finalizer(keys::FINALIZER)
            && !meta.is_deleting()
            && now < launches.begun_at + OVERTAKING_WINDOW;
        Arc::make_mut(machine).metadata.deletion_timestamp = Some(now);
        self.is_overtaken.then(|| Arc::clone(machine))
    }

    /// Hands an outcome to the part that asked for it.
    fn absorb(
        &mut self,
        view: &View,
        shared: &mut Shared,
        Finished { step, outcome }: Finished,
        draft: &mut Draft,
    ) {
        let (vm, target) = (&mut self.vm, step.action.target());
        shared.capacity(view).note_ended_vm(view.facts, &outcome);
        match (&step.purpose, outcome, &mut self.life) {
            (Purpose::Drain { .. }, outcome, _) => {
                shared.drains.absorb(view.facts, &step, &outcome)
            }
            (Purpose::Token(step), outcome, _) => vm.token.absorb(view, *step, outcome),
            (Purpose::ListSigningRequests, outcome, _) => {
                shared.certificates.absorb(outcome, view.facts.now)
            }
            (Purpose::Witness, Outcome::Driver(answer), _) => vm.witnessed(view, answer),
            (Purpose::FindVm, Outcome::Driver(answer), _) => vm.looked_up(view, answer, draft),
            (Purpose::Launch { may_make_vm }, Outcome::Driver(answer), Life::Creating(stage)) => {
                vm.launches.note(view, *may_make_vm, &answer);
                stage.launch_answered(view, vm, shared.capacity(view), answer, draft);
            }
            (Purpose::Initialize, Outcome::Driver(answer), Life::Creating(stage)) => {
                stage.initialize_answered(view, vm, answer, draft);
            }
            (Purpose::EndVm { asked_at }, Outcome::Driver(answer), Life::Deleting(stage)) => {
                stage.answered(view, vm, *asked_at, answer);
            }
            (Purpose::SetTags { record }, Outcome::Driver(answer), Life::Serving(stage)) => {
                stage.tags.answered(view, record, answer, &mut shared.untaggable, draft);
            }
            (Purpose::Announced { warning, reason }, Outcome::Object(_), _) => {
                draft.plan.tell(view.target(), *warning, reason, &step.reason);
            }
            (purpose, Outcome::Failed(error), _) if error.is_refusal() => {
                if *purpose == Purpose::NodeTemplate {
                    self.upkeep.refused(view, &error);
                }
                let message = target.map(|target| format!("Cannot change {target}: {error}"));
                draft.plan.warn(view.target(), "WriteFailed", message.unwrap_or(error.message));
            }
            _ => {}
        }
    }

    fn enter_stage(&mut self, view: &View) {
        self.life = match (LifeStage::of(view.machine), &self.life) {
            (LifeStage::Creating, Life::Creating(_))
            | (LifeStage::Serving, Life::Serving(_))
            | (LifeStage::Deleting, Life::Deleting(_)) => {
                return;
            }
            (LifeStage::Creating, _) => Life::Creating(Creating::default()),
            (LifeStage::Serving, _) => Life::default(),
            (LifeStage::Deleting, _) => Life::Deleting(Deleting::begin(view, &mut self.vm)),
        };
    }

    fn check_annotations(view: &View, draft: &mut Draft) {
        // What its template gave it is its set's or deployment's to report.
        let set =
            view.facts.cache.set_of(view.meta()).map(|set| &set.spec.template.metadata.annotations);
        let own = view
            .meta()
            .annotations
            .iter()
            .filter(|(key, value)| set.is_none_or(|it| it.get(*key) != Some(value)));
        let of_node = view.node.into_iter().flat_map(|node| &node.metadata.annotations);
        for fault in faults_among(Kind::Machine, own, "").chain(faults_among(
            Kind::Node,
            of_node,
            "its Node's ",
        )) {
            draft.warn_once("InvalidAnnotation", &fault);
        }
    }

    /// Looks after a Machine that is wanted.
    fn tend(&mut self, view: &View, shared: &mut Shared, draft: &mut Draft) {
        let Self { upkeep, life, vm, .. } = self;
        limits::bad_fields(view.machine).for_each(|fault| draft.warn_once("InvalidField", &fault));
        if matches!(life, Life::Creating(_)) {
            create::excuse_wait(view, vm);
        }
        if !view.meta().has_finalizer(keys::FINALIZER)
            && create::add_finalizer(view, vm, &mut shared.failures, draft).is_wanted()
        {
            return;
        }
        if let Some(rival) = view.facts.cache.senior_rival_of(view.machine) {
            let cause = Cause::OtherClaimant(rival.metadata.name.clone()).to_string();
            draft.warn_once("SecondClaimant", &cause);
            return draft.show_progress(OperationType::Create, cause);
        }
        if upkeep.was_node_deleted(view) {
            if let Err(wait) =
                draft.plan.cut(view.facts, Kind::Machine, view.meta(), Cut::NodeDeleted)
            {
                let cause = format!("Its Node was deleted, but {wait}");
                draft.warn_once("Held", &cause);
                if matches!(life, Life::Creating(_)) {
                    draft.show_progress(OperationType::Create, cause);
                }
            }
            return;
        }
        if identity::store(view, vm, draft) == Turn::Awaited {
            return;
        }
        let startup_taint = match life {
            Life::Creating(stage) => stage.startup_taint(view),
            _ => Some(false),
        };
        upkeep.advance(view, startup_taint, &mut draft.plan);
        serve::preserve(view, vm, &mut shared.drains, draft);
        match life {
            Life::Creating(stage) => stage.advance(view, vm, shared, draft),
            Life::Serving(stage) => stage.advance(view, vm, shared, draft),
            Life::Deleting(_) => {}
        }
        if let Some(wait) = draft.kept_because.take().filter(|_| *draft.phase() != Phase::Failed) {
            match life {
                Life::Creating(_) => {
                    draft.show_progress(OperationType::Create, text::creating(&wait))
                }
                _ => draft.show_unhealthy(Some(wait)),
            }
        }
    }
}
