//! What a MachineSet does by itself.

use rootstock_lifecycle::Report;

use crate::pool::*;

fn resize(world: &mut World, replicas: u32) {
    world.patch(Kind::Set, "pool", spec(json!({"replicas": replicas})));
}

#[test]
fn machines_are_made_from_the_template_and_owned() {
    let mut world = World::new();
    let metadata = json!({"annotations": {"note": "hello"}, "finalizers": ["example.com/mine"]});
    let template = json!({"metadata": metadata, "spec": {"drainTimeout": "5m"}});
    world.apply(set("pool", 2).with(spec(json!({"template": template}))));
    world.run(mins(2));

    assert_eq!(world.count(Phase::Running), 2);
    for machine in world.machines() {
        let (meta, owner) = (&machine.metadata, &machine.metadata.owner_references[0]);
        assert_eq!(meta.name.strip_prefix("pool-").map(str::len), Some(5));
        assert_eq!((meta.label("name"), meta.annotation("note")), (Some("pool"), Some("hello")));
        assert!(meta.has_finalizer("example.com/mine"));
        assert_eq!(machine.spec.drain_timeout.as_deref(), Some("5m"));
        assert_eq!((&*owner.kind, &owner.uid), ("MachineSet", &world.set("pool").metadata.uid));
        assert_eq!((owner.controller, owner.block_owner_deletion), (Some(true), Some(true)));
    }
    let status = &world.set("pool").status;
    assert_eq!([status.replicas, status.ready_replicas, status.fully_labeled_replicas], [2; 3]);
    assert_eq!(world.reasons().iter().filter(|it| **it == "SuccessfulCreate").count(), 2);
    world.assert_silent_for(hours(1));
}

#[test]
fn a_long_set_name_still_gives_machine_names_that_fit_a_label() {
    let mut world = World::new();
    world.apply(set("pool", 1).with(json!({"metadata": {"name": "p".repeat(200)}})));
    world.run(mins(2));
    assert_eq!((world.count(Phase::Running), world.machine_names()[0].len()), (1, 63));
}

#[test]
fn creation_starts_slowly_and_doubles() {
    let mut world = World::new();
    world.apply(set("pool", 20));
    world.run(secs(5));
    let creates = world.requests_for(Verb::Create, Kind::Machine);
    let batches: Vec<_> = creates.chunk_by(|a, b| a.sent == b.sent).map(<[_]>::len).collect();
    assert_eq!(batches, [1, 2, 4, 8, 5]);
}

#[test]
fn a_shrink_goes_by_priority_then_phase_then_age() {
    let mut world = lone_set(1);
    let mut names = world.machine_names();
    for size in 2..=5 {
        resize(&mut world, size);
        world.run(mins(1));
        let newest = world.machine_names().into_iter().find(|name| !names.contains(name));
        names.extend(newest);
    }
    world.patch(Kind::Machine, &names[4], annotation(keys::PRIORITY, "2"));
    world.patch(Kind::Machine, &names[0], annotation(keys::PRIORITY, "10"));
    world.patch(Kind::Machine, &names[2], annotation(keys::PRIORITY, "not a number"));
    world.set_condition(world.node_of(&names[3]).name(), "KernelDeadlock", "True");
    world.run(secs(10));
    assert!(world.requests_for(Verb::Delete, Kind::Machine).is_empty(), "priority alone deletes");

    for size in (0..5).rev() {
        resize(&mut world, size);
        world.run(secs(20));
    }
    let deleted = world.requests_for(Verb::Delete, Kind::Machine);
    let deleted: Vec<_> = deleted.iter().map(|request| request.name()).collect();
    assert_eq!(deleted, [4, 3, 1, 2, 0].map(|index| names[index].as_str()));
}

#[test]
fn a_replacement_starts_while_its_predecessor_drains() {
    let mut world = lone_set(1);
    let old = world.machine_names().remove(0);
    world.keep_back(&old);
    world.delete(Kind::Machine, &old);
    world.run(mins(2));
    let status = &world.set("pool").status;
    assert_eq!((status.replicas, status.ready_replicas), (2, 1));
}

#[test]
fn a_failed_machine_is_replaced_and_counted() {
    let mut world = lone_set(2);
    let victim = world.machine_names().remove(0);
    world.fail(&victim);
    world.run(mins(10));
    assert!(!world.exists(Kind::Machine, &victim));
    assert_eq!(world.count(Phase::Running), 2);
    assert_eq!(world.reports().filter(|it| **it == Report::StaleMachineDeleted).count(), 1);
}

#[test]
fn a_set_that_may_not_grow_still_deletes_its_failed_machines() {
    let mut world = lone_set(2);
    world.patch(Kind::Set, "pool", label("node.machine.sapcloud.io/scale-up-disabled", "x"));
    resize(&mut world, 5);
    let victim = world.machine_names().remove(0);
    world.fail(&victim);
    world.run(mins(10));
    assert_eq!(world.machine_names().len(), 1);
}

#[test]
fn failed_operations_are_listed_by_name_until_they_mend() {
    let mut world = World::new();
    world.cloud.launching = Launching::NoCapacity;
    world.apply(set("pool", 3));
    world.run(mins(1));
    let failed = world.set("pool").status.failed_machines.clone();
    assert_eq!(failed.iter().map(|it| it.name.clone()).collect::<Vec<_>>(), world.machine_names());
    for entry in failed {
        assert_eq!(
            (&*entry.owner_ref, &*entry.last_operation.error_code),
            ("pool", "ResourceExhausted")
        );
    }

    world.cloud.launching = Launching::Works;
    world.run(mins(15));
    assert!(world.json(Kind::Set, "pool")["status"]["failedMachines"].is_null());
}

#[test]
fn the_list_of_failures_stays_small_enough_to_store() {
    let mut world = World::with_settings(Settings { machine_half: false, ..Settings::default() });
    world.apply(set("pool", 100));
    world.run(secs(5));
    let operation = json!({"type": "Create", "state": "Failed", "description": "x".repeat(20_000)});
    for name in world.machine_names() {
        world.patch(Kind::Machine, &name, json!({"status": {"lastOperation": operation}}));
    }
    world.run(secs(5));
    assert!(!world.set("pool").status.failed_machines.is_empty());
    assert!(world.json(Kind::Set, "pool").to_string().len() < 1 << 20);
}

#[test]
fn deletion_takes_the_machines_first_and_keeps_the_status_meanwhile() {
    let mut world = plain_pool(3);
    let slow = world.machine_names().remove(0);
    world.keep_back(&slow);
    world.delete(Kind::Deployment, "pool");
    world.run(mins(5));
    assert_eq!(world.set_of("small").status.replicas, 1);
    assert_eq!(world.deployment("pool").status.replicas, 1);

    world.let_go(&slow);
    world.run(mins(1));
    assert!(world.sets().is_empty() && !world.exists(Kind::Deployment, "pool"));
    assert!(world.cloud.is_empty());
}

#[test]
fn without_a_target_cluster_available_machines_carry_a_rollout() {
    let mut world =
        World::with_settings(Settings { has_target_cluster: false, ..Settings::default() });
    world.apply(class("large"));
    world.apply(deployment("pool", 2));
    world.run(mins(2));
    world.roll("large");
    world.run(mins(5));
    let status = &world.deployment("pool").status;
    assert_eq!([status.replicas, status.updated_replicas, status.available_replicas], [2; 3]);
    assert_eq!((status.ready_replicas, world.machines_of("large").len()), (0, 2));
}

#[test]
fn an_edit_that_the_set_undoes_gets_a_warning_and_a_change_of_the_template_gets_none() {
    let mut world = lone_set(2);
    world.patch(Kind::Set, "pool", template_spec(json!({"drainTimeout": "1h"})));
    world.run(mins(1));
    assert!(!world.reasons().contains(&"EditUndone"));
    let name = world.machine_names().remove(0);
    world.patch(Kind::Machine, &name, spec(json!({"drainTimeout": "5m"})));
    world.run(mins(1));
    let events = world.events();
    let [event] = &events[..] else { panic!("{events:?}") };
    assert!(event.about.name == name && event.message.contains("puts spec.drainTimeout back"));
}
