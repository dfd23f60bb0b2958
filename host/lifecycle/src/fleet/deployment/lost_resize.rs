//! Voiding a resize that got no answer.
//!
//! It may still land for as long as the set keeps the version that it was locked to, and by then
//! its room may have been given to another set. So that version is ended first.

use std::time::Duration;

use rootstock_api::whole_seconds;
use serde_json::json;

use crate::action::{Action, Finished, Outcome, Part};
use crate::fleet::memory::DeploymentMemory;
use crate::object::Kind;
use crate::plan::{Facts, Plan};

pub fn learn(known: &mut DeploymentMemory, finished: &[Finished]) {
    for Finished { action, outcome } in finished {
        let Action::Patch { target, part, patch } = action else { continue };
        let is_lost = matches!(outcome, Outcome::Failed(error) if error.outcome_unknown());
        let is_resize = target.kind == Kind::Set && patch["spec"]["replicas"].is_number();
        match patch["metadata"]["resourceVersion"].as_str() {
            Some(version) if is_lost && is_resize => {
                known.lost_resizes.insert(target.clone(), version.to_owned());
            }
            // Even if it was refused: a status that cannot be written must not stop the pool.
            _ if !is_lost && *part == Part::Status => drop(known.lost_resizes.remove(target)),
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
        let patch = json!({
            "metadata": {"resourceVersion": version},
            "status": {"lastOperation": {"lastUpdateTime": time}},
        });
        let action = Action::Patch { target: target.clone(), part: Part::Status, patch };
        plan.act(action, "a resize that got no answer must not land later");
        true
    });
    !known.lost_resizes.is_empty()
}
