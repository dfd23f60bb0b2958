//! No crash, lag or lost reply buys a second VM.

use crate::scenes::*;

#[track_caller]
fn assert_ends_with_one_vm(world: &mut World) {
    world.until_phase("m", Phase::Running, mins(10));
    world.run(mins(1));
    assert_eq!(world.cloud.vms.len(), 1);
    assert_eq!(world.machine("m").provider_id(), Some(&*world.cloud.vm("m").provider_id));
    assert!(world.cloud.vm("m").initialized && world.cloud.vm("m").is_live());
    world.assert_silent_for(hours(1));
}

/// Runs a creation once for each of its requests, with `fault` befalling that request.
fn at_every_request(fault: fn(rootstock_simulation::RuleBuilder<'_>)) {
    for (flavour, lag) in
        [(Flavour::Aws, 0), (Flavour::Aws, 60), (Flavour::Azure, 0), (Flavour::Azure, 60)]
    {
        for spared in 0.. {
            let mut world = on(flavour);
            world.cloud.visibility_lag = secs(lag);
            fault(world.on_any().when(|request| request.verb != Verb::Probe).skip(spared).times(1));
            world.apply(machine("m"));
            world.run(mins(2));
            world.clear_rules();
            assert_ends_with_one_vm(&mut world);
            if world.requests().iter().all(|request| request.fault.is_none()) {
                assert!(spared > 5);
                break;
            }
        }
    }
}

#[test]
fn a_crash_after_any_request_leaves_one_vm() {
    at_every_request(|request| request.crash());
}

#[test]
fn a_lost_reply_to_any_request_leaves_one_vm() {
    at_every_request(|request| request.lose_reply());
}

#[test]
fn any_request_that_lands_late_leaves_one_vm() {
    at_every_request(|request| request.land_late(secs(20)));
}

#[test]
fn a_launch_that_answers_an_error_but_took_effect_is_adopted() {
    let mut world = World::new();
    (world.cloud.visibility_lag, world.cloud.boot_time) = (mins(2), mins(4));
    world.on(Verb::CreateVm).times(1).lose_reply();
    world.apply(machine("m"));
    assert_ends_with_one_vm(&mut world);
}

#[test]
fn an_unknown_outcome_is_not_shown_as_a_failure() {
    let mut world = World::new();
    world.on(Verb::CreateVm).times(1).lose_reply();
    world.apply(machine("m"));
    world.run_while(mins(1), |world| world.phase("m") != Phase::Failed);
    assert_ends_with_one_vm(&mut world);
}

#[test]
fn user_data_that_changes_between_two_tries_makes_no_second_vm() {
    let mut world = World::new();
    world.cloud.visibility_lag = mins(1);
    world.on(Verb::CreateVm).times(1).crash();
    world.apply(machine("m"));
    world.run_until(secs(5), |world| !world.cloud.vms.is_empty());
    world.patch(Kind::Secret, "cloud", data("userData", "token=<<BOOTSTRAP_TOKEN>> new"));
    assert_ends_with_one_vm(&mut world);
}

#[test]
fn a_provider_id_that_cannot_be_saved_is_kept_and_saved_later() {
    let mut world = World::new();
    world.cloud.visibility_lag = mins(3);
    world.apply(machine("m"));
    world.run_until(secs(5), |world| !world.cloud.vms.is_empty());
    world.on(Verb::Patch).kind(Kind::Machine).times(5).refuse(500, "etcd is full");
    assert_ends_with_one_vm(&mut world);
}

#[test]
fn a_lagging_cache_makes_no_second_launch_request() {
    let mut world = World::new();
    world.lag_watch(Kind::Machine, secs(30));
    world.apply(machine("m"));
    assert_ends_with_one_vm(&mut world);
    assert_eq!(world.calls(Verb::CreateVm).len(), 1);
}

#[test]
fn the_key_is_the_same_for_every_try_and_differs_for_a_successor_of_the_name() {
    let mut world = World::new();
    world.on(Verb::CreateVm).times(1).fail(Code::Unavailable, "later");
    world.after(secs(1), World::restart);
    world.apply(machine("m"));
    world.until_phase("m", Phase::Running, mins(1));
    let key = world.cloud.vm("m").key.clone();
    assert!(key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit()));
    assert!(
        world
            .calls(Verb::CreateVm)
            .iter()
            .all(|call| call.machine().unwrap().idempotency_key == key)
    );

    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", mins(1));
    world.bring_up(machine("m"));
    assert_ne!(world.cloud.vm("m").key, key);
}

#[test]
fn a_machine_with_a_provider_id_is_never_launched() {
    let mut world = World::new();
    world.apply(machine("m").with(spec(json!({"providerID": "aws:///eu-west-1/i-long-gone"}))));
    world.until_phase("m", Phase::Failed, mins(21));
    assert!(world.cloud.vms.is_empty());
}

#[test]
fn a_vm_that_already_bears_the_name_is_adopted() {
    let mut world = World::new();
    world.cloud.add_vm(Flavour::Aws, "m").initialized = false;
    world.apply(machine("m"));
    assert_ends_with_one_vm(&mut world);
}

#[test]
fn a_driver_swap_in_mid_creation_leaves_one_vm() {
    let mut world = on(Flavour::Azure);
    world.apply(machine("m"));
    for _ in 0..10 {
        world.run(secs(1));
        world.swap_driver("azure");
        world.patch(
            Kind::Machine,
            "m",
            json!({"status": {"lastKnownState": "from another version"}}),
        );
    }
    assert_ends_with_one_vm(&mut world);
}

#[test]
fn without_idempotency_an_unknown_outcome_is_only_looked_up() {
    for crashes in [false, true] {
        let mut world = World::new();
        (world.cloud.honours_keys, world.cloud.visibility_lag) = (false, mins(3));
        let launch = world.on(Verb::CreateVm).times(1);
        if crashes {
            launch.crash()
        } else {
            launch.lose_reply()
        }
        world.apply(machine("m"));
        assert_ends_with_one_vm(&mut world);
    }
}

#[test]
fn without_idempotency_only_a_lookup_after_the_absence_window_allows_another_launch() {
    let mut world = World::new();
    world.cloud.honours_keys = false;
    world.on(Verb::CreateVm).times(1).fail_with(driver::Error::new(Code::Unknown, "trapped"));
    world.apply(machine("m"));
    world.run(mins(4));
    world.on(Verb::VmStatus).fail(Code::NotFound, "no such endpoint");
    world.run(mins(4));
    assert_eq!(world.calls(Verb::CreateVm).len(), 1);
    world.clear_rules();
    assert_ends_with_one_vm(&mut world);
}
