//! Who owns what.

use crate::pool::*;

#[test]
fn an_orphan_is_adopted_instead_of_making_a_machine_and_keeps_its_other_owners() {
    let mut world = World::new();
    let bystander = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "x", "uid": "x"});
    let owners = json!({"metadata": {"ownerReferences": [bystander]}});
    world.apply(machine("orphan").with(label("name", "pool")).with(owners));
    world.apply(set("pool", 1));
    world.run(mins(2));
    assert_eq!(world.machine_names(), ["orphan"]);
    let owners = &world.json(Kind::Machine, "orphan")["metadata"]["ownerReferences"];
    assert_eq!((&owners[0]["name"], &owners[1]), (&json!("pool"), &bystander));
}

#[test]
fn another_controllers_machine_is_ignored() {
    let mut world = World::new();
    let owner =
        json!({"apiVersion": "v1", "kind": "Other", "name": "x", "uid": "x", "controller": true});
    world.apply(
        machine("theirs")
            .with(label("name", "pool"))
            .with(json!({"metadata": {"ownerReferences": [owner]}})),
    );
    world.apply(set("pool", 1));
    world.run(mins(2));
    assert_eq!(world.machine_names().len(), 2);
    assert_eq!(world.machine("theirs").metadata.owner_references.len(), 1);
}

#[test]
fn a_set_that_is_gone_unseen_adopts_nothing() {
    let mut world = lone_set(0);
    world.silence_watch(Kind::Set);
    world.erase(Kind::Set, "pool");
    world.apply(machine("orphan").with(label("name", "pool")));
    world.run(mins(2));
    assert!(world.machine("orphan").metadata.owner_references.is_empty());
}

#[test]
fn a_machine_that_stops_matching_is_released_and_replaced() {
    let mut world = lone_set(1);
    let name = world.machine_names().remove(0);
    world.patch(Kind::Machine, &name, label("name", "debugging"));
    world.run(mins(2));
    assert!(world.machine(&name).metadata.owner_references.is_empty());
    assert_eq!((world.count(Phase::Running), world.set("pool").status.replicas), (2, 1));
}

#[test]
fn an_orphaning_deletion_spares_the_machines_even_if_their_release_is_seen_late() {
    let mut world = lone_set(2);
    world.lag_watch(Kind::Machine, secs(30));
    world.patch(
        Kind::Set,
        "pool",
        json!({"metadata": {"finalizers": [keys::FINALIZER, "orphan"]}}),
    );
    world.delete(Kind::Set, "pool");
    for name in world.machine_names() {
        world.patch(Kind::Machine, &name, json!({"metadata": {"ownerReferences": null}}));
    }
    world.patch(Kind::Set, "pool", json!({"metadata": {"finalizers": [keys::FINALIZER]}}));
    world.run(mins(5));
    assert_eq!((world.sets().len(), world.count(Phase::Running)), (0, 2));
}

#[test]
fn an_adopted_set_without_a_hash_gets_one_and_keeps_its_machines() {
    let mut world = lone_set(3);
    world.patch(Kind::Set, "pool", label("name", "pool"));
    world.apply(deployment("pool", 3));
    world.converge("small");

    let set = world.set("pool");
    let hash = set.metadata.labels.get(HASH).expect("a hash");
    assert_eq!(set.spec.selector.as_ref().unwrap().match_labels.get(HASH), Some(hash));
    assert_eq!(set.spec.template.metadata.labels.get(HASH), Some(hash));
    assert!(world.machines().iter().all(|machine| machine.metadata.labels.get(HASH) == Some(hash)));
    assert_eq!((world.sets().len(), world.cloud.vms.len()), (1, 3));
}

#[test]
fn a_restored_fleet_is_adopted_without_a_launch_or_a_deletion() {
    let mut world = plain_pool(5);
    let (machines, sets) = (world.machine_names(), world.names(Kind::Set));
    world.run(hours(1));
    world.restore();
    world.converge("small");
    assert_eq!((world.machine_names(), world.names(Kind::Set)), (machines, sets));
    assert_eq!((world.cloud.vms.len(), world.cloud.live().count()), (5, 5));
    world.assert_silent_for(hours(1));
}

#[test]
fn a_rollout_that_is_restored_half_way_goes_on_within_its_bounds() {
    let mut world = pool(4, rolling(1, 1));
    world.roll("large");
    world.run_until(mins(10), |world| world.machines_of("large").len() == 4);
    world.edit(spec(json!({"paused": true})));
    world.run(mins(2));
    world.stop_host();
    world.edit(spec(json!({"paused": false})));
    world.restore();
    world.run_while(mins(10), |world| (3..=5).contains(&world.cloud.live().count()));
    world.converge("large");
    assert_eq!(world.cloud.vms.len(), 8);
}

#[test]
fn a_set_that_a_user_deletes_is_made_again() {
    let mut world = plain_pool(2);
    world.delete(Kind::Set, world.set_of("small").name());
    world.run(mins(1));
    world.converge("small");
    assert_eq!((world.sets().len(), world.cloud.vms.len()), (1, 4));
}
