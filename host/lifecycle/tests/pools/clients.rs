//! What Gardener and the cluster-autoscaler write, and what they wait for.

use rootstock_api::MachineDeployment;
use rootstock_lifecycle::vm_key;

use crate::in_place::in_place;
use crate::pool::*;
use crate::targeted::remove_nodes;

fn as_gardener_writes() -> Value {
    label("worker.gardener.cloud/pool", "worker")
        .with(annotation("autoscaler.gardener.cloud/scale-down-unneeded-time", "30m"))
        .with(spec(json!({"revisionHistoryLimit": 0, "minReadySeconds": 500})))
        .with(template_spec(json!({"nodeTemplate": {"metadata": {"labels": {"pool": "worker"}}}})))
        .with(rolling(1, 1))
}

fn is_healthy(deployment: &MachineDeployment) -> bool {
    let status = |kind: &str| {
        deployment.status.conditions.iter().find(|it| it.kind == kind).map(|it| &*it.status)
    };
    deployment.status.observed_generation == deployment.metadata.generation
        && status("Available") == Some("True")
        && matches!(status("Progressing"), None | Some("True"))
        && ["ReplicaFailure", "Frozen"]
            .iter()
            .all(|kind| matches!(status(kind), None | Some("False")))
}

/// Looks at every state, where Gardener looks every five seconds.
fn wait_as_gardener(world: &mut World) {
    world.run_until(mins(5), |world| {
        let deployment = world.deployment("pool");
        let status = &deployment.status;
        assert_eq!(status.failed_machines, []);
        is_healthy(&deployment)
            && status.updated_replicas == status.replicas
            && status.unavailable_replicas <= status.preserved_failed_replicas
    });
}

fn may_shrink(world: &World) -> bool {
    matches!(world.progress().as_str(), "" | "NewMachineSetAvailable" | "DeploymentPaused")
}

#[test]
fn gardener_is_done_only_when_the_machines_are() {
    let mut world = World::new();
    world.apply(class("large"));
    world.apply(deployment("pool", 2).with(as_gardener_writes()));
    wait_as_gardener(&mut world);
    assert_eq!(world.count(Phase::Running), 2);

    world.scale(3);
    wait_as_gardener(&mut world);
    assert_eq!(world.count(Phase::Running), 3);

    world.roll("large");
    wait_as_gardener(&mut world);
    assert_eq!((world.count(Phase::Running), world.machines_of("large").len()), (3, 3));
    world.run(secs(5));
    assert_eq!(world.sets().len(), 1);
}

#[test]
fn gardener_can_hibernate_wake_and_delete_a_pool() {
    let mut world = pool(6, as_gardener_writes());
    for name in world.machine_names() {
        world.patch(Kind::Machine, &name, label(keys::FORCE_DELETION, "True"));
    }
    world.scale(0);
    world.run_until(mins(5), |world| world.deployment("pool").status.replicas == 0);
    world.stop_host();
    assert!(world.cloud.is_empty() && world.condition("Frozen").is_none());

    world.scale(2);
    world.start_host();
    wait_as_gardener(&mut world);
    assert_eq!(world.count(Phase::Running), 2);

    let all = [Kind::Deployment, Kind::Class, Kind::Secret];
    for kind in all {
        world.names(kind).iter().for_each(|name| world.delete(kind, name));
    }
    world.run_until(mins(5), |world| all.iter().all(|kind| world.names(*kind).is_empty()));
    assert!(world.cloud.is_empty());
}

#[test]
fn gardener_finds_a_manual_in_place_update_ready_for_the_user() {
    let mut world = pool(2, as_gardener_writes().with(in_place("Manual", 0, 1)));
    world.roll("large");
    world.run(mins(1));
    let deployment = world.deployment("pool");
    assert!(is_healthy(&deployment));
    assert_eq!((world.sets().len(), deployment.status.unavailable_replicas), (2, 0));
    assert_eq!(deployment.status.updated_replicas + world.set_of("small").status.replicas, 2);
    for machine in world.machines() {
        let condition = machine.status.conditions.iter().find(|it| it.kind == "InPlaceUpdate");
        assert_eq!(condition.map(|it| &*it.reason), Some("CandidateForUpdate"));
    }
}

#[test]
fn the_autoscaler_can_trace_a_node_to_its_pool_and_remove_it() {
    let mut world = pool(3, as_gardener_writes());
    let node = world.nodes().remove(1);
    let machines = world.machines();
    let machine = machines
        .iter()
        .find(|it| vm_key(&it.spec.provider_id) == vm_key(&node.spec.provider_id))
        .unwrap();
    assert_eq!(
        (machine.node_name(), machine.metadata.label("name")),
        (Some(node.name()), Some("pool"))
    );
    let set = world.set(&machine.metadata.owner_references[0].name);
    assert_eq!(set.metadata.owner_references[0].name, "pool");

    remove_nodes(&mut world, &[machine.name()], 2);
    world.patch(Kind::Node, node.name(), spec(json!({"unschedulable": true})));
    world.run_while(mins(5), may_shrink);
    assert_eq!((world.exists(Kind::Node, node.name()), world.nodes().len()), (false, 2));
}

#[test]
fn the_autoscaler_is_held_off_for_the_whole_of_a_rollout() {
    let mut world = pool(3, as_gardener_writes());
    world.roll("large");
    world.run_until(secs(1), |world| !may_shrink(world));
    world.run_until(mins(10), may_shrink);
    assert_eq!((world.machines_of("large").len(), world.count(Phase::Running)), (3, 3));
}
