//! Writing a deployment's will to its sets, in one patch for each.

use rootstock_api::{MachineSet, StrategyType, keys};

use super::history;
use super::pool::{Pool, number_annotation};
use super::sizes::{Sizes, Slot};
use crate::fleet::member::Fate;
use crate::fleet::{replicas, template};
use crate::{Edit, Kind, Plan, Purpose};

/// The current set grows only once the old ones are as they should be, since it takes their room.
pub fn apply(pool: &Pool, sizes: &Sizes, plan: &mut Plan) {
    for slot in sizes.slots.iter().rev().filter(|slot| !slot.view.set.metadata.is_deleting()) {
        let set = slot.view.set;
        let (before, after) = (set.spec.replicas, replicas::narrow(slot.size));
        if slot.is_current && after > before && !plan.steps().is_empty() {
            return;
        }
        let mut edit = Edit::new(Kind::Set, &set.metadata);
        if slot.is_current {
            follow_deployment(&mut edit, pool, set);
        } else {
            wind_down(&mut edit, pool, slot);
        }
        let is_outdated =
            number_annotation(set, keys::DESIRED_REPLICAS) != Some(pool.limits.replicas);
        if after != before || (after > 0 && is_outdated) {
            for (key, value) in scale_annotations(pool) {
                edit.annotate(key, Some(&value));
            }
        }
        if after == before {
            plan.write(edit.action(), "follow the deployment");
        } else if let Some(action) = edit.set(&["spec", "replicas"], after).lock().action() {
            let version = set.metadata.resource_version.clone();
            plan.act(
                Purpose::Resize { version },
                action,
                scaled(&set.metadata.name, before, after),
            );
        }
    }
}

pub fn scaled(set: &str, before: i32, after: i32) -> String {
    let direction = if after > before { "up" } else { "down" };
    format!("Scaled {direction} machine set {set} to {after}")
}

pub fn scale_annotations(pool: &Pool) -> [(&'static str, String); 2] {
    let limits = pool.limits;
    let surge = if *pool.strategy() == StrategyType::RollingUpdate { limits.surge } else { 0 };
    [
        (keys::DESIRED_REPLICAS, limits.replicas.to_string()),
        (keys::MAX_REPLICAS, (limits.replicas + surge).to_string()),
    ]
}

fn follow_deployment(edit: &mut Edit, pool: &Pool, set: &MachineSet) {
    let (meta, wanted, spec) = (&pool.deployment.metadata, &pool.deployment.spec, &set.spec);
    for (key, value) in history::copied_annotations(meta) {
        edit.annotate(key, Some(value));
    }
    edit.annotate(
        keys::EFFECTIVE_CREATION_TIMEOUT,
        meta.annotation(keys::EFFECTIVE_CREATION_TIMEOUT),
    );
    edit.annotate(keys::PREFER_NO_SCHEDULE, None).label(keys::SCALE_UP_DISABLED, None);
    history::renumber(edit, pool, set);
    edit.change(&["spec", "minReadySeconds"], &spec.min_ready_seconds, &wanted.min_ready_seconds);
    edit.change(
        &["spec", "autoPreserveFailedMachineMax"],
        &spec.auto_preserve_failed_machine_max,
        &wanted.auto_preserve_failed_machine_max,
    );
    if let Some(retuned) = template::retuned(&spec.template.spec, &wanted.template.spec, false) {
        edit.change(&["spec", "template", "spec"], &spec.template.spec, &retuned);
    }
}

fn wind_down(edit: &mut Edit, pool: &Pool, slot: &Slot) {
    // The set deletes a Machine that the autoscaler named only once it has the time of that request.
    if slot.view.count_irregular(|member| member.fate == Fate::Marked) > 0
        && let Some(time) = pool.deployment.metadata.annotation(keys::SCALER_TIME)
    {
        edit.annotate(keys::SCALER_TIME, Some(time));
    }
    if slot.size == 0 || pool.is_paused() {
        return;
    }
    if pool.facts.settings.has_target_cluster {
        edit.annotate(keys::PREFER_NO_SCHEDULE, Some(keys::TRUE));
    }
    let in_place = *pool.strategy() == StrategyType::InPlaceUpdate;
    edit.label(keys::SCALE_UP_DISABLED, in_place.then_some("true"));
}
