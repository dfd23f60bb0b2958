//! Machines that die before they join.

use crate::pool::*;

#[test]
fn the_first_is_replaced_at_once_later_ones_back_off_and_the_pool_recovers_by_itself() {
    let mut world = plain_pool(0);
    world.cloud.launching = Launching::Dies;
    world.scale(1);
    world.run_until(mins(1), |world| world.cloud.vms.len() == 2);
    world.run(mins(30));

    let creates = world.requests_for(Verb::Create, Kind::Machine);
    let gaps: Vec<_> =
        creates.windows(2).map(|pair| pair[1].at.duration_since(pair[0].at).as_secs()).collect();
    assert!(gaps.len() <= 12, "{gaps:?}");
    assert!(gaps.iter().rev().take(3).all(|gap| (299..=301).contains(gap)), "{gaps:?}");
    world.run_until(mins(5), |world| world.count(Phase::Failed) == 1);
    world.run(secs(5));
    let waiting = world.set_of("small").status.last_operation.description.clone();
    assert!(waiting.contains("back off until 2030-01-01T00:3"), "{waiting}");
    assert!(world.reasons().contains(&"ReplacementBackOff"));

    world.cloud.launching = Launching::Works;
    world.run_until(mins(7), |world| world.count(Phase::Running) == 1);
    world.run(secs(5));
    assert_eq!(world.set_of("small").status.last_operation.description, "");
}

fn backed_off() -> World {
    let mut world = plain_pool(0);
    world.cloud.launching = Launching::Dies;
    world.scale(1);
    world.run(mins(20));
    let launches = world.cloud.vms.len();
    world.run_until(mins(10), |world| {
        world.cloud.vms.len() > launches && world.count(Phase::Failed) == 1
    });
    world
}

#[test]
fn a_node_that_joins_ends_the_back_off() {
    let mut world = backed_off();
    world.cloud.launching = Launching::Works;
    world.scale(2);
    world.run_until(mins(2), |world| world.count(Phase::Running) == 2);
}

#[test]
fn a_shrink_does_not_wait_for_the_back_off() {
    let mut world = backed_off();
    world.scale(0);
    world.run(secs(1));
    assert!(world.machines().iter().all(|machine| machine.metadata.is_deleting()));
}

#[test]
fn a_launch_that_ends_for_lack_of_capacity_leaves_a_successor_for_the_autoscaler_to_see() {
    let mut world = plain_pool(0);
    world.cloud.launching = Launching::DiesForLackOfCapacity;
    world.scale(1);
    for launches in 1..5 {
        world.run_until(mins(3), |world| world.cloud.vms.len() == launches);
        world.run(secs(2));
        world.run_while(secs(50), |world| {
            let machine = &world.machines()[0];
            *machine.phase() == Phase::CrashLoopBackOff
                && machine.status.last_operation.error_code == "ResourceExhausted"
        });
    }
}

#[test]
fn a_host_that_keeps_restarting_still_backs_off() {
    let mut world = plain_pool(0);
    world.cloud.launching = Launching::Dies;
    world.scale(1);
    for _ in 0..180 {
        world.run(secs(10));
        world.restart();
    }
    assert!((8..=12).contains(&world.cloud.vms.len()), "{} launches", world.cloud.vms.len());
}
