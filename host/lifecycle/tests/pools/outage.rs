//! Many of a pool's Nodes are silent while their VMs run.

use crate::pool::*;

fn silence(world: &mut World, count: usize, is_silent: bool) {
    for index in 0..count {
        let name = world.cloud.vms[index].machine_name.clone();
        world.cloud.vm_mut(&name).cut_off = is_silent;
    }
}

#[test]
fn a_partition_costs_no_vm_and_ends_with_the_pool_as_it_was() {
    let mut world = plain_pool(5);
    let before = world.machine_names();
    world.cloud.launching = Launching::NeverJoins;
    silence(&mut world, 5, true);
    world.run(hours(3));
    assert_eq!(world.lost(5), 0);
    assert!(
        world.condition(keys::WIDE_OUTAGE).unwrap().message.starts_with("5 of 5 Nodes are silent")
    );

    silence(&mut world, 5, false);
    world.converge("small");
    assert_eq!((world.machine_names(), world.condition(keys::WIDE_OUTAGE)), (before, None));
}

#[test]
fn it_takes_two_nodes_and_over_a_third() {
    for (size, silent, lost) in [(1, 1, 1), (6, 2, 1), (5, 2, 0)] {
        let mut world = plain_pool(size);
        world.cloud.launching = Launching::NeverJoins;
        silence(&mut world, silent, true);
        world.run(mins(25));
        assert_eq!(world.lost(size as usize), lost, "{silent} of {size}");
    }
}

#[test]
fn each_success_doubles_the_pace_up_to_a_fifth_of_the_pool() {
    let mut world = plain_pool(20);
    silence(&mut world, 20, true);
    let mut widths = vec![0];
    world.run_until(hours(1), |world| {
        let successors = &world.cloud.vms[20..];
        let joined = successors.iter().filter(|vm| vm.registered).count();
        assert!(joined > 0 || world.lost(20) == 0);
        if Some(&(successors.len() - joined)) > widths.last() {
            widths.push(successors.len() - joined);
        }
        world.lost(20) == 20
    });
    assert_eq!(widths.last(), Some(&4));
    let launches: Vec<_> = world.cloud.vms[20..].iter().map(|vm| vm.launched).collect();
    let waves = launches.chunk_by(|one, next| *next < *one + secs(20)).map(<[_]>::len);
    assert_eq!(Vec::from_iter(waves.take(4)), [1, 2, 4, 4]);
}

#[test]
fn without_capacity_one_vm_is_given_up_to_make_room() {
    let mut world = plain_pool(5);
    world.cloud.launching = Launching::NoCapacity;
    silence(&mut world, 5, true);
    world.run(hours(4));
    assert_eq!(world.lost(5), 1);
}

#[test]
fn vms_that_have_ended_are_replaced_without_a_wait() {
    let mut world = plain_pool(5);
    for name in world.machine_names() {
        world.cloud.vm_mut(&name).life = Life::Dead;
    }
    world.run_until(mins(3), |world| world.cloud.live().count() == 5);
}

#[test]
fn beside_another_fleet_half_repair_goes_on_one_vm_at_a_time() {
    let mut world = plain_pool(5);
    world.settings.fleet_half = false;
    world.restart();
    silence(&mut world, 5, true);
    world.run(mins(19));
    assert_eq!(world.count(Phase::Failed), 0);
    world.run(hours(1));
    assert_eq!(world.count(Phase::Failed), 1);
}
