//! Once the faults stop, the fleet must reach its spec with nothing left over.

use rootstock_api::{Machine, MachineDeployment, Node, StrategyType};

use super::mistakes::{COPY, FOREIGN};
use super::scenario::CLASSES;
use crate::checker::{Verdict, ensure};
use crate::prelude::*;
use crate::{Stored, Vm};

/// Episodes that are under way end by themselves.
pub(super) fn begin(world: &mut World) {
    world.note("the storm ends");
    world.clear_rules();
    world.watches.forget_lags();
}

/// Follows the advice of Warnings and statuses, as an operator would, and ends what a restore has
/// kept an episode from ending.
pub(super) fn heed_warnings(world: &mut World) {
    let key = keys::ALLOW_ORPHAN_DELETION;
    let is_advised = world.events().iter().any(|event| event.message.contains(key));
    if is_advised && world.meta(Kind::Class, CLASSES[0]).annotation(key).is_none() {
        world.patch(Kind::Class, CLASSES[0], annotation(key, "100"));
    }
    for pool in world.names(Kind::Deployment) {
        if world.deployment(&pool).spec.paused {
            world.patch(Kind::Deployment, &pool, json!({"spec": {"paused": null}}));
        }
    }
    for machine in world.machines().iter().filter(|it| !it.metadata.is_deleting()) {
        let is_held = machine.status.last_operation.description.contains("may be on this VM");
        let vm = world.cloud.live().find(|vm| machine.provider_id() == Some(&vm.provider_id));
        let node = vm
            .filter(|vm| vm.registered && vm.reported_name.is_some())
            .map(|vm| vm.node_name.clone());
        if let Some(node) = node.filter(|node| is_held && world.exists(Kind::Node, node)) {
            world.patch(Kind::Node, &node, label(keys::MACHINE_NAME, machine.name()));
            continue;
        }
        if is_held {
            world.patch(Kind::Machine, machine.name(), label(keys::FORCE_DELETION, "true"));
        }
        if is_held || machine.name().starts_with(COPY) {
            world.delete(Kind::Machine, machine.name());
        }
    }
    for machine in world.machines().iter().filter(|it| it.metadata.is_deleting()) {
        let description = &machine.status.last_operation.description;
        if description.contains("may be on this VM") && !description.contains("until") {
            world.patch(Kind::Machine, machine.name(), label(keys::FORCE_DELETION, "true"));
        }
    }
    let left = world.events().into_iter().filter(|event| event.reason == "OrphanLeft");
    let left: Vec<String> = left.map(|event| event.message.clone()).collect();
    for index in 0..world.cloud.vms.len() {
        let vm = &world.cloud.vms[index];
        let is_left = left.iter().any(|message| message.contains(&format!("{} ", vm.provider_id)));
        let name = vm.machine_name.clone();
        if is_left
            && !name.starts_with(FOREIGN)
            && !world.exists(Kind::Machine, &name)
            && !is_owned(world, vm)
        {
            world.cloud.touch(index).life = Life::Gone;
            world.cloud.nics.remove(&name);
        }
    }
}

pub(super) fn tells_of_orphans(request: &Request) -> bool {
    matches!(&request.action, Action::Patch { patch, .. }
        if patch["metadata"]["annotations"].get(keys::ORPHANS).is_some())
}

fn is_owned(world: &World, vm: &Vm) -> bool {
    world.api.machines().any(|machine| machine.provider_id() == Some(&vm.provider_id))
}

pub(super) fn check_converged(world: &World) -> Verdict {
    let selects = |pool: &MachineDeployment, machine: &Machine| {
        pool.spec.selector.as_ref().is_some_and(|it| it.matches(&machine.metadata.labels))
    };
    for machine in world.api.machines() {
        let pool = world.api.deployments().find(|pool| selects(pool, machine));
        check_machine(world, machine, pool.map(AsRef::as_ref))?;
    }
    for pool in world.api.deployments() {
        let (wanted, status) = (pool.spec.replicas, &pool.status);
        let present = world.api.machines().filter(|machine| selects(pool, machine)).count() as i32;
        let is_true =
            [present, status.replicas, status.updated_replicas, status.available_replicas]
                == [wanted; 4]
                && status.observed_generation == pool.metadata.generation
                && status.failed_machines.is_empty()
                && !pool.metadata.is_deleting()
                && !pool.spec.paused;
        ensure(is_true, Promise::Convergence, "", || {
            format!("{} has {present} of {wanted} Machines, and the status {status:?}", pool.name())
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
    demand(machine.status.current_status.preserve_expiry_time.is_none(), "is preserved")?;
    demand(!name.starts_with(COPY), "is a copy")?;
    let vm = world.cloud.live().find(|vm| Some(&*vm.provider_id) == machine.provider_id());
    let node = vm.filter(|vm| vm.has_kubelet()).and_then(|vm| world.api.node(&vm.node_name));
    demand(
        node.is_some_and(|node| node.is_ready() && !node.metadata.is_deleting()),
        "has no working Node",
    )?;
    demand(node.is_some_and(|node| node.spec.taints.is_empty()), "has a tainted Node")?;
    let is_selected = node.and_then(|node| node.metadata.label(keys::SELECTED_FOR_UPDATE));
    demand(is_selected.is_none(), "has a Node that is selected for an update")?;
    let steering = [keys::REPLACE, keys::OUTGOING, keys::CUT_OFF];
    demand(
        steering.iter().all(|key| machine.metadata.annotation(key).is_none()),
        "is still to be replaced",
    )?;
    demand(vm.is_some_and(|vm| vm.notice.is_none()), "has had notice")?;
    let tags =
        world.get(Kind::Class, &machine.spec.class.name).map(|it| &it.json["providerSpec"]["tags"]);
    let has_tags = |vm: &Vm| {
        tags.is_some_and(|tags| *tags == json!(vm.tags) || (tags.is_null() && vm.tags.is_empty()))
    };
    demand(vm.is_some_and(has_tags), "has not its class's tags")?;
    let record = machine.metadata.annotation(keys::TAGS).unwrap_or_default();
    demand(!record.contains(r#":"""#), "has tags that are recorded as in doubt")?;
    let first_class =
        machine.metadata.annotation(keys::FIRST_CLASS).unwrap_or(&machine.spec.class.name);
    let keeps_class =
        pool.is_some_and(|pool| pool.spec.strategy.kind == StrategyType::InPlaceUpdate);
    demand(
        keeps_class || pool.is_some_and(|pool| pool.spec.template.spec.class.name == first_class),
        "has an old class",
    )
}

fn check_nothing_is_left_over(world: &World) -> Verdict {
    // Where no Machine has ever been, no VM is this cluster's.
    let is_used = |class: &Stored| class.meta().annotation(keys::USED).is_some();
    if world.all(Kind::Class).any(is_used)
        || world.cloud.vms.iter().any(|vm| !vm.machine_uid.is_empty())
    {
        check_cloud(world)?;
    }
    check_clusters(world)
}

fn check_cloud(world: &World) -> Verdict {
    for vm in world.cloud.vms.iter().filter(|vm| vm.costs_money()) {
        let may_stay = is_owned(world, vm) || vm.machine_name.starts_with(FOREIGN);
        ensure(may_stay, Promise::NoLeak, &vm.machine_name, || {
            format!("{} is left over", vm.provider_id)
        })?;
    }
    for name in world.cloud.nics.keys() {
        ensure(world.exists(Kind::Machine, name), Promise::NoLeak, name, || {
            format!("the NIC of {name} is left over")
        })?;
    }
    // Without its Node, a VM that was joined by hand is an orphan like any other.
    for vm in world.cloud.vms.iter().filter(|vm| {
        vm.costs_money() && vm.machine_name.starts_with(FOREIGN) && vm.cluster == "ours"
    }) {
        let node = world.api.node(&vm.node_name);
        let may_be_on_it = |node: &Node| {
            world.cloud.has_own_node_ids && node.is_ready() && node.metadata.finalizers.is_empty()
        };
        let is_told_apart = vm.origin == driver::Origin::Elsewhere
            || (vm.life == Life::Running && world.api.nodes().any(|node| may_be_on_it(node)))
            || node.is_some_and(|node| {
                node.is_ready() || !world.cloud.has_own_node_ids || node.name() == vm.machine_name
            });
        ensure(is_told_apart, Promise::NoLeak, &vm.machine_name, || {
            format!("{} is left over", vm.provider_id)
        })?;
    }
    Ok(())
}

fn check_clusters(world: &World) -> Verdict {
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
