//! The pool that the host itself runs on.

use crate::in_place::{finish_updates, in_place};
use crate::pool::*;

const OWN_POD: &str = "rootstock-0";

/// With the name of the first Machine, on whose Node the host runs.
fn hosted_by(mut world: World) -> (World, String) {
    let machine = world.machine_names()[0].clone();
    let node = world.node_of(&machine).name().to_owned();
    world.apply(pod(OWN_POD, &node));
    (world.settings.own_node, world.settings.own_pod) = (Some(node), Some(OWN_POD.to_owned()));
    world.restart();
    (world, machine)
}

fn is_untouched(world: &World, machine: &str) -> bool {
    world.cloud.vm(machine).is_live()
        && !world.node_of(machine).spec.unschedulable
        && world.calls(Verb::Evict).is_empty()
}

#[test]
fn a_pool_of_one_gets_its_successor_before_the_host_leaves() {
    type Trouble = fn(&mut World, &str);
    let troubles: [(Value, Trouble); 6] = [
        (rolling(1, 0), |world, _| world.roll("large")),
        (rolling(0, 1), |world, _| world.roll("large")),
        (recreate(), |world, _| world.roll("large")),
        (rolling(0, 1), |world, machine| world.request_replacement(machine)),
        (rolling(0, 1), |world, machine| world.delete(Kind::Machine, machine)),
        (rolling(0, 1), |world, machine| {
            let node = world.node_of(machine).name().to_owned();
            world.set_condition(&node, "KernelDeadlock", "True");
        }),
    ];
    for (strategy, trouble) in troubles {
        let (mut world, machine) = hosted_by(pool(1, strategy));
        world.apply(node("elsewhere", "aws:///eu-west-1/i-other"));
        trouble(&mut world, &machine);
        world.run_until(mins(15), |world| !is_untouched(world, &machine));
        assert!(world.machines().iter().any(|it| it.name() != machine && is_available(it)));
        world.until_gone(&machine, mins(5));
        world.run(mins(5));
        assert_eq!((world.cloud.vms.len(), world.count(Phase::Running)), (2, 1));
    }
}

#[test]
fn no_timeout_ends_the_wait_for_a_successor() {
    let (mut world, machine) = hosted_by(pool(1, recreate()));
    world.roll("broken");
    world.run_while(hours(3), |world| is_untouched(world, &machine));
    assert!(world.machine(&machine).status.last_operation.description.contains("rootstock needs"));
}

#[test]
fn a_pool_with_room_for_the_host_keeps_to_its_surge() {
    let (mut world, _) = hosted_by(pool(3, rolling(0, 1)));
    let start = world.history().len();
    world.roll("large");
    world.converge("large");
    assert_eq!(world.extremes_since(start).most, 3);
}

#[test]
fn the_last_node_stays_until_another_can_take_the_host() {
    let (mut world, machine) = hosted_by(plain_pool(2));
    let taint = json!({"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"});
    world.apply(node("other", "aws:///eu-west-1/i-other").with(spec(json!({"taints": [taint]}))));
    world.scale(0);
    world.run_while(hours(1), |world| is_untouched(world, &machine));
    assert_eq!(world.machine_names(), std::slice::from_ref(&machine));
    assert!(world.machine(&machine).status.last_operation.description.contains("no other Node"));

    world.patch(Kind::Node, "other", spec(json!({"taints": null})));
    world.until_gone(&machine, mins(2));
}

#[test]
fn the_node_that_the_host_is_moving_to_stays_open() {
    let (mut world, machine) = hosted_by(plain_pool(2));
    let sibling = world.machine_names()[1].clone();
    world.apply(budget("slow", OWN_POD, 0));
    world.cloud.launching = Launching::NeverJoins;
    world.delete(Kind::Machine, &machine);
    world.run_until(secs(5), |world| world.node_of(&machine).spec.unschedulable);
    world.delete(Kind::Machine, &sibling);
    world.run_while(mins(10), |world| !world.node_of(&sibling).spec.unschedulable);
    world.cloud.launching = Launching::Works;
    world.until_gone(&sibling, mins(30));
}

#[test]
fn a_forced_deletion_takes_even_the_last_node() {
    let (mut world, machine) = hosted_by(plain_pool(1));
    world.scale(0);
    world.patch(Kind::Machine, &machine, label(keys::FORCE_DELETION, "true"));
    world.until_gone(&machine, mins(2));
}

#[test]
fn an_update_in_place_of_the_only_node_spares_the_host() {
    let (mut world, machine) = hosted_by(pool(1, in_place("Auto", 0, 1)));
    let node = world.node_of(&machine).name().to_owned();
    world.apply(pod("web", &node));
    world.roll("large");
    world.run(mins(2));
    finish_updates(&mut world, "successful");
    world.converge("large");
    assert_eq!(Vec::from_iter(world.calls(Verb::Evict).iter().map(|it| it.name())), ["web"]);
}
