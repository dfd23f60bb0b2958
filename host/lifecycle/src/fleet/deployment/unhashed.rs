//! Giving an adopted set the hash label, without which it would select its siblings' Machines.

use super::pool::Pool;
use crate::fleet::edit::Edit;
use crate::fleet::roster::Roster;
use crate::fleet::template::Identity;
use crate::fleet::{BURST, keys};
use crate::object::Kind;
use crate::plan::Plan;

/// False if nothing can be done.
pub fn add_hashes(pool: &Pool, plan: &mut Plan) -> bool {
    for roster in pool.rosters().filter(|roster| !roster.set.metadata.is_deleting()) {
        let selector = roster.set.spec.selector.as_ref();
        if selector.is_some_and(|selector| !selector.match_labels.contains_key(keys::TEMPLATE_HASH))
        {
            add_hash(pool, roster, plan);
        }
    }
    !plan.steps.is_empty()
}

/// The template first, then the Machines, and the selector only when all would still match it.
fn add_hash(pool: &Pool, roster: &Roster, plan: &mut Plan) {
    const REASON: &str = "the adopted set needs a template hash";
    let set = roster.set;
    let mut edit = Edit::new(Kind::Set, &set.metadata);
    let Some(hash) = set.spec.template.metadata.labels.get(keys::TEMPLATE_HASH) else {
        let collisions = pool.deployment.status.collision_count.unwrap_or(0);
        let hash = Identity::of(&set.spec.template).hash(collisions);
        edit.set(&["spec", "template", "metadata", "labels", keys::TEMPLATE_HASH], hash)
            .plan(plan, REASON);
        return;
    };
    let labelling = roster.present().iter().filter_map(|member| {
        Edit::new(Kind::Machine, &member.machine.metadata)
            .label(keys::TEMPLATE_HASH, Some(hash))
            .action()
    });
    let labelling: Vec<_> = labelling.take(BURST).collect();
    if labelling.is_empty() && roster.unborn == 0 {
        edit.label(keys::TEMPLATE_HASH, Some(hash));
        edit.set(&["spec", "selector", "matchLabels", keys::TEMPLATE_HASH], hash)
            .plan(plan, REASON);
    }
    labelling.into_iter().for_each(|action| plan.act(action, REASON));
}
