//! Giving an adopted set the hash label, without which it would select its siblings' Machines.

use rootstock_api::keys;

use super::pool::Pool;
use crate::fleet::set_view::SetView;
use crate::fleet::template::Identity;
use crate::{BURST, Edit, Kind, Plan};

/// False if nothing can be done.
pub fn add_hashes(pool: &Pool, plan: &mut Plan) -> bool {
    for view in pool.set_views().filter(|view| !view.set.metadata.is_deleting()) {
        let selector = view.set.spec.selector.as_ref();
        if selector.is_some_and(|selector| !selector.match_labels.contains_key(keys::TEMPLATE_HASH))
        {
            add_hash(pool, view, plan);
        }
    }
    !plan.steps().is_empty()
}

/// The template first, then the Machines, and the selector only when all would still match it.
fn add_hash(pool: &Pool, view: &SetView, plan: &mut Plan) {
    const REASON: &str = "the adopted set needs a template hash";
    let set = view.set;
    let mut edit = Edit::new(Kind::Set, &set.metadata);
    let Some(hash) = set.spec.template.metadata.labels.get(keys::TEMPLATE_HASH) else {
        let collisions = pool.deployment.status.collision_count.unwrap_or(0);
        let hash = Identity::of(&set.spec.template).hash(collisions);
        edit.set(&["spec", "template", "metadata", "labels", keys::TEMPLATE_HASH], hash);
        plan.write(edit.action(), REASON);
        return;
    };
    let labelling = view.present().iter().filter_map(|member| {
        Edit::new(Kind::Machine, &member.machine.metadata)
            .label(keys::TEMPLATE_HASH, Some(hash))
            .action()
    });
    let labelling: Vec<_> = labelling.take(BURST).collect();
    if labelling.is_empty() && view.creating == 0 {
        edit.label(keys::TEMPLATE_HASH, Some(hash));
        edit.set(&["spec", "selector", "matchLabels", keys::TEMPLATE_HASH], hash);
        plan.write(edit.action(), REASON);
    }
    labelling.into_iter().for_each(|action| _ = plan.write(Some(action), REASON));
}
