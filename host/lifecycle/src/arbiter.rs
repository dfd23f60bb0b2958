//! Decides which of the steps that a plan wants are sent.

use crate::action::{Action, ApiError, Outcome, Part, Target};
use crate::gate::{self, Permit};
use crate::object::Kind;
use crate::step::{Finished, Purpose, Step};

/// What becomes of a wanted write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    /// The object is as wanted.
    Needless,
    /// It is sent with this plan or a later one, and what depends on it waits.
    Awaited,
    /// It is tried again, but may be refused for ever, so nothing else should wait for it.
    Refused,
}

impl Turn {
    pub fn is_wanted(self) -> bool {
        self != Self::Needless
    }
}

#[derive(Debug, Default)]
pub struct Arbiter {
    steps: Vec<Step>,
    /// The writes of the last plan that the API server refused.
    refusals: Vec<(Step, ApiError)>,
}

impl Arbiter {
    pub fn after(finished: &[Finished]) -> Self {
        let refusals = finished.iter().filter_map(|Finished { step, outcome }| match outcome {
            _ if matches!(step.purpose, Purpose::Drain { .. } | Purpose::Token(_)) => None,
            Outcome::Failed(error) if error.is_refusal() => Some((step.clone(), error.clone())),
            _ => None,
        });
        Self { steps: Vec::new(), refusals: refusals.collect() }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.steps
    }

    pub fn add(&mut self, step: Step) -> Turn {
        assert!(!gate::needs_permit(&step.action), "only the gate may build {:?}", step.action);
        self.arbitrate(step)
    }

    pub fn add_permitted(&mut self, purpose: Purpose, permit: Permit, reason: String) -> Turn {
        self.arbitrate(Step { purpose, action: permit.into_action(), reason })
    }

    /// Whether a write to `target` is planned.
    pub fn has_write(&self, target: &Target) -> bool {
        self.steps
            .iter()
            .any(|step| !step.action.only_reads() && step.action.target() == Some(target))
    }

    /// Whether a write to `target` is planned that is worth waiting for.
    pub fn awaits(&self, target: &Target) -> bool {
        self.has_write(target) && !self.was_refused(target)
    }

    pub fn was_refused(&self, _: &Target) -> bool {
        !self.refusals.is_empty()
    }

    /// Why the last plan could not change the metadata or spec of `target`.
    pub fn refused_edit(&self, target: &Target) -> Option<&ApiError> {
        let is_edit = |step: &Step| matches!(&step.action, Action::Patch { target: to, part: Part::Main, .. } if to == target);
        self.refusals.iter().rfind(|(step, _)| is_edit(step)).map(|(_, error)| error)
    }

    /// Makes room for a write of the status. False if it must wait for the next plan.
    pub fn admit_status(&mut self, target: &Target, differs: bool) -> bool {
        if differs && self.refused_edit(target).is_some() {
            self.steps.retain(|step| step.action.target() != Some(target));
        }
        !self.has_write(target)
    }

    fn arbitrate(&mut self, mut step: Step) -> Turn {
        let turn = if self.refusals.is_empty() { Turn::Awaited } else { Turn::Refused };
        let is_taken = step.action.target().is_some_and(|target| self.has_write(target));
        match (&step.purpose, &mut step.action) {
            (Purpose::Drain { .. }, _) => {}
            (_, Action::Patch { target, .. }) if is_taken && target.kind == Kind::Node => {
                return turn;
            }
            (Purpose::Status, Action::Patch { patch, .. }) if is_taken => {
                patch.as_object_mut().map(|patch| patch.remove("metadata"));
            }
            _ => {}
        }
        self.steps.push(step);
        turn
    }
}
