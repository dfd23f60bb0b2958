//! Once the faults stop, the fleet must reach its spec with nothing left over.

use rootstock_api::{Machine, MachineDeployment, StrategyType};

use super::scenario::CLASSES;
use crate::checker::{Verdict, ensure};
use crate::prelude::*;

/// Episodes that are under way end by themselves.
pub(super) fn begin(world: &mut World) {
    world.note("the storm ends");
    world.clear_rules();
    world.watches.forget_lags();
}

/// Follows the advice of the Warning about too many orphans, as an operator would.
pub(super) fn heed_warnings(world: &mut World) {
    let key = keys::ALLOW_ORPHAN_DELETION;
    let is_advised = world.events().iter().any(|event| event.message.contains(key));
    if is_advised && world.meta(Kind::Class, CLASSES[0]).annotation(key).is_none() {
        world.patch(Kind::Class, CLASSES[0], annotation(key, "100"));
    }
}

pub(super) fn check_converged(world: &World) -> Verdict {
    let pool = world.api.deployments().next();
    for machine in world.api.machines() {
        check_machine(world, machine, pool.map(AsRef::as_ref))?;
    }
    let (wanted, present) =
        (pool.map_or(0, |pool| pool.spec.replicas), world.api.machines().count() as i32);
    ensure(wanted == present, Promise::Convergence, "", || {
        format!("{present} Machines, and {wanted} are wanted")
    })?;
    if let Some(pool) = pool {
        let status = &pool.status;
        let is_true = [status.replicas, status.updated_replicas, status.available_replicas]
            == [wanted; 3]
            && status.observed_generation == pool.metadata.generation
            && status.failed_machines.is_empty()
            && !pool.metadata.is_deleting();
        ensure(is_true, Promise::Convergence, "", || {
            format!("the deployment's status is {status:?}")
        })?;
    }
    check_nothing_is_left_over(world)
}

fn check_machine(world: &World, machine: &Machine, pool: Option<&MachineDeployment>) -> Verdict {
    let (name, description) = (machine.name(), &machine.status.last_operation.description);
    ensure(!machine.metadata.is_deleting(), Promise::AlwaysDeletable, name, || {
        format!("{name} is still there: {description}")
    })?;
    let demand = |holds: bool, what: &str| {
        ensure(holds, Promise::Convergence, name, || {
            format!("{name} {what}: [{}] {description}", machine.phase())
        })
    };
    demand(*machine.phase() == Phase::Running, "is not Running")?;
    let vm = world.cloud.live().find(|vm| Some(&*vm.provider_id) == machine.provider_id());
    let node = vm.filter(|vm| vm.has_kubelet()).and_then(|vm| world.api.node(&vm.node_name));
    demand(
        node.is_some_and(|node| node.is_ready() && !node.metadata.is_deleting()),
        "has no working Node",
    )?;
    demand(node.is_some_and(|node| node.spec.taints.is_empty()), "has a tainted Node")?;
    let is_selected = node.and_then(|node| node.metadata.label(keys::SELECTED_FOR_UPDATE));
    demand(is_selected.is_none(), "has a Node that is selected for an update")?;
    let keeps_class =
        pool.is_some_and(|pool| pool.spec.strategy.kind == StrategyType::InPlaceUpdate);
    demand(
        keeps_class || pool.is_some_and(|pool| pool.spec.template.spec.class == machine.spec.class),
        "has an old class",
    )
}

fn check_nothing_is_left_over(world: &World) -> Verdict {
    for vm in world.cloud.vms.iter().filter(|vm| vm.costs_money()) {
        let is_owned =
            world.api.machines().any(|machine| machine.provider_id() == Some(&vm.provider_id));
        ensure(is_owned, Promise::NoLeak, &vm.machine_name, || {
            format!("{} is left over", vm.provider_id)
        })?;
    }
    for name in world.cloud.nics.keys() {
        ensure(world.exists(Kind::Machine, name), Promise::NoLeak, name, || {
            format!("the NIC of {name} is left over")
        })?;
    }
    for class in world.all(Kind::Class).filter(|class| !class.meta().finalizers.is_empty()) {
        let name = &class.key;
        let is_used = world.api.machines().any(|machine| machine.spec.class.name == *name);
        ensure(is_used, Promise::Convergence, name, || {
            format!("the unused class {name} is still held")
        })?;
    }
    for node in world.api.nodes() {
        let (name, meta) = (node.name(), &node.metadata);
        let is_owned = world.api.machines().any(|machine| machine.node_name() == Some(name));
        let is_let_go = meta.annotation(keys::NOT_MANAGED).is_some() && meta.finalizers.is_empty();
        ensure(is_owned || is_let_go, Promise::Convergence, name, || {
            format!("the Node {name} is neither owned nor let go")
        })?;
    }
    Ok(())
}
