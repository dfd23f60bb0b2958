//! In-place updates: selecting Nodes, and moving their Machines to the current set afterwards.
//!
//! A move takes several writes. The Machine's result label records that one is under way: it comes
//! with the new owner, and goes once the sets are resized and the Node is tidy.

use std::collections::BTreeSet;

use rootstock_api::{Machine, Node, Phase, StrategyType, keys};

use super::pool::{Pool, has_selected_node, is_selected, node_of};
use super::sizes::{Sizes, Slot};
use crate::fleet::member::{Member, is_moved};
use crate::fleet::{limits, ownership};
use crate::{Action, BURST, Edit, Facts, Kind, Plan, gate, node_edit};

pub fn is_running(pool: &Pool) -> bool {
    *pool.strategy() == StrategyType::InPlaceUpdate && pool.is_rolling()
}

/// Whether an update has begun and is not yet tidied up. Such a Machine is never checked off.
pub fn is_under_way(facts: Facts, machine: &Machine) -> bool {
    is_moved(machine)
        || has_selected_node(facts, machine)
        || node_of(facts, machine).is_some_and(has_succeeded)
}

/// The old Machines whose Nodes are to be selected now, as far as there is room.
pub fn choose<'a>(pool: &Pool, sizes: &Sizes<'a>) -> BTreeSet<&'a Member> {
    if limits::is_manual(&pool.deployment.spec.strategy) || pool.standstill.is_some() {
        return BTreeSet::new();
    }
    let selection = |member: &Member| node_of(pool.facts, &member.machine).map(is_selected);
    let old = sizes.old().flat_map(Slot::kept_unchecked);
    let selected: Vec<_> = old.filter(|member| selection(member) == Some(true)).collect();
    let needed = pool.limits.replicas - sizes.current_size() - selected.len() as i64;
    let room = usize::try_from(needed.min(sizes.spare())).unwrap_or(0);
    let old = sizes.old().flat_map(|slot| slot.kept().rev());
    let fit = old.filter(|member| {
        member.is_available()
            && selection(member) == Some(false)
            && gate::disturb(pool.facts, &member.machine).is_ok()
    });
    fit.take(room.min(BURST)).collect()
}

fn has_succeeded(node: &Node) -> bool {
    node.metadata.label(keys::UPDATE_RESULT) == Some(keys::UPDATE_SUCCESSFUL)
}

/// The Node's updater and the machine half both say so.
fn is_updated(pool: &Pool, machine: &Machine) -> bool {
    let mut conditions = machine.status.conditions.iter();
    conditions.any(|it| it.kind == keys::IN_PLACE_UPDATE && it.reason == keys::UPDATE_SUCCEEDED)
        && *machine.phase() != Phase::InPlaceUpdating
        && node_of(pool.facts, machine).is_some_and(has_succeeded)
}

/// Hands updated Machines to the current set. False if there are none.
pub fn move_updated(pool: &Pool, sizes: &Sizes, plan: &mut Plan) -> bool {
    let Some(current) = pool.current.as_ref().map(|view| view.set) else { return false };
    let old = sizes.old().flat_map(Slot::kept_unchecked).map(|member| &member.machine);
    let moves = old.filter(|machine| is_updated(pool, machine)).filter_map(|machine| {
        let mut edit = ownership::hand_over(&machine.metadata, current);
        edit.label(keys::UPDATE_RESULT, Some(keys::UPDATE_SUCCESSFUL)).action()
    });
    act_on(moves, "its Node has been updated", plan)
}

/// Ends the moves that are under way. False if there are none.
pub fn tidy(pool: &Pool, plan: &mut Plan) -> bool {
    let moved = pool
        .set_views()
        .flat_map(|view| view.census.unchecked())
        .filter(|it| is_moved(&it.machine));
    // After a rollback, an update can end in the set where it began.
    let stayed = pool.current.iter().flat_map(|view| view.census.unchecked());
    let stayed = stayed.filter(|it| !is_moved(&it.machine) && is_updated(pool, &it.machine));
    let steps = moved.chain(stayed).filter_map(|Member { machine, .. }| {
        let node = node_of(pool.facts, machine).filter(|node| has_succeeded(node));
        node.and_then(tidy_node).or_else(|| {
            Edit::new(Kind::Machine, &machine.metadata).label(keys::UPDATE_RESULT, None).action()
        })
    });
    act_on(steps, "the in-place update is over", plan)
}

/// One write, so that the taint, which Gardener soon removes, is never added twice.
fn tidy_node(node: &Node) -> Option<Action> {
    let mut marks = Edit::new(Kind::Node, &node.metadata);
    for key in [keys::CANDIDATE_FOR_UPDATE, keys::SELECTED_FOR_UPDATE, keys::UPDATE_RESULT] {
        marks.label(key, None);
    }
    marks.annotate(keys::UPDATE_FAILED_REASON, None);
    marks.change(&["spec", "unschedulable"], &node.spec.unschedulable, &false);
    node_edit::edit_taints(&mut marks, node, |taints| {
        taints.retain(|taint| taint.key != keys::PREFER_NO_SCHEDULE);
        node_edit::add_taint(taints, keys::CRITICAL_COMPONENTS_TAINT, "", "NoSchedule");
    });
    marks.action()
}

fn act_on(actions: impl Iterator<Item = Action>, reason: &str, plan: &mut Plan) -> bool {
    let before = plan.steps().len();
    actions.take(BURST).for_each(|action| _ = plan.write(Some(action), reason));
    plan.steps().len() > before
}
