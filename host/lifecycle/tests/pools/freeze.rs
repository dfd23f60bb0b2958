//! The overshoot freeze.

use crate::pool::*;

const UNFREEZE: &str = "safety.machine.sapcloud.io/unfreeze";

/// Two replicas, and `extra` Machines from elsewhere that the set adopts and cannot delete.
fn overrun(variation: Value, extra: usize) -> World {
    let mut world = pool(2, variation);
    world.on(Verb::Delete).kind(Kind::Machine).refuse(403, "denied by policy");
    let labels = json!({"metadata": {"labels": world.set_of("small").metadata.labels}});
    for index in 0..extra {
        world.apply(machine(&format!("extra-{index}")).with(labels.clone()));
    }
    world.run(secs(30));
    world
}

fn frozen(world: &World) -> [bool; 4] {
    let set = world.set_of("small");
    [
        set.metadata.label("freeze") == Some("True"),
        set.status.conditions.iter().any(|it| it.kind == "Frozen"),
        world.deployment("pool").metadata.label("freeze") == Some("True"),
        world.condition("Frozen").is_some(),
    ]
}

#[test]
fn the_limit_is_replicas_and_surge_and_the_margin() {
    for (strategy, limit) in [(rolling(1, 0), 5), (rolling("60%", 0), 6), (recreate(), 4)] {
        assert_eq!(frozen(&overrun(strategy.clone(), limit - 3)), [false; 4]);
        let world = overrun(strategy, limit - 2);
        assert_eq!(frozen(&world), [true; 4]);
        let condition = world.condition("Frozen").unwrap();
        let set = world.set_of("small").name().to_owned();
        let message = format!(
            "The number of machines backing MachineSet: {set} is {limit} >= {limit} which is the Max-ScaleUp-Limit"
        );
        assert_eq!((&*condition.reason, condition.message), ("OverShootingReplicaCount", message));
    }
}

#[test]
fn a_frozen_set_still_shrinks_and_then_thaws() {
    let mut world = overrun(json!({}), 3);
    world.clear_rules();
    world.converge("small");
    assert_eq!(frozen(&world), [false; 4]);
    assert!(["FrozeMachineSet", "UnfrozeMachineSet"].iter().all(|it| world.reasons().contains(it)));
}

#[test]
fn a_frozen_set_creates_nothing_until_it_is_unfrozen_by_hand() {
    let mut world = overrun(json!({}), 3);
    world.settings.safety_down = 10;
    world.restart();
    world.scale(6);
    world.run(mins(5));
    assert_eq!((frozen(&world), world.machine_names().len()), ([true; 4], 5));

    world.edit(annotation(UNFREEZE, "please"));
    world.run(secs(2));
    assert_eq!((frozen(&world), world.machine_names().len()), ([false; 4], 6));
    assert_eq!(world.deployment("pool").metadata.annotation(UNFREEZE), None);
    assert_eq!(world.set_of("small").metadata.annotation(UNFREEZE), None);
}

#[test]
fn a_set_that_is_still_over_the_limit_freezes_again() {
    let mut world = overrun(json!({}), 3);
    world.forget();
    world.edit(annotation(UNFREEZE, "please"));
    world.run(mins(1));
    assert_eq!(frozen(&world), [true; 4]);
    assert!(["UnfrozeMachineSet", "FrozeMachineSet"].iter().all(|it| world.reasons().contains(it)));
}

#[test]
fn a_large_shrink_freezes_nothing() {
    let mut world = plain_pool(150);
    world.machine_names().iter().for_each(|machine| world.keep_back(machine));
    world.on(Verb::Delete).kind(Kind::Machine).delay(secs(40));
    world.scale(1);
    world.run(secs(10));
    world.restart();
    world.run(mins(5));
    assert!(!world.reasons().contains(&"FrozeMachineSet"));
}

#[test]
fn a_set_without_a_deployment_that_cannot_shrink_freezes_after_the_period() {
    let mut world = lone_set(4);
    world.on(Verb::Delete).kind(Kind::Machine).refuse(403, "denied by policy");
    world.patch(Kind::Set, "pool", spec(json!({"replicas": 1})));
    let waited =
        world.run_until(mins(2), |world| world.set("pool").metadata.label("freeze").is_some());
    assert!(waited >= mins(1));
}
