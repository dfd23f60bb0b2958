//! Voiding a resize that got no answer.
//!
//! It may still land for as long as the set keeps the version that it was locked to, and by then
//! its room may have been given to another set. So that version is ended first.

use std::time::Duration;

use rootstock_api::whole_seconds;

use crate::fleet::memory::DeploymentMemory;
use crate::{Edit, Facts, Finished, Kind, Outcome, Plan, Purpose};

pub fn learn(known: &mut DeploymentMemory, finished: &[Finished]) {
    for Finished { step, outcome } in finished {
        let is_lost = matches!(outcome, Outcome::Failed(error) if error.outcome_unknown());
        match (&step.purpose, step.action.target()) {
            (Purpose::Resize { version }, Some(set)) if is_lost => {
                known.lost_resizes.insert(set.clone(), version.clone());
            }
            // Even if it was refused: a status that cannot be written must not stop the pool.
            (Purpose::VoidResize, Some(set)) if !is_lost => drop(known.lost_resizes.remove(set)),
            _ => {}
        }
    }
}

/// Touches the time in the status of each set concerned. False if there is none.
pub fn void(facts: Facts, known: &mut DeploymentMemory, plan: &mut Plan) -> bool {
    known.lost_resizes.retain(|target, version| {
        let set = facts.cache.sets.get(&target.name);
        let Some(set) = set.filter(|set| set.metadata.resource_version == *version) else {
            return false;
        };
        let mut time = whole_seconds(facts.now);
        if set.status.last_operation.last_update_time == Some(time) {
            time += Duration::from_secs(1);
        }
        let mut edit = Edit::status(Kind::Set, &set.metadata);
        if let Some(action) =
            edit.set(&["status", "lastOperation", "lastUpdateTime"], time).action()
        {
            let reason = "a resize that got no answer must not land later";
            plan.act(Purpose::VoidResize, action, reason);
        }
        true
    });
    !known.lost_resizes.is_empty()
}
