//! Rolling updates, Recreate, and scaling before, during and after them.

use crate::pool::*;

#[test]
fn a_new_set_has_the_template_a_hash_and_nothing_else() {
    let world = pool(2, annotation("team", "a").with(spec(json!({"minReadySeconds": 500}))));
    let (set, deployment) = (world.set_of("small"), world.json(Kind::Deployment, "pool"));
    let hash = set.metadata.label(HASH).unwrap();
    let digits = &hash.parse::<u32>().unwrap().to_string()[..5];
    let suffix: String =
        digits.bytes().map(|it| char::from(b"456789bcdf"[usize::from(it - b'0')])).collect();
    assert_eq!(set.name(), format!("pool-{suffix}"));

    let stored = world.json(Kind::Set, set.name());
    let expected = json!({
        "replicas": 2,
        "minReadySeconds": 500,
        "selector": {"matchLabels": {"name": "pool", HASH: hash}},
        "template": deployment["spec"]["template"].clone().with(label(HASH, hash)),
    });
    assert_eq!(stored["spec"], expected);
    let annotations = json!({
        "team": "a",
        REVISION: "1",
        "deployment.kubernetes.io/desired-replicas": "2",
        "deployment.kubernetes.io/max-replicas": "3",
    });
    assert_eq!(stored["metadata"]["annotations"], annotations);
    assert_eq!(deployment["metadata"]["annotations"][REVISION], "1");
}

#[test]
fn a_name_that_is_taken_counts_as_a_collision() {
    let taken = plain_pool(0).set_of("small").name().to_owned();
    let mut world = World::new();
    world.apply(set(&taken, 0).with(template_class("foreign")));
    world.apply(deployment("pool", 1));
    world.converge("small");
    assert_ne!(world.set_of("small").name(), taken);
    assert_eq!(world.deployment("pool").status.collision_count, Some(1));
}

#[test]
fn a_rolling_update_uses_its_bounds_and_never_breaks_them() {
    let cases = [
        (4, rolling(1, 0), 5, 4),
        (4, rolling(0, 1), 4, 3),
        (4, rolling(0, 0), 4, 3),
        (10, rolling("25%", "25%"), 13, 8),
        (3, rolling("0%", "10%"), 3, 2),
        (3, rolling("100%", 0), 6, 3),
        (2, rolling(0, 50), 2, 0),
    ];
    for (replicas, bounds, most, least_available) in cases {
        let mut world = pool(replicas, bounds.clone());
        let start = world.history().len();
        world.roll("large");
        world.converge("large");
        let seen = world.extremes_since(start);
        assert_eq!((seen.most, seen.least_available), (most, least_available), "{bounds}");
        assert_eq!(world.cloud.vms.len(), 2 * replicas as usize, "{bounds}");
        world.assert_silent_for(mins(30));
    }
}

#[test]
fn min_ready_seconds_slows_nothing() {
    let mut world = pool(2, spec(json!({"minReadySeconds": 500})));
    world.roll("large");
    world.run(secs(400));
    assert_eq!(
        (world.progress().as_str(), world.machines_of("large").len()),
        ("NewMachineSetAvailable", 2)
    );
}

#[test]
fn a_slow_drain_holds_back_the_surge() {
    let mut world = plain_pool(3);
    let old = world.machine_names();
    old.iter().for_each(|machine| world.keep_back(machine));
    world.roll("large");
    world.run(mins(30));
    assert_eq!(world.machine_names().len(), 4);

    old.iter().for_each(|machine| world.let_go(machine));
    world.converge("large");
}

#[test]
fn a_shrink_that_would_take_a_healthy_machine_is_not_taken_for_free() {
    let mut world = plain_pool(3);
    let old = world.machine_names();
    world.patch(Kind::Machine, &old[0], annotation(keys::PRIORITY, "1"));
    world.set_condition(world.node_of(&old[1]).name(), "KernelDeadlock", "True");
    world.run(secs(5));
    let start = world.history().len();
    world.edit(rolling(1, 1).with(template_class("broken")));
    world.run(mins(5));
    assert_eq!(world.extremes_since(start).least_available, 2);
}

#[test]
fn unavailable_old_machines_go_first() {
    let mut world = pool(3, rolling(0, 1));
    let sick = world.machine_names().remove(2);
    world.set_condition(world.node_of(&sick).name(), "KernelDeadlock", "True");
    world.run(secs(5));
    let start = world.history().len();
    world.roll("large");
    world.converge("large");
    assert_eq!(world.requests_for(Verb::Delete, Kind::Machine)[0].name(), sick);
    assert_eq!(world.extremes_since(start).least_available, 2);
}

#[test]
fn recreate_waits_until_the_last_old_machine_is_gone() {
    let mut world = pool(3, recreate());
    for class in ["large", "small"] {
        let (slow, start) = (world.machine_names().remove(0), world.history().len());
        world.keep_back(&slow);
        world.roll(class);
        world.run(mins(10));
        assert_eq!(world.machine_names(), [slow.as_str()]);
        assert_ne!(world.progress(), "NewMachineSetAvailable");

        world.let_go(&slow);
        world.converge(class);
        assert_eq!(world.extremes_since(start).most, 3);
    }
}

#[test]
fn scaling_up_does_not_wait_for_machines_that_drain() {
    let mut world = plain_pool(4);
    world.machine_names().iter().for_each(|machine| world.keep_back(machine));
    world.scale(1);
    world.run(mins(1));
    world.scale(4);
    world.run(mins(2));
    assert_eq!(world.deployment("pool").status.available_replicas, 4);
}

fn stalled(replicas: u32, bounds: Value) -> World {
    let mut world = pool(replicas, bounds);
    world.roll("broken");
    world.run(mins(2));
    world
}

#[test]
fn growth_in_mid_rollout_goes_to_the_current_set() {
    let mut world = stalled(10, rolling(3, 2));
    assert_eq!((world.size_of("small"), world.size_of("broken")), (8, 5));
    world.scale(12);
    world.run(mins(1));
    assert_eq!((world.size_of("small"), world.size_of("broken")), (8, 7));
}

#[test]
fn a_shrink_in_mid_rollout_is_shared_in_proportion() {
    let mut world = stalled(10, rolling(3, 2));
    world.edit(spec(json!({"replicas": 5, "paused": true})));
    world.run(mins(1));
    assert_eq!((world.size_of("small"), world.size_of("broken")), (5, 3));
}

#[test]
fn a_stalled_rollout_keeps_its_availability_when_replicas_and_surge_change() {
    for (replicas, surge) in [(6, 1), (9, 0), (12, 5), (3, 3)] {
        let mut world = stalled(10, rolling(5, 0));
        let start = world.history().len();
        world.edit(rolling(surge, 1).with(spec(json!({"replicas": replicas}))));
        world.run(mins(5));
        assert!(world.extremes_since(start).least_available >= (replicas - 1).min(10));
        assert!(world.machine_names().len() <= replicas + surge);

        world.cloud.launching_by_class.clear();
        world.converge("broken");
        assert!(world.extremes_since(start).least_available >= (replicas - 1).min(10));
    }
}

#[test]
fn a_third_class_with_more_replicas_overtakes_a_stalled_rollout() {
    let mut world = stalled(4, rolling(1, 0));
    let start = world.history().len();
    world.edit(template_class("large").with(spec(json!({"replicas": 6}))));
    world.converge("large");
    assert_eq!(
        world.extremes_since(start),
        Extremes { most: 7, most_present: 7, least_available: 4 }
    );
    assert_eq!(world.cloud.vms.len(), 4 + 1 + 6, "no Machine is made from an old template");
}

#[test]
fn scaling_to_zero_in_mid_rollout_takes_everything() {
    let mut world = stalled(4, rolling(2, 1));
    world.scale(0);
    world.converge("broken");
    assert!(world.machine_names().is_empty());
}

#[test]
fn some_changes_roll_and_the_rest_reach_the_machines_in_place() {
    let metadata = |fields: Value| spec(json!({"template": {"metadata": fields}}));
    let rolling_changes = [
        metadata(json!({"labels": {"zone": "a"}})),
        metadata(json!({"annotations": {"note": "x"}})),
        metadata(json!({"name": "x"})),
        template_spec(json!({"class": {"apiGroup": "machine.sapcloud.io"}})),
    ];
    for change in rolling_changes {
        let mut world = plain_pool(1);
        world.edit(change.clone());
        world.run(mins(3));
        assert_eq!((world.sets().len(), world.cloud.vms.len()), (2, 2), "{change}");
    }

    let mut world = pool(2, template_spec(json!({"healthTimeout": "1h"})));
    let tuned = json!({
        "drainTimeout": "3m",
        "healthTimeout": null,
        "maxEvictRetries": 7,
        "nodeConditions": "Broken",
        "nodeTemplate": {"metadata": {"labels": {"tier": "gold"}}},
    });
    world.edit(template_spec(tuned).with(metadata(json!({"labels": {"blank": ""}}))));
    world.run(mins(1));
    assert_eq!((world.sets().len(), world.cloud.vms.len()), (1, 2));
    for machine in world.machines() {
        let mut expected = world.deployment("pool").spec.template.spec.clone();
        expected.provider_id.clone_from(&machine.spec.provider_id);
        assert_eq!(machine.spec, expected);
        assert_eq!(world.node_of(machine.name()).metadata.label("tier"), Some("gold"));
    }
    world.assert_silent_for(mins(30));
}

#[test]
fn the_effective_creation_timeout_reaches_new_machines_alone_and_can_be_withdrawn() {
    let key = keys::EFFECTIVE_CREATION_TIMEOUT;
    let mut world = plain_pool(1);
    world.edit(annotation(key, "45m").with(spec(json!({"replicas": 2}))));
    world.converge("small");
    world.edit(annotation(key, Value::Null));
    world.run(mins(1));

    assert_eq!(world.set_of("small").metadata.annotation(key), None);
    let machines = world.machines();
    let mut timeouts: Vec<_> = machines
        .iter()
        .map(|it| (it.metadata.annotation(key), it.spec.creation_timeout.as_deref()))
        .collect();
    timeouts.sort();
    assert_eq!(timeouts, [(None, None), (Some("45m"), Some("45m"))]);
}

#[test]
fn a_fleets_whole_life_costs_few_writes() {
    let mut world = pool(0, rolling("25%", 0));
    world.scale(200);
    world.converge("small");
    world.roll("large");
    world.converge("large");
    world.scale(0);
    world.converge("large");
    let writes = world.fleet_writes();
    // For each place: two creates, two deletes, and two patches to Nodes.
    assert!(writes.len() <= 200 * 13 / 2, "{} writes", writes.len());
    assert!(writes.iter().filter(|write| !write.succeeded()).count() < 10);
}

#[test]
fn without_a_strategy_one_machine_rolls_at_a_time_surge_first() {
    let mut world = pool(3, spec(json!({"strategy": null})));
    world.apply(class("large"));
    world.edit(template_class("large"));
    world.run_while(mins(20), |world| {
        let machines = world.machines();
        machines.len() <= 4 && machines.iter().filter(|it| is_available(it)).count() >= 3
    });
    world.converge("large");
}
