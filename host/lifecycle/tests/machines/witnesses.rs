//! A Machine fails early only if its kubelet is silent and the cloud agrees.

use crate::scenes::*;

fn silent(life: Life) -> World {
    let mut world = one_running();
    let vm = world.cloud.vm_mut("m");
    (vm.life, vm.cut_off) = (life, true);
    world.until_phase("m", Phase::Unknown, secs(41));
    world
}

/// The driver says that the VM is terminal, whatever the truth.
fn report_dead(world: &mut World) {
    let vm =
        driver::Vm { state: driver::VmState::Terminal, ..world.cloud.vm("m").report(world.now()) };
    world.on(Verb::VmStatus).answer(driver::Answer::Status(Some(vm)));
}

#[test]
fn a_terminal_vm_with_a_silent_kubelet_fails_at_once_and_says_why() {
    let mut world = silent(Life::Dead);
    world.until_phase("m", Phase::Failed, secs(2));
    assert_mentions(&world.description("m"), "the host failed");
}

#[test]
fn the_clouds_word_alone_is_not_enough() {
    for ready in ["True", "False"] {
        let mut world = one_running();
        report_dead(&mut world);
        world.set_condition(NODE, "Ready", ready);
        world.run_while(mins(9), |world| world.phase("m") != Phase::Failed);
    }
}

#[test]
fn a_running_or_stopped_vm_gets_the_whole_timeout_and_is_asked_about_every_15_seconds() {
    for life in [Life::Running, Life::Stopped] {
        let mut world = silent(life);
        assert_about(world.until_phase("m", Phase::Failed, mins(11)), mins(10));
        let asked = world.calls(Verb::VmStatus).len();
        assert!((38..=42).contains(&asked), "asked {asked} times");
    }
}

#[test]
fn absence_counts_after_a_minute() {
    let mut world = silent(Life::Gone);
    let took = world.until_phase("m", Phase::Failed, secs(80));
    assert!(took >= secs(59) && world.calls(Verb::VmStatus).len() >= 3, "{took:?}");
}

#[test]
fn absence_that_is_broken_by_a_sighting_or_an_error_starts_afresh() {
    for by_error in [false, true] {
        let mut world = silent(Life::Gone);
        let mut alive = world.cloud.vm("m").clone();
        alive.life = Life::Running;
        let (seen, mut count) = (driver::Answer::Status(Some(alive.report(world.now()))), 0);
        let every_third = world.on(Verb::VmStatus).when(move |_| {
            count += 1;
            count % 3 == 0
        });
        if by_error {
            every_third.fail(Code::Unavailable, "later")
        } else {
            every_third.answer(seen)
        }
        world.stays("m", Phase::Unknown, mins(9));
    }
}

#[test]
fn an_error_is_never_evidence() {
    for code in [Code::NotFound, Code::Unauthenticated, Code::Unimplemented] {
        let mut world = one_running();
        world.on(Verb::VmStatus).fail(code, "who knows");
        world.cloud.vm_mut("m").life = Life::Dead;
        assert_about(world.until_phase("m", Phase::Failed, mins(11)), mins(10) + secs(40));
    }
}

#[test]
fn a_kubelet_that_comes_back_while_the_cloud_is_asked_saves_its_machine() {
    let mut world = one_running();
    report_dead(&mut world);
    world.set_condition(NODE, "Ready", "Unknown");
    world.run_until(secs(1), |world| !world.calls(Verb::VmStatus).is_empty());
    world.set_condition(NODE, "Ready", "True");
    world.run_while(mins(1), |world| world.phase("m") != Phase::Failed);
}

#[test]
fn the_absence_of_a_vm_that_never_joined_counts_only_after_the_drivers_window() {
    let mut world = World::new();
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(5));
    world.cloud.vm_mut("m").life = Life::Gone;
    assert!(world.until_phase("m", Phase::Failed, mins(7)) >= mins(5));

    let mut world = on(Flavour::Azure);
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(15));
    world.cloud.vm_mut("m").life = Life::Gone;
    assert!(world.until_phase("m", Phase::Failed, mins(21)) >= mins(19));
}

#[test]
fn a_vm_that_dies_before_it_joins_fails_within_seconds() {
    for wait in [Duration::from_millis(60), secs(10)] {
        let mut world = World::new();
        world.apply(machine("m"));
        world.run_until(secs(5), |world| !world.cloud.vms.is_empty());
        world.run(wait);
        world.cloud.vm_mut("m").life = Life::Dead;
        world.until_phase("m", Phase::Failed, secs(20));
        assert_eq!(world.step("m"), "Create/Failed");
    }
}

fn pool_of_three(life: Life) -> World {
    let mut world = World::new();
    for name in ["a", "b", "c"] {
        world.bring_up(in_pool(name));
    }
    for name in ["a", "b", "c"] {
        world.cloud.vm_mut(name).life = life;
    }
    world.run(mins(3));
    world
}

#[test]
fn terminal_vms_fail_side_by_side() {
    assert_eq!(pool_of_three(Life::Dead).count(Phase::Failed), 3);
}

#[test]
fn absent_vms_fail_one_at_a_time() {
    assert_eq!(pool_of_three(Life::Gone).count(Phase::Failed), 1);
}

#[test]
fn a_terminal_vm_forces_the_drain_also_after_a_restart() {
    let mut world = one_running();
    world.apply(pod("guarded", NODE));
    world.apply(budget("strict", "guarded", 0));
    world.cloud.vm_mut("m").life = Life::Dead;
    world.until_phase("m", Phase::Failed, mins(1));
    world.restart();
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(5));
    assert!(!world.exists(Kind::Pod, "guarded"));
}

#[test]
fn a_vm_that_dies_in_mid_drain_ends_the_wait() {
    let mut world = one_running();
    world.apply(
        pod("slow", NODE)
            .with(spec(json!({"terminationGracePeriodSeconds": 3600})))
            .with(annotation("stops-in", "3600")),
    );
    world.delete(Kind::Machine, "m");
    world.run(mins(1));
    world.cloud.vm_mut("m").life = Life::Dead;
    world.until_gone(Kind::Machine, "m", mins(1));
}
