//! Clouds that are full or that throttle.

use crate::scenes::*;

fn apply_many(world: &mut World, count: usize) {
    for number in 0..count {
        world.apply(machine(&format!("m{number}")).with(spec(json!({"creationTimeout": "1h"}))));
    }
}

#[test]
fn exhausted_capacity_is_probed_by_few_shown_on_all_and_used_soon_after_it_returns() {
    let mut world = World::new();
    world.cloud.launching = Launching::NoCapacity;
    apply_many(&mut world, 200);
    world.run(mins(1));
    world.forget();
    world.run(mins(19));
    let probes = world.calls(Verb::CreateVm).len();
    assert!((1..=40).contains(&probes), "{probes} probes");
    for machine in world.machines() {
        let name = machine.name();
        assert_eq!(
            (world.step(name), world.operation(name).error_code),
            ("Create/Failed".into(), "ResourceExhausted".into())
        );
        assert_mentions(&world.description(name), "the zone has no capacity");
    }

    world.cloud.launching = Launching::Works;
    world.run_until(mins(10), |world| !world.cloud.vms.is_empty());
    world.run(mins(1));
    assert_eq!((world.count(Phase::Running), world.cloud.vms.len()), (200, 200));
}

#[test]
fn one_exhausted_class_does_not_slow_another() {
    let mut world = World::new();
    world.apply(class("scarce"));
    world.cloud.launching_by_class.insert("scarce".to_owned(), Launching::NoCapacity);
    world.apply(machine("waiting").with(spec(json!({"class": {"name": "scarce"}}))));
    world.run(mins(1));
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(2));
}

#[test]
fn the_probe_passes_to_another_machine_when_its_holder_is_deleted() {
    let mut world = World::new();
    world.cloud.launching = Launching::NoCapacity;
    apply_many(&mut world, 3);
    world.run(mins(3));
    let holder = world.calls(Verb::CreateVm).last().unwrap().name().to_owned();
    world.delete(Kind::Machine, &holder);
    world.cloud.launching = Launching::Works;
    world.run_until(mins(11), |world| world.count(Phase::Running) == 2);
}

#[test]
fn a_vm_that_dies_for_lack_of_capacity_shows_as_resource_exhausted() {
    for flavour in FLAVOURS {
        let mut world = on(flavour);
        world.cloud.launching = Launching::DiesForLackOfCapacity;
        world.apply(machine("m"));
        world.until_phase("m", Phase::Failed, secs(30));
        assert_eq!(
            (world.step("m"), world.operation("m").error_code),
            ("Create/Failed".into(), "ResourceExhausted".into())
        );
        assert_mentions(&world.description("m"), "the zone had no capacity");
    }
}

#[test]
fn a_refused_vm_leaves_one_nic_and_none_after_deletion() {
    let mut world = on(Flavour::Azure);
    world.cloud.launching = Launching::NoCapacity;
    world.apply(machine("m"));
    world.run(mins(15));
    assert_eq!(world.cloud.nics.len(), 1);
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", mins(1));
    assert!(world.cloud.is_empty());
}

#[test]
fn throttling_is_a_wait_with_its_cause_and_no_failure() {
    for verb in [Verb::CreateVm, Verb::InitializeVm] {
        let mut world = World::new();
        world.on(verb).throttle();
        world.apply(machine("m"));
        world.run_while(mins(5), |world| {
            world.phase("m") == Phase::Unset && world.operation("m").state != OperationState::Failed
        });
        assert_eq!(world.step("m"), "Create/Processing");
        assert_mentions(&world.description("m"), "rate limit");
        assert!(world.events().iter().any(|event| event.message.contains("rate limit")));
        world.clear_rules();
        world.until_phase("m", Phase::Running, mins(2));
    }
}

#[test]
fn a_throttled_deletion_is_a_wait_too() {
    let mut world = one_running();
    world.on(Verb::DeleteVm).throttle();
    world.delete(Kind::Machine, "m");
    world.run_while(mins(5), |world| world.operation("m").state != OperationState::Failed);
    assert_mentions(&world.description("m"), "rate limit");
    world.clear_rules();
    world.until_gone(Kind::Machine, "m", mins(2));
}

#[test]
fn the_wait_that_the_cloud_asks_for_is_kept() {
    let mut world = World::new();
    let error = driver::Error::new(Code::Unavailable, "slow down");
    let error =
        driver::Error { throttled: true, nothing_done: true, retry_after: Some(secs(45)), ..error };
    world.on(Verb::CreateVm).times(1).fail_with(error);
    world.apply(machine("m"));
    assert!(world.until_phase("m", Phase::Pending, secs(70)) >= secs(45));
}

#[test]
fn no_machine_fails_while_a_slow_cloud_makes_and_deletes_many() {
    let mut world = World::new();
    world.cloud.pace = Some(Duration::from_millis(500));
    apply_many(&mut world, 60);
    world.run(mins(1));
    for number in 0..6 {
        world.delete(Kind::Machine, &format!("m{number}"));
    }
    world.run(mins(20));
    assert_eq!(
        (world.count(Phase::Running), world.machines().len(), world.cloud.live().count()),
        (54, 54, 54)
    );
    let mut versions = world.history().iter().filter_map(|change| change.after.machine());
    assert!(versions.all(|machine| machine.status.last_operation.state != OperationState::Failed));
}
