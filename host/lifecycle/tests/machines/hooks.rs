//! What a deletion waits for before its drain, and before the VM ends.

use crate::scenes::*;

const BEFORE_DRAIN: &str = "pre-drain.hook.rootstock.dev/backup";
const BEFORE_END: &str = "pre-terminate.hook.rootstock.dev/logs";

fn deleted(variation: Value) -> World {
    let mut world = running(machine("m").with(variation));
    world.apply(pod("work", NODE));
    world.delete(Kind::Machine, "m");
    world
}

#[test]
fn each_hook_stops_its_step_until_it_is_removed() {
    let mut world = deleted(annotation(BEFORE_DRAIN, "1h").with(annotation(BEFORE_END, "1h")));
    world.run(mins(30));
    assert!(world.calls(Verb::Evict).is_empty());
    assert_eq!(world.step("m"), "Delete/Processing");
    assert_mentions(&world.description("m"), BEFORE_DRAIN);

    world.patch(Kind::Machine, "m", annotation(BEFORE_DRAIN, Value::Null));
    world.run(mins(59));
    assert!(!world.exists(Kind::Pod, "work") && world.cloud.vm("m").is_live());
    assert_mentions(&world.description("m"), BEFORE_END);

    world.patch(Kind::Machine, "m", annotation(BEFORE_END, Value::Null));
    world.until_gone(Kind::Machine, "m", secs(10));
}

#[test]
fn their_limits_add_up_and_outlast_restarts() {
    let mut world = deleted(annotation(BEFORE_DRAIN, "10m").with(annotation(BEFORE_END, "20m")));
    for _ in 0..4 {
        world.run(mins(7));
        world.restart();
    }
    let took = world.until_gone(Kind::Machine, "m", mins(3));
    assert!(took >= mins(2), "{took:?}");
}

#[test]
fn a_hook_does_not_use_up_the_drain_timeout() {
    let mut world =
        deleted(annotation(BEFORE_DRAIN, "1h").with(spec(json!({"drainTimeout": "10m"}))));
    world.apply(budget("closed", "work", 0));
    world.run(mins(69));
    assert!(!world.meta(Kind::Pod, "work").is_deleting());
    world.until_gone(Kind::Machine, "m", mins(3));
}

#[test]
fn one_without_a_readable_limit_waits_and_is_named_and_force_overrides_it() {
    let mut world = one_running();
    world.patch(Kind::Machine, "m", annotation(BEFORE_END, "my-controller"));
    world.run(secs(5));
    world.delete(Kind::Machine, "m");
    world.run(hours(9));
    assert!(world.cloud.vm("m").is_live());
    assert_mentions(&world.warnings().concat(), "waits without limit");
    world.patch(Kind::Machine, "m", label(keys::FORCE_DELETION, "true"));
    world.until_gone(Kind::Machine, "m", secs(10));
}

#[test]
fn a_node_leaves_the_load_balancers_before_its_vm_ends() {
    let mut world = deleted(json!({}));
    world.run_until(mins(1), |world| !world.calls(Verb::Evict).is_empty());
    assert!(world.node(NODE).metadata.label(keys::EXCLUDE_FROM_LOAD_BALANCERS).is_some());
}

#[test]
fn a_drain_is_no_longer_forced_if_the_node_has_lived_during_a_hook() {
    let mut world = running(machine("m").with(annotation(BEFORE_END, "3m")));
    world.apply(pod("work", NODE));
    world.apply(budget("closed", "work", 0));
    world.set_condition(NODE, "Ready", "False");
    world.run(mins(6));
    world.delete(Kind::Machine, "m");
    world.run(secs(10));
    world.patch(Kind::Machine, "m", annotation(BEFORE_DRAIN, "2m"));
    for ready in ["True", "False"] {
        world.run(secs(30));
        world.set_condition(NODE, "Ready", ready);
    }
    world.run_while(mins(4), |world| world.cloud.vm("m").is_live());
    world.until_gone(Kind::Machine, "m", mins(3));
}
