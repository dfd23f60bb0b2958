//! While the host cannot trust what it sees, no Machine fails.

use crate::scenes::*;

fn is_frozen(world: &World) -> bool {
    world.engine().is_frozen()
}

fn fail_probes(world: &mut World, cluster: Cluster) {
    world
        .on(Verb::Probe)
        .when(move |request| request.action == Action::Probe(cluster))
        .refuse(503, "no etcd");
}

#[test]
fn both_servers_are_probed_once_a_minute() {
    let mut world = one_running();
    world.run(mins(10));
    assert!((18..=22).contains(&world.calls(Verb::Probe).len()));
}

#[test]
fn either_server_down_for_the_timeout_freezes_and_one_success_thaws() {
    for cluster in [Cluster::Control, Cluster::Target] {
        let mut world = one_running();
        fail_probes(&mut world, cluster);
        world.run_until(mins(1), |world| {
            world.calls(Verb::Probe).iter().any(|probe| !probe.succeeded())
        });
        assert!(world.run_until(secs(40), is_frozen) >= secs(29));
        world.clear_rules();
        world.run_until(secs(7), |world| !is_frozen(world));
    }
}

#[test]
fn separate_blips_do_not_add_up() {
    let mut world = one_running();
    for _ in 0..3 {
        world.on(Verb::Probe).times(2).refuse(503, "no etcd");
        world.run_while(mins(5), |world| !is_frozen(world));
    }
}

#[test]
fn a_thaw_restarts_the_health_clock_without_claiming_health() {
    let mut world = one_running();
    world.set_condition(NODE, "Ready", "False");
    world.run(mins(5));
    world.stop_api(Cluster::Target);
    world.stays("m", Phase::Unknown, hours(1));
    world.start_api(Cluster::Target);
    world.stays("m", Phase::Unknown, mins(10) - secs(1));
    world.until_phase("m", Phase::Failed, mins(1));
}

#[test]
fn an_outage_that_a_new_leader_saw_only_from_outside_restarts_the_clock_too() {
    let mut world = one_running();
    world.cloud.vm_mut("m").cut_off = true;
    world.run(mins(2));
    world.stop_api(Cluster::Target);
    world.restart();
    world.run(hours(1));
    world.start_api(Cluster::Target);
    world.after(secs(20), |world| world.cloud.vm_mut("m").cut_off = false);
    world.run_while(mins(5), |world| world.phase("m") != Phase::Failed);
}

#[test]
fn nothing_is_launched_or_timed_out_while_frozen() {
    let mut world = World::new();
    world.cloud.boot_time = mins(5);
    world.apply(machine("joining"));
    world.run(secs(10));
    world.stop_api(Cluster::Target);
    world.run_until(mins(2), is_frozen);
    world.apply(machine("new").with(spec(json!({"creationTimeout": "2h"}))));
    world.stays("joining", Phase::Pending, mins(30));
    assert_eq!(world.cloud.vms.len(), 1);
    world.cloud.boot_time = secs(30);
    world.start_api(Cluster::Target);
    world.run_until(mins(1), |world| world.count(Phase::Running) == 2);
}

#[test]
fn a_deletion_goes_on_while_frozen() {
    let mut world = one_running();
    fail_probes(&mut world, Cluster::Target);
    world.run_until(mins(2), is_frozen);
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(5));
}

#[test]
fn a_stale_node_watch_fails_no_machine_that_has_recovered_unseen() {
    let mut world = one_running();
    world.set_condition(NODE, "Ready", "False");
    world.run(mins(5));
    world.break_watch(Kind::Node);
    world.set_condition(NODE, "Ready", "True");
    world.run_while(mins(30), |world| world.phase("m") != Phase::Failed);
    world.relist(Kind::Node);
    world.until_phase("m", Phase::Running, secs(1));
}

#[test]
fn a_second_outage_raises_its_event_again() {
    let mut world = World::new();
    world.on(Verb::CreateVm).throttle();
    world.apply(machine("m"));
    for outages in 1..=2 {
        world.stop_api(Cluster::Target);
        world.run(mins(3));
        world.start_api(Cluster::Target);
        world.run(mins(3));
        assert_eq!(world.events().iter().filter(|event| event.reason == "Frozen").count(), outages);
    }
}
