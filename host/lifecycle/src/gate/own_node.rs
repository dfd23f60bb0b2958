//! Emptying the Node that the host itself runs on. Without another to go to, nobody would be left
//! to finish the work.

use std::sync::Arc;

use rootstock_api::{Machine, MachineSet, Node, Phase, Taint};

use crate::{Cache, Cause, Facts, Wait};

/// Allows it for any Node, unless the host is left with nowhere to run.
pub fn leave_node(facts: Facts, node: &Node) -> Result<(), Wait> {
    let cache = facts.cache;
    let Some(own) = own_node(facts) else { return Ok(()) };
    let machine = cache.machine_of(own);
    let is_moving = own.spec.unschedulable && machine.is_some_and(|it| it.metadata.is_deleting());
    let is_own = own.metadata.name == node.metadata.name;
    // Once its pod may have been evicted, the place that it is to go to stays open.
    if !(is_own || (is_moving && admits(own, node))) {
        return Ok(());
    }
    let sets = machine.map(|it| cache.sets_of_pool(&it.metadata)).unwrap_or_default();
    let is_pool_wanted = sets.iter().any(|set| match cache.deployment_of(set) {
        Some(pool) => !pool.metadata.is_deleting() && pool.spec.replicas > 0,
        None => !set.metadata.is_deleting() && set.spec.replicas > 0,
    });
    let is_refuge = |other: &Arc<Node>| {
        admits(own, other) && cache.machine_of(other).is_none_or(|it| stays(cache, it))
    };
    // The pod's selector may allow no other pool.
    if is_pool_wanted {
        let pool = sets.iter().flat_map(|set| cache.machines_owned_by(&set.metadata.uid));
        let mut nodes = pool.filter_map(|machine| cache.node_of(machine));
        nodes.any(is_refuge).then_some(()).ok_or(Cause::HostAwaitsSuccessor.into())
    } else {
        cache.nodes.iter().any(is_refuge).then_some(()).ok_or(Cause::HostAwaitsNode.into())
    }
}

/// The Machine that is deleted and cannot go before its successor runs, so must leave room for that.
pub fn machine_awaiting_successor(facts: Facts<'_>) -> Option<&Machine> {
    let node = own_node(facts)?;
    let machine = facts.cache.machine_of(node).filter(|it| it.metadata.is_deleting())?;
    leave_node(facts, node).is_err().then_some(machine)
}

fn own_node(facts: Facts<'_>) -> Option<&Node> {
    facts.cache.nodes.get(facts.settings.own_node.as_ref()?).map(AsRef::as_ref)
}

/// The pod is taken to tolerate the taints of the Node that it is on.
fn admits(own: &Node, other: &Node) -> bool {
    let repels = |taint: &Taint| taint.effect != "PreferNoSchedule" && !own.has_taint(&taint.key);
    other.metadata.name != own.metadata.name
        && other.is_ready()
        && !other.spec.unschedulable
        && !other.metadata.is_deleting()
        && !other.spec.taints.iter().any(repels)
}

fn stays(cache: &Cache, machine: &Machine) -> bool {
    let is_emptied = |set: &Arc<MachineSet>| set.metadata.is_deleting() || set.spec.replicas == 0;
    *machine.phase() == Phase::Running
        && !machine.metadata.is_deleting()
        && !cache.set_of(&machine.metadata).is_some_and(is_emptied)
}
