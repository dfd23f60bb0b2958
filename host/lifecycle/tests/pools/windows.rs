//! `rootstock.dev/window`. The world begins at midnight in UTC.

use crate::pool::*;

/// From 02:00 to 03:00 in UTC.
fn night_pool(replicas: u32, more: Value) -> World {
    pool(replicas, annotation(keys::WINDOW, "03:00-04:00 Europe/Berlin").with(more))
}

fn hours_of_ends(world: &World) -> Vec<String> {
    world
        .cloud
        .vms
        .iter()
        .filter_map(|vm| Some(vm.deleted?.strftime("%d %H").to_string()))
        .collect()
}

#[test]
fn a_rollout_waits_for_the_window_and_is_not_taken_for_stuck() {
    for strategy in [rolling(1, 1), recreate()] {
        let mut world = night_pool(2, strategy.with(spec(json!({"progressDeadlineSeconds": 600}))));
        world.roll("large");
        world.run(hours(1));
        assert_eq!((world.lost(2), &*world.progress()), (0, keys::ROLLOUT_WAITING));
        world.converge("large");
        assert_eq!(hours_of_ends(&world), ["01 02"; 2]);
    }
}

#[test]
fn what_is_left_when_it_closes_goes_the_next_night() {
    let mut world = night_pool(3, json!({}));
    world.run(hours(2) + mins(50));
    world.cloud.boot_time = mins(6);
    world.roll("large");
    world.run(hours(25));
    assert_eq!(hours_of_ends(&world).iter().filter(|it| *it == "01 02").count(), 1);
    assert_eq!(hours_of_ends(&world).iter().filter(|it| *it == "02 02").count(), 2);
}

#[test]
fn age_and_drift_keep_to_it() {
    for setting in [annotation(keys::MAX_AGE, "90m"), annotation(keys::ON_DRIFT, "replace")] {
        let mut world = night_pool(2, setting);
        world.patch(Kind::Class, "small", json!({"providerSpec": {"image": "new"}}));
        world.run(hours(12));
        assert_eq!(hours_of_ends(&world), ["01 02"; 2]);
    }
}

#[test]
fn repairs_notices_requests_and_scale_downs_ignore_it() {
    let causes: [fn(&mut World, &str); 4] = [
        |world, name| world.cloud.vm_mut(name).cut_off = true,
        |world, name| world.cloud.vm_mut(name).notice = Some(("retirement".into(), None)),
        |world, name| world.request_replacement(name),
        |world, _| world.scale(0),
    ];
    for cause in causes {
        let mut world = night_pool(1, json!({}));
        let name = world.machine_names().remove(0);
        cause(&mut world, &name);
        world.until_gone(&name, mins(15));
    }
}

#[test]
fn one_that_cannot_be_read_is_closed_and_named() {
    let mut world = plain_pool(1);
    world.annotate(keys::WINDOW, "00:00-24:00 Europe/Berln");
    world.roll("large");
    world.run(hours(25));
    assert_eq!(world.lost(1), 0);
    assert!(world.warnings().iter().any(|it| it.contains("\"Europe/Berln\" is not a time zone")));
    world.annotate(keys::WINDOW, Value::Null);
    world.converge("large");
}
