//! `rootstock.dev/fallback-classes`.

use crate::scenes::*;

/// `small` falls back to `list`. There are also `second` and `third`.
fn lacking(list: &str, exhausted: &[&str]) -> World {
    let mut world = World::new();
    world.apply(class("second"));
    world.apply(class("third"));
    world.patch(Kind::Class, "small", annotation(keys::FALLBACK_CLASSES, list));
    let ways = exhausted.iter().map(|class| (class.to_string(), Launching::NoCapacity));
    world.cloud.launching_by_class.extend(ways);
    world
}

fn has_told_of_shortage(world: &World) -> bool {
    let mut versions = world.versions(Kind::Machine, "m").filter_map(|it| it.after.machine());
    versions.any(|it| it.status.last_operation.error_code == "ResourceExhausted")
}

#[test]
fn the_first_class_with_capacity_launches_and_the_autoscaler_hears_of_no_shortage() {
    let mut world = lacking("second, third", &["small", "second"]);
    world.bring_up(machine("m"));
    let machine = world.machine("m");
    assert_eq!((&*machine.spec.class.name, &*world.cloud.vm("m").class), ("third", "third"));
    assert_eq!(machine.metadata.annotation(keys::FIRST_CLASS), Some("small"));
    assert!(!has_told_of_shortage(&world));
    world.assert_silent_for(hours(1));
}

#[test]
fn the_shortage_is_told_once_all_lack_capacity_and_the_first_to_recover_launches() {
    let mut world = lacking("second,third", &["small", "second", "third"]);
    world.apply(machine("m"));
    world.run_until(mins(1), has_told_of_shortage);
    assert_eq!(world.calls(Verb::CreateVm).len(), 3);
    world.cloud.launching_by_class.remove("small");
    world.until_phase("m", Phase::Running, mins(15));
    assert_eq!((world.cloud.vms.len(), &*world.cloud.vm("m").class), (1, "small"));
}

#[test]
fn no_other_class_is_tried_while_a_launch_may_have_worked() {
    let mut world = lacking("second", &[]);
    (world.cloud.scopes_keys, world.cloud.visibility_lag) = (true, mins(2));
    world.on(Verb::CreateVm).skip(1).fail(Code::ResourceExhausted, "none left");
    world.on(Verb::CreateVm).times(1).lose_reply();
    world.apply(machine("m"));
    world.run(mins(15));
    assert_eq!((world.cloud.vms.len(), &*world.machine("m").spec.class.name), (1, "small"));
    assert_eq!(world.phase("m"), Phase::Running);
}

#[test]
fn another_error_is_no_reason_to_move() {
    let mut world = lacking("second", &[]);
    world.on(Verb::CreateVm).fail(Code::PermissionDenied, "not you");
    world.apply(machine("m"));
    world.run(mins(15));
    assert_eq!(world.machine("m").spec.class.name, "small");
}

#[test]
fn those_that_are_missing_circular_or_of_another_provider_are_reported_and_skipped() {
    let mut world = lacking("absent, small, second, third", &["small"]);
    world.patch(Kind::Class, "second", json!({"provider": "Azure"}));
    world.apply(machine("m"));
    world.until_phase("m", Phase::Running, mins(2));
    assert_eq!(world.cloud.vm("m").class, "third");
    for words in [
        "\"absent\" does not exist",
        "\"small\" closes a circle",
        "\"second\" is of another provider",
    ] {
        assert_mentions(&world.warnings().concat(), words);
    }
}

#[test]
fn the_machine_stays_in_its_set_and_is_no_drift() {
    let mut world = lacking("second", &["small"]);
    world.patch(Kind::Class, "second", json!({"providerSpec": {"size": "other"}}));
    world.apply(deployment("pool", 2).with(annotation(keys::ON_DRIFT, "replace")));
    world.run(mins(5));
    world.cloud.launching_by_class.clear();
    world.assert_silent_for(hours(1));
    assert_eq!((world.cloud.vms.len(), world.deployment("pool").status.updated_replicas), (2, 2));
}
