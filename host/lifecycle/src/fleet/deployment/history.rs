//! Revisions: numbering them, going back to one, and forgetting the oldest.

use std::cmp::Reverse;

use rootstock_api::{MachineSet, Meta, keys};
use serde_json::Value;

use super::pool::{Pool, number_annotation};
use crate::fleet::set_view::SetView;
use crate::fleet::template::Identity;
use crate::gate::Cut;
use crate::{BURST, Edit, Kind, Plan, Purpose};

/// How many earlier revisions a set lists.
const LONGEST_HISTORY: usize = 100;

const UNCOPIED: [&str; 8] = [
    keys::LAST_APPLIED,
    keys::REVISION,
    keys::REVISION_HISTORY,
    keys::DESIRED_REPLICAS,
    keys::MAX_REPLICAS,
    keys::PREFER_NO_SCHEDULE,
    keys::UNFREEZE,
    keys::TRIGGER_DELETION,
];

/// The annotations that go from a deployment to its current set, and back on a rollback.
pub fn copied_annotations(meta: &Meta) -> impl Iterator<Item = (&str, &str)> {
    let all = meta.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    // Those that steer the pool are no part of a revision, so a rollback leaves them.
    all.filter(|(key, _)| !UNCOPIED.contains(key) && !key.starts_with("rootstock.dev/"))
}

fn revision(set: &MachineSet) -> i64 {
    number_annotation(set, keys::REVISION).unwrap_or(0)
}

/// The revision that the current set, or a new one, is to have.
pub fn revision_for(pool: &Pool, current: Option<&MachineSet>) -> i64 {
    let highest_old = pool.old.iter().map(|view| revision(view.set)).fold(0, i64::max);
    highest_old.saturating_add(1).max(current.map_or(0, revision))
}

pub fn renumber(edit: &mut Edit, pool: &Pool, current: &MachineSet) {
    let (before, after) = (revision(current), revision_for(pool, Some(current)));
    if before == after {
        return;
    }
    edit.annotate(keys::REVISION, Some(&after.to_string()));
    if before > 0 {
        let before = before.to_string();
        let earlier = current.metadata.annotation(keys::REVISION_HISTORY).unwrap_or_default();
        let history: Vec<_> = earlier.split_terminator(',').chain([before.as_str()]).collect();
        let history = &history[history.len().saturating_sub(LONGEST_HISTORY)..];
        edit.annotate(keys::REVISION_HISTORY, Some(&history.join(",")));
    }
}

/// Plans the rollback that the spec asks for. False if there is none.
pub fn roll_back(pool: &Pool, plan: &mut Plan) -> bool {
    let deployment = pool.deployment;
    let Some(rollback) = deployment.spec.rollback_to.as_ref().filter(|_| !pool.is_paused()) else {
        return false;
    };
    let mut edit = Edit::new(Kind::Deployment, &deployment.metadata);
    edit.set(&["spec", "rollbackTo"], Value::Null).lock();
    let refusal = |reason, message| (Purpose::Announced { warning: true, reason }, message);
    let (purpose, message) = match find_revision(pool, rollback.revision) {
        None if rollback.revision == 0 => {
            refusal("DeploymentRollbackRevisionNotFound", "There is no earlier revision".to_owned())
        }
        None => {
            let message = format!("There is no revision {}", rollback.revision);
            refusal("DeploymentRollbackRevisionNotFound", message)
        }
        Some((number, set))
            if Identity::of(&set.spec.template) == Identity::of(&deployment.spec.template) =>
        {
            let message = format!("Revision {number} has the template that is in use");
            refusal("DeploymentRollbackTemplateUnchanged", message)
        }
        Some((number, set)) => {
            restore(&mut edit, pool, set);
            let message = format!(
                "Rolled back deployment {:?} to revision {number}",
                deployment.metadata.name
            );
            (Purpose::Announced { warning: false, reason: "DeploymentRollback" }, message)
        }
    };
    edit.action().map(|action| plan.act(purpose, action, message)).is_some()
}

/// Revision 0 is the one before the deployment's template, whose own set may not exist yet.
fn find_revision<'a>(pool: &Pool<'a>, wanted: i64) -> Option<(i64, &'a MachineSet)> {
    let mut old: Vec<_> = pool.old.iter().map(|view| (revision(view.set), view.set)).collect();
    old.sort_by_key(|(number, _)| Reverse(*number));
    if wanted == 0 {
        return old.first().copied();
    }
    let current = pool.current.iter().map(|view| (revision_for(pool, Some(view.set)), view.set));
    current.chain(old).find(|(number, _)| *number == wanted)
}

fn restore(edit: &mut Edit, pool: &Pool, set: &MachineSet) {
    let mut template = set.spec.template.clone();
    template.metadata.labels.remove(keys::TEMPLATE_HASH);
    edit.change(&["spec", "template"], &pool.deployment.spec.template, &template);
    let all =
        copied_annotations(&pool.deployment.metadata).chain(copied_annotations(&set.metadata));
    // An older time would void the autoscaler's open requests.
    for (key, _) in all.filter(|(key, _)| *key != keys::SCALER_TIME) {
        edit.annotate(key, set.metadata.annotation(key));
    }
}

/// Deletes the empty old sets beyond the limit.
pub fn trim(pool: &Pool, plan: &mut Plan) {
    let limit = pool.deployment.spec.revision_history_limit.and_then(|it| usize::try_from(it).ok());
    let old: Vec<_> = pool.old.iter().filter(|view| !view.set.metadata.is_deleting()).collect();
    let excess = limit.map_or(0, |limit| old.len().saturating_sub(limit));
    if excess == 0 || !(pool.is_paused() || pool.is_complete()) {
        return;
    }
    for view in old.into_iter().take(excess).filter(|view| is_empty(view)).take(BURST) {
        _ = plan.cut(pool.facts, Kind::Set, &view.set.metadata, Cut::BeyondHistory);
    }
}

fn is_empty(view: &SetView) -> bool {
    view.set.spec.replicas == 0 && view.occupied() == 0 && view.census.aside().next().is_none()
}
