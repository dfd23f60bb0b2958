//! What goes first when the API servers take less than the host has to send.

use crate::pool::*;

fn beside_a_scale_up(machines: u32, variation: Value) -> World {
    let mut world = plain_pool(3);
    world.limit_requests(20);
    world.apply(deployment("big", machines).with(variation));
    world
}

#[test]
fn a_repair_does_not_wait_for_another_pools_scale_up() {
    let mut world = beside_a_scale_up(150, json!({}));
    world.cluster.node_grace = secs(1);
    world.run(secs(10));
    let victim = world.cloud.vms[0].machine_name.clone();
    world.cloud.vm_mut(&victim).life = Life::Dead;
    let of_pool = |world: &World| {
        world.cloud.vms.iter().filter(|vm| vm.machine_name.starts_with("pool")).count()
    };
    world.run_until(secs(5), |world| of_pool(world) == 4);
    assert!(world.cloud.vms.len() < 120, "the scale-up is still under way");
}

#[test]
fn only_waits_that_are_not_the_hosts_own_raise_events() {
    let waits = |world: &World| world.events().iter().filter(|it| it.reason == "Waiting").count();
    let mut world = beside_a_scale_up(100, json!({}));
    world.limit_requests(2);
    world.run_until(mins(15), |world| world.count(Phase::Running) == 103);
    assert_eq!(waits(&world), 0);

    world.cloud.launching = Launching::NeverJoins;
    world.scale(4);
    world.run_until(mins(2), |world| waits(world) == 1);
}

#[test]
fn no_machine_times_out_while_it_waits_for_the_host() {
    let mut world = beside_a_scale_up(150, template_spec(json!({"creationTimeout": "20s"})));
    world.cloud.boot_time = secs(2);
    let took = world.run_until(mins(5), |world| world.count(Phase::Running) == 153);
    assert!(took > secs(40));
    assert_eq!(world.cloud.vms.len(), 153);
}

#[test]
fn the_startup_taint_goes_ahead_of_a_scale_up() {
    let mut world = beside_a_scale_up(100, json!({}));
    world.cloud.boot_time = secs(2);
    world.on(Verb::InitializeVm).fail(Code::Unavailable, "not yet");
    world.run(mins(1));
    for node in world.nodes().iter().filter(|node| node.has_taint(keys::STARTUP_TAINT)) {
        let mut versions = world.versions(Kind::Node, node.name());
        let joined = versions.next().unwrap().at;
        let tainted = versions.find(|it| it.after.node().unwrap().has_taint(keys::STARTUP_TAINT));
        assert!(tainted.unwrap().at < joined + secs(1), "{}", node.name());
    }
    assert_eq!(world.nodes().iter().filter(|it| it.has_taint(keys::STARTUP_TAINT)).count(), 100);
}
