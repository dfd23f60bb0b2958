//! The taint, annotations and labels that Nodes carry during a rollout, in one patch for each Node.

use std::collections::BTreeSet;

use rootstock_api::{Machine, Meta, Node, Phase, StrategyType, keys};

use super::pool::{Pool, is_selected, node_of};
use super::sizes::{Sizes, Slot};
use super::{conditions, in_place};
use crate::fleet::marking::{Marking, Shield};
use crate::fleet::member::Member;
use crate::fleet::parent::Parent;
use crate::fleet::preservation;
use crate::node_edit::{add_taint, edit_taints};
use crate::{BURST, Cluster, Edit, Facts, Kind, Plan};

/// Spares this pass and later ones the Machines whose Nodes need nothing.
pub fn check_off(pool: &mut Pool) {
    let (facts, (current, old)) = (pool.facts, markings(pool));
    let set_views = (pool.current.iter_mut().map(|view| (view, current)))
        .chain(pool.old.iter_mut().map(|view| (view, old)));
    for (view, marking) in set_views {
        view.census.check_off(marking, |machine| {
            !in_place::is_under_way(facts, machine)
                && marks(facts, machine, marking).and_then(|mut marks| marks.action()).is_none()
        });
    }
}

/// Trouble with Nodes holds up no set. An in-place update, though, waits until `sets_are_sized`.
pub fn converge(
    pool: &Pool,
    sizes: &Sizes,
    sets_are_sized: bool,
    parent: &Parent,
    plan: &mut Plan,
) {
    let in_place = *pool.strategy() == StrategyType::InPlaceUpdate;
    if parent.resolve_doubts(Cluster::Target, plan) || (in_place && !sets_are_sized) {
        return;
    }
    if sets_are_sized && in_place::tidy(pool, plan) {
        return;
    }
    let updating = in_place::is_running(pool);
    if updating && in_place::move_updated(pool, sizes, plan) {
        return;
    }
    let (facts, (current, old)) = (pool.facts, markings(pool));
    let chosen = if updating { in_place::choose(pool, sizes) } else { BTreeSet::new() };
    // Machines that are about to go are not worth a write.
    let others = sizes.old().flat_map(Slot::kept_unchecked).filter(|it| !chosen.contains(it));
    let old = chosen.iter().copied().chain(others).filter_map(|member| {
        let mut marks = marks(facts, &member.machine, old)?;
        if chosen.contains(member) {
            marks.label(keys::SELECTED_FOR_UPDATE, Some("true")).lock();
        }
        marks.action()
    });
    let current =
        (sizes.slots.iter().filter(|slot| slot.is_current).flat_map(Slot::kept_unchecked))
            .filter_map(|Member { machine, .. }| marks(facts, machine, current)?.action());
    for action in old.chain(current).take(BURST) {
        plan.write(Some(action), "keep the marks of the rollout");
    }
}

/// For the current set, and for the old ones.
fn markings(pool: &Pool) -> (Marking, Marking) {
    let (rolling, strategy) = (pool.is_rolling(), pool.strategy());
    let shield = shield(pool, rolling);
    let tainted = *strategy != StrategyType::Recreate;
    let candidate = *strategy == StrategyType::InPlaceUpdate;
    let old =
        if rolling { Marking::Old { shield, tainted, candidate } } else { Marking::Untouched };
    (Marking::Current(shield), old)
}

fn marks<'a>(facts: Facts<'a>, machine: &Machine, marking: Marking) -> Option<Edit<'a>> {
    let node = node_of(facts, machine)?;
    let mut marks = Edit::new(Kind::Node, &node.metadata);
    let shield = match marking {
        Marking::Untouched => return None,
        Marking::Current(shield) => {
            edit_taints(&mut marks, node, |taints| {
                taints.retain(|it| it.key != keys::PREFER_NO_SCHEDULE)
            });
            // After a rollback, a Node whose update has not begun needs none.
            if !is_selected(node) {
                marks.label(keys::CANDIDATE_FOR_UPDATE, None);
            }
            shield
        }
        Marking::Old { shield, tainted, candidate } => {
            if tainted {
                edit_taints(&mut marks, node, |taints| {
                    add_taint(taints, keys::PREFER_NO_SCHEDULE, keys::TRUE, "PreferNoSchedule")
                });
            }
            if candidate {
                marks.label(keys::CANDIDATE_FOR_UPDATE, Some("true"));
            }
            shield
        }
    };
    // The machine half's first write to a new Node brings the shield, and ours would collide.
    if !(facts.settings.machine_half && is_arriving(machine, node)) {
        set_shield(&mut marks, &node.metadata, machine, shield);
    }
    Some(marks)
}

fn is_arriving(machine: &Machine, node: &Node) -> bool {
    matches!(machine.phase(), Phase::Unset | Phase::Pending)
        && !node.metadata.has_finalizer(keys::NODE_FINALIZER)
}

fn shield(pool: &Pool, rolling: bool) -> Shield {
    if rolling && pool.facts.settings.shield_nodes_during_rollout {
        Shield::Raise
    } else if !pool.has_old_machines()
        && (conditions::has_completed(&pool.deployment.status) || pool.is_complete())
    {
        Shield::Lower
    } else {
        Shield::Leave
    }
}

fn set_shield(marks: &mut Edit, node: &Meta, machine: &Machine, shield: Shield) {
    let value = match shield {
        // An annotation that is there already is the user's, and must outlast the rollout.
        Shield::Raise if node.annotation(keys::SCALE_DOWN_DISABLED).is_none() => Some("true"),
        Shield::Lower
            if node.annotation(keys::SCALE_DOWN_DISABLED_BY_US).is_some()
                && preservation::expiry(machine).is_none() =>
        {
            None
        }
        _ => return,
    };
    marks
        .annotate(keys::SCALE_DOWN_DISABLED, value)
        .annotate(keys::SCALE_DOWN_DISABLED_BY_US, value);
}
