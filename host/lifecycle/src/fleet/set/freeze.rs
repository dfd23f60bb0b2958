//! The overshoot freeze: a set with far more Machines than it should have makes no more.
//!
//! A shrink also leaves a set over its limit for a while. So a set freezes only when a Machine that
//! it did not make takes it there, or when it has stayed there for a whole period without shrinking.

use rootstock_api::{MachineDeployment, MachineSet, keys};

use crate::fleet::limits::Limits;
use crate::fleet::memory::{Overshoot, SetMemory};
use crate::fleet::set_view::SetView;
use crate::{Edit, Facts, Kind, Plan, Purpose};

/// Keeps the label. While the set is frozen, gives the message for its condition.
pub fn check(
    known: &mut SetMemory,
    view: &SetView,
    deployment: Option<&MachineDeployment>,
    plan: &mut Plan,
) -> Option<String> {
    let facts = view.facts;
    let meta = &view.set.metadata;
    let count = view.present().len() as i64;
    let upper = expected_at_most(view.set, deployment) + i64::from(facts.settings.safety_up);
    let lower = upper - i64::from(facts.settings.safety_down);
    let was_frozen = meta.label(keys::FREEZE) == Some(keys::TRUE);
    let by_hand = meta.annotation(keys::UNFREEZE).is_some();
    let frozen = if by_hand {
        // If it is still over the limit, the next pass freezes it again.
        known.overshoot.intruded |= was_frozen;
        false
    } else if was_frozen {
        known.overshoot = Overshoot::default();
        count > lower || count >= upper
    } else {
        known.overshoot.is_alarming(count, upper, facts, plan)
    };

    let name = &meta.name;
    let why = || {
        format!(
            "The number of machines backing MachineSet: {name} is {count} >= {upper} which is the Max-ScaleUp-Limit"
        )
    };
    let mut edit = Edit::new(Kind::Set, meta);
    edit.annotate(keys::UNFREEZE, None);
    if frozen == was_frozen {
        plan.write(edit.action(), "it is not frozen");
    } else if let Some(action) = edit.label(keys::FREEZE, frozen.then_some(keys::TRUE)).action() {
        let (reason, message) = match frozen {
            true => ("FrozeMachineSet", format!("Froze machine set {name}. {}", why())),
            false => ("UnfrozeMachineSet", format!("Unfroze machine set {name}")),
        };
        plan.act(Purpose::Announced { warning: false, reason }, action, message);
    }
    frozen.then(why)
}

fn expected_at_most(set: &MachineSet, deployment: Option<&MachineDeployment>) -> i64 {
    match deployment.map(Limits::of) {
        Some(limits) => limits.replicas + limits.surge,
        None => 2 * i64::from(set.spec.replicas),
    }
}

impl Overshoot {
    fn is_alarming(&mut self, count: i64, upper: i64, facts: Facts, plan: &mut Plan) -> bool {
        if count < upper {
            *self = Self::default();
            return false;
        }
        let since =
            self.stuck.filter(|(_, before)| count >= *before).map_or(facts.now, |(since, _)| since);
        self.stuck = Some((since, count));
        let deadline = since + facts.settings.overshooting_period;
        plan.wake_at(deadline);
        self.intruded || facts.now >= deadline
    }
}
