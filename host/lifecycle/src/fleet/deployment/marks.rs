//! The taint, annotations and labels that Nodes carry during a rollout, in one patch for each Node.

use rootstock_api::{Machine, Node, Phase, StrategyType};

use super::conditions;
use super::in_place::{self, Selection};
use super::node_edit::NodeEdit;
use super::pool::Pool;
use super::sizes::{Sizes, Slot};
use crate::fleet::parent::Parent;
use crate::fleet::{BURST, keys, preservation};
use crate::object::Cluster;
use crate::plan::Plan;

/// What becomes of the annotation that keeps the autoscaler off a Node.
#[derive(Clone, Copy)]
enum Shield {
    Raise,
    Leave,
    Lower,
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
    let rolling = pool.has_old_machines() && !pool.is_paused();
    if rolling && in_place && in_place::move_updated(pool, sizes, plan) {
        return;
    }
    let shield = shield(pool, rolling);
    let edit_for = |machine: &Machine| {
        let mut marks = NodeEdit::new(pool.node_of(machine)?);
        // The machine half's first write to a new Node brings the shield, and ours would collide.
        if !(pool.facts.settings.machine_half && is_arriving(machine, marks.node)) {
            set_shield(&mut marks, machine, shield);
        }
        Some(marks)
    };
    let current = pool.current.iter().flat_map(|roster| roster.present()).filter_map(|member| {
        let mut marks = edit_for(member.machine)?;
        marks.remove_taint(keys::PREFER_NO_SCHEDULE);
        in_place::withdraw_candidacy(&mut marks);
        marks.action()
    });
    let mut selection = (rolling && in_place).then(|| Selection::new(pool, sizes));
    // Old Machines that are about to go are not worth a write.
    let old = sizes.old().filter(|_| rolling).flat_map(Slot::kept).filter_map(|member| {
        let mut marks = edit_for(member.machine)?;
        if *pool.strategy() != StrategyType::Recreate {
            marks.add_taint(keys::PREFER_NO_SCHEDULE, keys::TRUE, "PreferNoSchedule");
        }
        if let Some(selection) = &mut selection {
            selection.consider(member, &mut marks);
        }
        marks.action()
    });
    for action in old.chain(current).take(BURST) {
        plan.act(action, "keep the marks of the rollout");
    }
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

fn set_shield(marks: &mut NodeEdit, machine: &Machine, shield: Shield) {
    let node = &marks.node.metadata;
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
        .edit
        .annotate(keys::SCALE_DOWN_DISABLED, value)
        .annotate(keys::SCALE_DOWN_DISABLED_BY_US, value);
}
