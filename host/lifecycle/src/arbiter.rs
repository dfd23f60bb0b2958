//! Decides which of the writes that a plan wants are sent, for both halves.
//!
//! An object gets one write in a plan, since each would spoil the version that the next is locked to.
//! Patches that touch different fields are merged. Otherwise the first goes, and the others are
//! wanted again by the next plan. After a refusal nothing is merged, and the write that was refused
//! gives way to any other, so that it holds up nothing but itself.

use serde_json::Value;

use crate::gate::{self, Permit};
use crate::{Action, ApiError, Finished, Outcome, Purpose, Step, Target};

/// What becomes of a wanted write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    /// The object is as wanted.
    Needless,
    /// It is sent with this plan or a later one, and what depends on it waits.
    Awaited,
    /// The object has just refused a write and may do so for ever, so nothing else should wait.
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
    /// Of the last plan.
    refusals: Vec<(Step, ApiError)>,
    /// An object that is planned for although it no longer exists, and so takes no write.
    pub gone: Option<Target>,
}

impl Arbiter {
    pub fn after(finished: &[Finished]) -> Self {
        let refusals = finished.iter().filter_map(|Finished { step, outcome }| match outcome {
            Outcome::Failed(error) if error.is_refusal() => Some((step.clone(), error.clone())),
            _ => None,
        });
        Self { refusals: refusals.collect(), ..Self::default() }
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

    pub fn write_to(&self, target: &Target) -> Option<&Step> {
        self.steps.iter().find(|step| step.written() == Some(target))
    }

    /// Whether a write to `target` is planned that is worth waiting for.
    pub fn awaits(&self, target: &Target) -> bool {
        self.write_to(target).is_some() && self.refusal(target).is_none()
    }

    /// The last plan's write to `target`, if it was refused.
    pub fn refusal(&self, target: &Target) -> Option<&(Step, ApiError)> {
        self.refusals.iter().find(|(step, _)| step.written() == Some(target))
    }

    fn arbitrate(&mut self, step: Step) -> Turn {
        let target = step.written();
        if target.is_some() && target == self.gone.as_ref() {
            return Turn::Needless;
        }
        // A status is worded anew each time.
        let is_repeat = target.and_then(|target| self.refusal(target)).map(|(refused, _)| {
            refused.purpose == step.purpose
                && (step.purpose == Purpose::Status || refused.reason == step.reason)
        });
        let earlier = self.steps.iter_mut().find(|it| target.is_some() && it.written() == target);
        match (earlier, is_repeat) {
            (None, _) => self.steps.push(step),
            (Some(earlier), None) => merge(earlier, &step),
            (Some(earlier), Some(false)) => *earlier = step,
            (Some(_), Some(true)) => {}
        }
        if is_repeat.is_some() { Turn::Refused } else { Turn::Awaited }
    }
}

/// A step has one outcome, so `later` must need none of its own.
fn merge(earlier: &mut Step, later: &Step) {
    if let Action::Patch { part, patch, .. } = &mut earlier.action
        && let Action::Patch { part: later_part, patch: later_patch, .. } = &later.action
        && (&*part, &later.purpose) == (later_part, &Purpose::Upkeep)
        && let Some(both) = union(patch, later_patch)
    {
        *patch = both;
        earlier.reason = format!("{}; {}", earlier.reason, later.reason);
    }
}

/// `None` if they disagree on a field.
fn union(one: &Value, other: &Value) -> Option<Value> {
    let (Value::Object(one), Value::Object(other)) = (one, other) else {
        return (one == other).then(|| one.clone());
    };
    let mut both = one.clone();
    for (key, value) in other {
        both.insert(key.clone(), union(one.get(key).unwrap_or(value), value)?);
    }
    Some(Value::Object(both))
}
