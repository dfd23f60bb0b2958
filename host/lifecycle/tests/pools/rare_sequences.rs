//! Orders of events that are rare, and costly if they go wrong.

use crate::in_place::{finish_updates, in_place};
use crate::pool::*;

fn available(world: &World) -> usize {
    world.machines().iter().filter(|machine| is_available(machine)).count()
}

#[test]
fn a_set_deletes_no_surplus_while_the_watch_on_machines_is_broken() {
    let mut world = lone_set(3);
    world.break_watch(Kind::Machine);
    let last_to_go = world.machine_names().pop().unwrap();
    world.delete(Kind::Machine, &last_to_go);
    world.patch(Kind::Set, "pool", spec(json!({"replicas": 2})));
    world.run_while(mins(3), |world| available(world) == 2);
    assert!(world.reasons().contains(&"WatchStale"));

    world.patch(Kind::Set, "pool", spec(json!({"replicas": 1})));
    world.run(mins(1));
    world.resume_watch(Kind::Machine);
    world.run_until(secs(5), |world| available(world) == 1);
}

#[test]
fn a_rollout_gives_up_no_machine_while_the_watch_on_machines_is_broken() {
    for strategy in [rolling(0, 1), in_place("Auto", 0, 1)] {
        let mut world = pool(3, strategy);
        world.break_watch(Kind::Machine);
        let victim = world.machine_names().remove(1);
        world.delete(Kind::Machine, &victim);
        world.roll("large");
        world.run_while(mins(3), |world| available(world) == 2);

        world.resume_watch(Kind::Machine);
        for _ in 0..12 {
            world.run(mins(1));
            finish_updates(&mut world, "successful");
        }
        world.converge("large");
    }
}

#[test]
fn a_held_shrink_goes_on_when_the_watch_is_back_with_no_news() {
    let mut world = plain_pool(3);
    world.break_watch(Kind::Machine);
    world.scale(1);
    world.run(mins(1));
    let deployment = world.deployment("pool");
    assert!(deployment.status.observed_generation < deployment.metadata.generation);
    world.resume_watch(Kind::Machine);
    world.run_until(secs(5), |world| available(world) == 1);
}

#[test]
fn an_in_place_update_leaves_room_for_an_old_machine_whose_creation_is_under_way() {
    let mut world = pool(2, in_place("Auto", 0, 1));
    let start = world.history().len();
    world.on(Verb::Create).kind(Kind::Machine).times(1).delay(secs(8));
    let victim = world.machine_names().remove(0);
    world.delete(Kind::Machine, &victim);
    world.run(secs(1));
    world.roll("large");
    world.run(mins(1));
    assert_eq!(world.extremes_since(start).most_present, 2);
}

#[test]
fn a_rollback_in_the_midst_of_a_move_does_not_replace_the_moved_machine() {
    let mut world = pool(2, in_place("Auto", 0, 1));
    let start = world.history().len();
    world.roll("large");
    world.run(mins(1));
    world.on(Verb::Patch).kind(Kind::Machine).when(is_fleet_write).times(1).slow_reply(secs(5));
    finish_updates(&mut world, "successful");
    world.run(secs(1));
    assert_eq!(world.machines_of("large").len(), 1);
    world.roll("small");
    world.run(mins(1));
    assert_eq!(world.extremes_since(start).most_present, 2);
}

#[test]
fn a_paused_pool_does_not_grow_past_old_machines_that_are_yet_to_be_deleted() {
    let mut world = pool(1, recreate());
    world.roll("large");
    world.converge("large");
    world.on(Verb::Delete).kind(Kind::Machine).refuse(500, "try again");
    world.roll("small");
    world.run(secs(5));
    world.edit(spec(json!({"paused": true})));
    world.run_while(mins(1), |world| world.machines().len() == 1);

    world.clear_rules();
    world.run_until(mins(3), |world| world.machines_of("small").len() == 1);
}

#[test]
fn the_name_of_a_machine_that_came_and_went_is_not_asked_for_again() {
    let mut world = lone_set(0);
    world.on(Verb::Create).kind(Kind::Machine).times(1).lose_reply();
    world.patch(Kind::Set, "pool", spec(json!({"replicas": 1})));
    world.run_until(secs(1), |world| world.cloud.live().count() == 1);
    let first = world.machine_names().remove(0);
    world.erase(Kind::Machine, &first);
    world.run_until(secs(5), |world| world.machines().len() == 1);
    assert_ne!(world.machine_names(), [first]);
}

#[test]
fn a_resize_that_got_no_answer_cannot_land_after_the_plan_has_changed() {
    let mut world = plain_pool(2);
    let set = world.names(Kind::Set).remove(0);
    world.on(Verb::Patch).kind(Kind::Set).times(1).land_late(secs(8));
    world.scale(3);
    world.run(Duration::from_millis(100));
    world.scale(2);
    world.run_while(mins(1), |world| world.set(&set).spec.replicas == 2);
    assert!(world.requests().iter().any(|request| request.fault.is_some()));
}

#[test]
fn the_room_of_a_set_that_may_still_be_created_goes_to_no_other() {
    let mut world = World::new();
    world.apply(class("large"));
    world.on(Verb::Create).kind(Kind::Set).times(1).delay(secs(8));
    world.on(Verb::Create).kind(Kind::Set).times(1).land_late(secs(4));
    world.on(Verb::Patch).kind(Kind::Set).times(2).delay(secs(2));
    world.apply(deployment("pool", 3).with(rolling(1, 1)));
    world.run(Duration::from_millis(100));
    world.roll("large");
    world.run_while(secs(20), |world| world.machines().len() <= 4);
    world.converge("large");
}

#[test]
fn a_set_whose_creation_was_lost_holds_up_the_next_for_a_minute() {
    let mut world = plain_pool(2);
    world.on(Verb::Create).kind(Kind::Set).times(1).refuse(500, "try again");
    world.roll("large");
    world.run(Duration::from_millis(100));
    world.roll("huge");
    world.run_while(secs(59), |world| world.names(Kind::Set).len() == 1);
    world.run_until(secs(3), |world| world.names(Kind::Set).len() == 2);
    world.converge("huge");
}

/// Of three Machines, one is updated, and the next is selected and slow to drain. Gives its Node.
fn in_mid_drain() -> (World, String) {
    let mut world = pool(3, in_place("Auto", 0, 1));
    world.roll("large");
    world.run(mins(1));
    world.on(Verb::ListPods).refuse(500, "try again");
    finish_updates(&mut world, "successful");
    world.run(secs(30));
    let node = selected(&world).remove(0);
    (world, node)
}

fn selected(world: &World) -> Vec<String> {
    let nodes =
        world.all(Kind::Node).filter(|it| it.meta().label(keys::SELECTED_FOR_UPDATE).is_some());
    nodes.map(|node| node.key.clone()).collect()
}

#[test]
fn a_rollback_selects_no_node_while_one_that_was_selected_before_still_drains() {
    let (mut world, node) = in_mid_drain();
    world.roll("small");
    world.run_while(mins(2), |world| selected(world) == [node.clone()]);
}

#[test]
fn a_selected_node_that_is_deleted_makes_no_room_for_another() {
    let (mut world, node) = in_mid_drain();
    world.on(Verb::Delete).kind(Kind::Machine).refuse(500, "try again");
    world.delete(Kind::Node, &node);
    world.run_while(secs(30), |world| selected(world) == [node.clone()]);
}

#[test]
fn a_deletion_without_an_answer_is_not_followed_by_that_of_another_machine() {
    let mut world = lone_set(2);
    world.on(Verb::Delete).kind(Kind::Machine).times(1).land_late(secs(10));
    world.patch(Kind::Set, "pool", spec(json!({"replicas": 1})));
    world.run(Duration::from_millis(100));
    let names = world.machine_names();
    world.patch(Kind::Machine, &names[1], annotation(keys::PRIORITY, "1"));
    world.run(mins(3));
    assert_eq!(world.machine_names(), names[1..]);
}
