//! The taint and annotations that Nodes carry during a rollout.

use rootstock_api::Node;

use crate::pool::*;

fn shield(node: &Node) -> [Option<&str>; 2] {
    [keys::SCALE_DOWN_DISABLED, keys::SCALE_DOWN_DISABLED_BY_US]
        .map(|key| node.metadata.annotation(key))
}

fn is_unmarked(node: &Node) -> bool {
    shield(node) == [None; 2] && !node.has_taint(ROLLOUT_TAINT)
}

#[test]
fn old_nodes_are_tainted_and_all_are_shielded_until_the_end() {
    let mut world = plain_pool(3);
    world.roll("large");
    world.run_until(mins(10), |world| world.machines_of("large").len() == 2);
    world.run(secs(5));
    for (class, tainted) in [("small", true), ("large", false)] {
        let mut running = world.machines_of(class);
        running.retain(|name| is_available(&world.machine(name)));
        assert!(!running.is_empty());
        for node in running.iter().map(|name| world.node_of(name)) {
            assert_eq!(
                (node.has_taint(ROLLOUT_TAINT), shield(&node)),
                (tainted, [Some("true"); 2])
            );
        }
    }
    assert_eq!(world.set_of("small").metadata.annotation(ROLLOUT_TAINT), Some("True"));
    let taint = &world.node_of(&world.machines_of("small")[0]).spec.taints[0];
    assert_eq!((&*taint.value, &*taint.effect), ("True", "PreferNoSchedule"));

    world.converge("large");
    assert!(world.nodes().iter().all(|node| is_unmarked(node)));
}

#[test]
fn an_old_node_costs_one_patch() {
    let mut world = plain_pool(5);
    world.roll("broken");
    world.run(mins(5));
    assert_eq!(world.fleet_writes().iter().filter(|it| it.kind() == Some(Kind::Node)).count(), 5);
}

#[test]
fn a_rollback_clears_the_marks_and_keeps_what_the_user_put() {
    let mut world = plain_pool(2);
    let own = world.nodes()[0].name().to_owned();
    let taints = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
    world.patch(
        Kind::Node,
        &own,
        annotation(keys::SCALE_DOWN_DISABLED, "true").with(spec(json!({"taints": taints}))),
    );
    world.roll("broken");
    world.run(mins(2));
    world.edit(spec(json!({"rollbackTo": {}})));
    world.converge("small");

    assert_eq!(shield(&world.node(&own)), [Some("true"), None]);
    assert_eq!(world.json(Kind::Node, &own)["spec"]["taints"], taints);
    assert!(is_unmarked(&world.nodes()[1]));
    assert_eq!(world.set_of("small").metadata.annotation(ROLLOUT_TAINT), None);
}

#[test]
fn a_lost_taint_and_a_node_that_joins_late_are_marked() {
    let mut world = plain_pool(2);
    world.roll("broken");
    world.run(mins(1));
    let old = world.machines_of("small");
    world.patch(Kind::Node, world.node_of(&old[0]).name(), spec(json!({"taints": null})));
    world.delete(Kind::Machine, &old[1]);
    world.run(mins(3));
    assert_eq!(world.nodes().iter().filter(|node| node.has_taint(ROLLOUT_TAINT)).count(), 2);
}

#[test]
fn the_shield_can_be_turned_off() {
    let mut world = plain_pool(2);
    world.settings.shield_nodes_during_rollout = false;
    world.restart();
    world.roll("broken");
    world.run(mins(2));
    assert!(
        world.nodes().iter().all(|node| node.has_taint(ROLLOUT_TAINT) && shield(node) == [None; 2])
    );
}

#[test]
fn a_preserved_node_keeps_its_shield() {
    let mut world = plain_pool(1);
    let machine = world.machine_names().remove(0);
    world.patch(Kind::Machine, &machine, annotation(keys::PRESERVE, "now"));
    world.run(mins(1));
    assert_eq!(shield(&world.node_of(&machine)), [Some("true"); 2]);
    world.assert_silent_for(mins(10));
}
