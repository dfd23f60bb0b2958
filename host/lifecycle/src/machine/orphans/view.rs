//! All that the sweep reads.

use std::time::Duration;

use crate::gate::orphan::Orphan;
use crate::machine::Classes;
use crate::policy::hold::Hold;
use crate::{Facts, Kind, Plan, Target};

pub const SECOND_LOOK: Duration = Duration::from_mins(1);

#[derive(Clone, Copy)]
pub struct SweepView<'a> {
    pub facts: Facts<'a>,
    pub classes: &'a Classes,
    /// No watch is broken, and no API server is down.
    pub is_view_sound: bool,
}

impl<'a> SweepView<'a> {
    pub fn hold(&self, orphan: &Orphan, scope: &str) -> Option<Hold<'a>> {
        let listers = self.classes.iter().filter(|it| it.list_scope().as_deref() == Some(scope));
        orphan.hold(self.facts, &Vec::from_iter(listers.map(|it| &*it.class.name)))
    }

    pub fn second_look(&self) -> Duration {
        SECOND_LOOK.min(self.facts.settings.orphan_sweep_period)
    }

    pub fn warn(&self, class: &str, reason: &'static str, message: String, plan: &mut Plan) {
        if let Some(class) = self.facts.cache.classes.get(class) {
            plan.warn(Target::of(Kind::Class, &class.metadata), reason, message);
        }
    }
}
