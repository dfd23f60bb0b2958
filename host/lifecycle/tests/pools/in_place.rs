//! In-place updates. The tests play the updater on each host.

use crate::pool::*;

const SCALE_UP_DISABLED: &str = "node.machine.sapcloud.io/scale-up-disabled";

pub fn in_place(orchestration: &str, surge: u32, unavailable: u32) -> Value {
    let block = json!({"orchestrationType": orchestration, "maxSurge": surge, "maxUnavailable": unavailable});
    spec(
        json!({"strategy": {"type": "InPlaceUpdate", "rollingUpdate": null, "inPlaceUpdate": block}}),
    )
}

fn nodes_with(world: &World, key: &str) -> Vec<String> {
    let nodes = world.nodes();
    nodes
        .iter()
        .filter(|node| node.metadata.label(key).is_some())
        .map(|node| node.name().to_owned())
        .collect()
}

/// Ends the update on every Node that is ready for one.
pub fn finish_updates(world: &mut World, result: &str) {
    for node in world.nodes() {
        let is_ready =
            node.condition("InPlaceUpdate").is_some_and(|it| it.reason == "ReadyForUpdate");
        if is_ready && node.metadata.label(keys::UPDATE_RESULT).is_none() {
            world.patch(Kind::Node, node.name(), label(keys::UPDATE_RESULT, result));
        }
    }
}

fn update_all(world: &mut World, class: &str) {
    for _ in 0..12 {
        world.run(mins(1));
        finish_updates(world, "successful");
    }
    world.converge(class);
}

#[test]
fn every_machine_is_updated_and_moves_within_the_bounds() {
    let mut world = pool(4, in_place("Auto", 0, 2));
    let (names, start) = (world.machine_names(), world.history().len());
    world.roll("large");
    world.run(mins(1));
    assert_eq!(nodes_with(&world, keys::CANDIDATE_FOR_UPDATE).len(), 4);
    assert_eq!(nodes_with(&world, keys::SELECTED_FOR_UPDATE).len(), 2);
    assert_eq!(world.set_of("small").metadata.label(SCALE_UP_DISABLED), Some("true"));

    update_all(&mut world, "large");
    assert_eq!(world.machine_names(), names);
    assert_eq!(
        world.extremes_since(start),
        Extremes { most: 4, most_present: 4, least_available: 2 }
    );
    for machine in world.machines() {
        assert_eq!(
            (&*machine.spec.class.name, machine.metadata.label(keys::UPDATE_RESULT)),
            ("small", None)
        );
        assert_eq!(machine.metadata.label(HASH), world.set_of("large").metadata.label(HASH));
        let node = world.node_of(machine.name());
        let taints: Vec<_> = node.spec.taints.iter().map(|taint| &*taint.key).collect();
        assert_eq!(
            (taints, node.spec.unschedulable),
            (vec![keys::CRITICAL_COMPONENTS_TAINT], false)
        );
        assert!(!node.metadata.labels.keys().any(|key| key.contains("update")), "{node:?}");
    }
    world.assert_silent_for(mins(30));
}

#[test]
fn a_surge_replaces_as_many_machines_and_the_rest_are_updated() {
    for replicas in [1, 3] {
        let mut world = pool(replicas, in_place("Auto", 1, 0));
        let (start, count) = (world.history().len(), replicas as usize);
        world.roll("large");
        update_all(&mut world, "large");
        let seen = world.extremes_since(start);
        assert_eq!(
            (seen.most, seen.least_available, world.cloud.vms.len()),
            (count + 1, count, count + 1)
        );
    }
}

#[test]
fn in_manual_mode_the_user_selects_without_limit() {
    let mut world = pool(3, in_place("Manual", 5, 1));
    world.roll("large");
    world.run(mins(5));
    let candidates = nodes_with(&world, keys::CANDIDATE_FOR_UPDATE);
    assert_eq!((candidates.len(), nodes_with(&world, keys::SELECTED_FOR_UPDATE).len()), (3, 0));
    assert_eq!(world.size_of("large"), 0);

    for node in &candidates[..2] {
        world.patch(Kind::Node, node, label(keys::SELECTED_FOR_UPDATE, "true"));
    }
    world.run(mins(1));
    finish_updates(&mut world, "successful");
    world.run(mins(1));
    assert_eq!((world.size_of("small"), world.size_of("large"), world.cloud.vms.len()), (1, 2, 3));
}

#[test]
fn a_failed_node_keeps_using_the_budget() {
    let mut world =
        pool(3, in_place("Auto", 0, 1).with(template_spec(json!({"disableHealthTimeout": true}))));
    world.roll("large");
    world.run(mins(1));
    finish_updates(&mut world, "failed");
    world.run(mins(30));
    let selected = nodes_with(&world, keys::SELECTED_FOR_UPDATE);
    assert_eq!((selected.len(), world.deployment("pool").status.failed_machines.len()), (1, 1));

    world.patch(Kind::Node, &selected[0], label(keys::UPDATE_RESULT, "successful"));
    update_all(&mut world, "large");
}

#[test]
fn a_move_is_finished_whichever_write_the_host_dies_at() {
    for write in 0..16 {
        let mut world = pool(2, in_place("Auto", 0, 1));
        let names = world.machine_names();
        world.roll("large");
        world.run(mins(1));
        world.on_any().when(is_fleet_write).skip(write).times(1).crash();
        update_all(&mut world, "large");
        assert_eq!((world.machine_names(), world.cloud.vms.len()), (names, 2), "write {write}");
    }
}

#[test]
fn the_critical_components_taint_is_added_only_once() {
    let mut world = pool(1, in_place("Auto", 0, 1));
    let node = world.nodes()[0].name().to_owned();
    world.roll("large");
    world.run(mins(1));
    finish_updates(&mut world, "successful");
    world.run_until(mins(1), |world| world.node(&node).has_taint(keys::CRITICAL_COMPONENTS_TAINT));
    world.restart();
    world.patch(Kind::Node, &node, spec(json!({"taints": null})));
    world.converge("large");
    assert!(world.node(&node).spec.taints.is_empty());
}

#[test]
fn scaling_and_repairs_in_mid_update_use_the_new_template() {
    let mut world = pool(3, in_place("Manual", 0, 1));
    world.roll("large");
    world.run(mins(1));
    let lost = world.machine_names().remove(0);
    world.delete(Kind::Machine, &lost);
    world.run(mins(2));
    world.scale(5);
    world.run(mins(2));
    assert_eq!((world.machines_of("small").len(), world.machines_of("large").len()), (2, 3));

    world.scale(4);
    world.run(mins(2));
    assert_eq!((world.machines_of("small").len(), world.machines_of("large").len()), (1, 3));
}

#[test]
fn a_new_machine_without_a_node_holds_up_neither_status_nor_selection() {
    let mut world = pool(3, in_place("Auto", 1, 1));
    world.cloud.launching = Launching::NoCapacity;
    world.roll("large");
    world.run(mins(1));
    assert_eq!(world.deployment("pool").status.failed_machines.len(), 1);
    assert_eq!(nodes_with(&world, keys::SELECTED_FOR_UPDATE).len(), 1);
}

#[test]
fn a_set_that_is_current_again_can_grow_and_its_nodes_are_no_candidates() {
    let mut world = pool(2, in_place("Auto", 0, 1));
    world.roll("large");
    world.run(mins(1));
    world.edit(template_class("small").with(spec(json!({"replicas": 3}))));
    update_all(&mut world, "small");
    assert!(nodes_with(&world, keys::CANDIDATE_FOR_UPDATE).is_empty());
    assert!(world.nodes().iter().all(|node| !node.spec.unschedulable));
}

#[test]
fn a_second_update_updates_every_node_again() {
    let mut world = pool(2, in_place("Auto", 0, 1));
    for class in ["large", "huge"] {
        world.roll(class);
        world.run(mins(5));
        assert!(world.machines_of(class).is_empty());
        update_all(&mut world, class);
    }
    assert_eq!(world.cloud.vms.len(), 2);
}
