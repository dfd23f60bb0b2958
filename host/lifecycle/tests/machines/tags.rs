//! A live VM's tags follow its class.

use crate::scenes::*;

fn tagged() -> World {
    let mut world = World::new();
    retag(&mut world, json!({"team": "a", "cost": "1"}));
    world.bring_up(machine("m"));
    world.cloud.vm_mut("m").tags.insert("backup".into(), "theirs".into());
    world
}

fn retag(world: &mut World, tags: Value) {
    world.patch(Kind::Class, "small", json!({"providerSpec": {"tags": tags}}));
}

#[test]
fn only_keys_that_the_class_had_are_removed_and_no_vm_is_replaced() {
    let mut world = tagged();
    retag(&mut world, json!({"team": "b", "cost": null, "new": "1"}));
    world.run(secs(5));
    assert_eq!(
        json!(world.cloud.vm("m").tags),
        json!({"backup": "theirs", "new": "1", "team": "b"})
    );
    world.restart();
    world.assert_silent_for(hours(1));
    assert_eq!((world.calls(Verb::SetTags).len(), world.cloud.vms.len()), (1, 1));
}

#[test]
fn a_key_that_was_set_just_before_a_crash_is_still_removed() {
    let mut world = tagged();
    world.on(Verb::SetTags).times(1).slow_reply(mins(1));
    retag(&mut world, json!({"brief": "1"}));
    world.run(secs(5));
    world.stop_host();
    retag(&mut world, json!({"brief": null}));
    world.start_host();
    world.run(secs(5));
    assert_eq!(
        json!(world.cloud.vm("m").tags),
        json!({"backup": "theirs", "cost": "1", "team": "a"})
    );
}

#[test]
fn a_refusal_gets_one_warning_and_is_no_failure_of_the_machine() {
    let mut world = tagged();
    world.on(Verb::SetTags).fail(Code::PermissionDenied, "not you");
    retag(&mut world, json!({"team": "b"}));
    world.run(hours(1));
    assert_eq!((world.warnings().len(), &*world.step("m")), (1, "Create/Successful"));
    world.clear_rules();
    world.run_until(mins(16), |world| world.cloud.vm("m").tags["team"] == "b");
}

#[test]
fn a_vm_that_an_unanswered_launch_made_gets_the_tags_that_came_after() {
    let mut world = World::new();
    retag(&mut world, json!({"team": "a", "cost": "1"}));
    world.cloud.visibility_lag = mins(10);
    world.on(Verb::CreateVm).times(1).lose_reply();
    world.apply(machine("m"));
    world.run_until(secs(5), |world| world.cloud.vms.len() == 1);
    retag(&mut world, json!({"team": "b", "cost": null}));
    world.run(mins(18));
    assert_eq!((json!(world.cloud.vm("m").tags), world.cloud.vms.len()), (json!({"team": "b"}), 1));
}

#[test]
fn a_call_that_lands_late_does_not_undo_a_newer_one() {
    for restarts in [false, true] {
        let mut world = tagged();
        world.on(Verb::SetTags).times(1).land_late(mins(1));
        retag(&mut world, json!({"team": "b", "brief": "1"}));
        world.run(secs(1));
        if restarts {
            world.restart();
        }
        retag(&mut world, json!({"team": "a", "brief": null}));
        world.run(mins(3));
        assert_eq!(
            json!(world.cloud.vm("m").tags),
            json!({"backup": "theirs", "cost": "1", "team": "a"})
        );
        world.assert_silent_for(hours(1));
    }
}
