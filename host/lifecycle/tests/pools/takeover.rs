//! Fleets as upstream leaves them.

use crate::pool::*;

const OLD_NAME: &str = "pool-5d7b9c8f64";

/// As Go writes a template, with an older release's name and a hash of upstream's.
fn set_of_upstream(name: &str, hash: &str, revision: u32, replicas: u32) -> Value {
    let labels = json!({"name": "pool", HASH: hash});
    let annotations = json!({
        REVISION: revision.to_string(),
        "deployment.kubernetes.io/desired-replicas": "3",
        "deployment.kubernetes.io/max-replicas": "4",
    });
    set(name, replicas).with(json!({
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"machineClass": {}, "selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels, "annotations": {}},
            "spec": {"drainTimeout": "20m0s", "nodeTemplate": {"metadata": {}, "spec": {}}},
        }},
    }))
}

fn with_go_nulls(mut set: Value) -> Value {
    let template = &mut set["spec"]["template"];
    template["metadata"]["creationTimestamp"] = Value::Null;
    template["spec"]["nodeTemplate"]["metadata"]["creationTimestamp"] = Value::Null;
    set
}

fn wanted() -> Value {
    deployment("pool", 3).with(template_spec(json!({"drainTimeout": "20m"})))
}

#[test]
fn the_current_set_is_found_by_its_template_whatever_its_hash_and_spelling() {
    let mut world = World::new();
    world.apply(with_go_nulls(set_of_upstream(OLD_NAME, "1847362950", 4, 3)));
    world.run(mins(2));
    let before = world.json(Kind::Set, OLD_NAME)["spec"].clone();
    world.apply(wanted());
    world.converge("small");

    assert_eq!((world.names(Kind::Set), world.cloud.vms.len()), (vec![OLD_NAME.to_owned()], 3));
    assert_eq!(world.json(Kind::Set, OLD_NAME)["spec"], before);
    assert_eq!(world.deployment("pool").metadata.annotation(REVISION), Some("4"));
}

#[test]
fn of_two_equal_sets_the_older_is_current() {
    let mut world = World::new();
    world.apply(set_of_upstream("pool-z", "1", 1, 1));
    world.run(mins(1));
    world.apply(set_of_upstream("pool-a", "2", 2, 2));
    world.apply(wanted());
    world.converge("small");
    assert_eq!([world.set("pool-z").spec.replicas, world.set("pool-a").spec.replicas], [3, 0]);
}

#[test]
fn a_rollout_that_upstream_began_is_finished_and_unknown_fields_survive() {
    let mut world = World::new();
    let unknown = spec(json!({"future": 1, "template": {"spec": {"future": 2}}}));
    world.apply(class("large"));
    world.apply(with_go_nulls(set_of_upstream(OLD_NAME, "1", 1, 2)));
    world.apply(with_go_nulls(
        set_of_upstream("pool-new", "2", 2, 2).with(template_class("large")).with(unknown),
    ));
    world.run(mins(2));
    let start = world.history().len();
    world.apply(wanted().with(template_class("large")).with(json!({"status": {"future": 3}})));
    world.edit(template_spec(json!({"healthTimeout": "1h"})));
    world.converge("large");

    assert_eq!(
        world.extremes_since(start),
        Extremes { most: 4, most_present: 4, least_available: 3 }
    );
    let stored = &world.json(Kind::Set, "pool-new")["spec"];
    assert_eq!((&stored["future"], &stored["template"]["spec"]["future"]), (&json!(1), &json!(2)));
    assert_eq!(world.json(Kind::Deployment, "pool")["status"]["future"], 3);
    assert!(world.machines().iter().all(|machine| machine.spec.other["future"] == 2));
}

#[test]
fn a_machine_that_upstream_failed_to_delete_is_deleted() {
    let mut world = plain_pool(2);
    let name = world.machine_names().remove(0);
    world.stop_host();
    world.patch(
        Kind::Machine,
        &name,
        json!({"status": {"currentStatus": {"phase": "Terminating"}}}),
    );
    world.start_host();
    world.run(mins(5));
    assert_eq!((world.exists(Kind::Machine, &name), world.count(Phase::Running)), (false, 2));
}

#[test]
fn a_restart_writes_nothing_on_a_settled_fleet_or_a_stalled_rollout() {
    let mut world = plain_pool(3);
    world.restart();
    world.assert_silent_for(hours(1));

    world.roll("broken");
    world.run(mins(3));
    world.forget();
    world.restart();
    world.run(mins(5));
    assert!(world.fleet_writes().is_empty(), "{}", world.fleet_writes()[0]);
}

#[test]
fn the_fleet_half_alone_writes_no_machine_status() {
    let mut world = World::with_settings(Settings { machine_half: false, ..Settings::default() });
    world.apply(deployment("pool", 3));
    world.run(mins(1));
    world.scale(2);
    world.run(mins(1));
    assert_eq!(world.deployment("pool").status.replicas, 2);
    assert!(world.all(Kind::Machine).all(|machine| machine.json["status"].is_null()));
}
