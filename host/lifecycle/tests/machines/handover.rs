//! Objects as upstream or a restore leaves them.

use crate::deletion::{MARKERS, assert_nothing_left, assert_upstream_could_go_on};
use crate::scenes::*;

const ID: &str = "aws:///eu-west-1/i-0001";

fn begun() -> Value {
    machine("m").with(json!({"metadata": {"finalizers": [keys::FINALIZER]}}))
}

fn with_id() -> Value {
    begun()
        .with(spec(json!({"providerID": ID})))
        .with(label(keys::NODE_LABEL, NODE))
        .with(annotation(keys::PRIORITY, "3"))
}

fn status(world: &World, phase: &str, step: &str, description: &str) -> Value {
    let (kind, state) = step.split_once('/').unwrap();
    json!({"status": {
        "currentStatus": {"phase": phase, "lastUpdateTime": world.now(), "timeoutActive": phase == "Pending"},
        "lastOperation": {"type": kind, "state": state, "description": description, "lastUpdateTime": world.now()},
    }})
}

fn under_upstream() -> World {
    let mut world = World::new();
    world.stop_host();
    world
}

#[test]
fn a_creation_goes_on_from_every_step() {
    let failed =
        |world: &World, text: &str| status(world, "CrashLoopBackOff", "Create/Failed", text);
    let world = under_upstream();
    let steps = [
        (machine("m"), None),
        (begun(), None),
        (begun().with(failed(&world, "Cloud provider message - quota")), None),
        (begun(), Some(false)),
        (begun().with(failed(&world, "Cloud provider message - timeout")), Some(false)),
        (with_id(), Some(false)),
        (with_id().with(failed(&world, "Provider error: x. Initialize VM Instance")), Some(false)),
        (with_id(), Some(true)),
        (
            with_id().with(status(
                &world,
                "Pending",
                "Create/Processing",
                "Creating machine on cloud provider",
            )),
            Some(true),
        ),
    ];
    for (machine, vm_is_initialized) in steps {
        let mut world = under_upstream();
        world.cloud.visibility_lag = mins(2);
        if let Some(initialized) = vm_is_initialized {
            world.cloud.add_vm(Flavour::Aws, "m").initialized = initialized;
        }
        world.apply(machine);
        world.start_host();
        world.until_phase("m", Phase::Running, mins(9));
        assert_eq!((world.cloud.vms.len(), world.machine("m").provider_id()), (1, Some(ID)));
        assert!(world.cloud.vm("m").initialized);
    }
}

#[test]
fn a_machine_that_upstream_began_is_only_looked_up_for_a_window_and_says_so() {
    let mut world = under_upstream();
    world.apply(begun());
    world.run(mins(3));
    world.start_host();
    world.run(mins(2));
    assert_eq!(world.step("m"), "Create/Processing");
    assert!(world.run_until(mins(4), |world| !world.calls(Verb::CreateVm).is_empty()) >= mins(3));
}

#[test]
fn a_finalizer_from_the_template_does_not_make_a_machine_upstreams() {
    let mut world = World::new();
    world.apply(machine("m").with(json!({"metadata": {"finalizers": ["theirs"]}})));
    world.until_phase("m", Phase::Pending, secs(2));
}

/// A Machine and its Node as upstream keeps them.
fn running_under_upstream() -> World {
    let mut world = under_upstream();
    world.apply(with_id());
    world.cloud.add_vm(Flavour::Aws, "m");
    world.run(mins(30));
    let record = annotation(
        keys::LAST_APPLIED_TEMPLATE,
        r#"{"metadata":{"creationTimestamp":null},"spec":{}}"#,
    );
    let finalizer = json!({"metadata": {"finalizers": [keys::NODE_FINALIZER]}});
    world.patch(Kind::Node, NODE, label(keys::MACHINE_NAME, "m").with(finalizer).with(record));
    let conditions =
        json!({"status": {"conditions": world.json(Kind::Node, NODE)["status"]["conditions"]}});
    world.patch(
        Kind::Machine,
        "m",
        status(&world, "Running", "Create/Successful", "joined").with(conditions),
    );
    world.patch(Kind::Class, "small", json!({"metadata": {"finalizers": [keys::FINALIZER]}}));
    world.patch(
        Kind::Secret,
        "cloud",
        json!({"metadata": {"finalizers": [keys::SECRET_FINALIZER]}}),
    );
    world
}

#[test]
fn a_running_machine_is_taken_over_without_a_write() {
    let mut world = running_under_upstream();
    world.start_host();
    world.assert_silent_for(hours(1));
}

#[test]
fn upstreams_health_clock_goes_on() {
    let mut world = running_under_upstream();
    world.set_condition(NODE, "Ready", "False");
    world.patch(
        Kind::Machine,
        "m",
        status(&world, "Unknown", "HealthCheck/Processing", "unhealthy"),
    );
    world.run(mins(4));
    world.start_host();
    assert_about(world.until_phase("m", Phase::Failed, mins(7)), mins(6));
}

#[test]
fn a_deletion_goes_on_from_every_step() {
    let descriptions = [
        (0, "Deleting machine from cloud provider"),
        (0, MARKERS[0]),
        (1, MARKERS[1]),
        (1, "Drain failed due to - x. Will retry in next sync. Initiate node drain"),
        (2, "Force Drain successful. Delete Volume Attachments"),
        (3, "Drain successful. Initiate VM deletion"),
        (3, "VM deletion failed due to - x. Aborting operation. Initiate VM deletion"),
        (4, "VM deletion was successful. Initiate node object deletion"),
        (
            5,
            "Deletion of Node Object \"x\" is successful. Initiate machine object finalizer removal",
        ),
    ];
    for (steps_done, description) in descriptions {
        let mut world = running_under_upstream();
        world.delete(Kind::Machine, "m");
        world.patch(
            Kind::Machine,
            "m",
            status(&world, "Terminating", "Delete/Processing", description),
        );
        match steps_done {
            0 | 1 => world.apply(pod("p", NODE)),
            2 | 3 => {}
            _ => world.cloud.vm_mut("m").life = Life::Dead,
        }
        if steps_done == 5 {
            world.erase(Kind::Node, NODE);
        }
        world.start_host();
        world.until_gone(Kind::Machine, "m", secs(5));
        assert_nothing_left(&world);
        assert_eq!(world.calls(Verb::Evict).len(), usize::from(steps_done < 2), "{description}");
    }
}

#[test]
fn a_drain_that_upstream_began_keeps_its_deadline() {
    let mut world = running_under_upstream();
    world.apply(pod("guarded", NODE));
    world.apply(budget("strict", "guarded", 0));
    world.delete(Kind::Machine, "m");
    world.patch(Kind::Machine, "m", status(&world, "Terminating", "Delete/Processing", MARKERS[1]));
    world.run(mins(90));
    world.start_host();
    assert_about(world.until_gone(Kind::Machine, "m", mins(31)), mins(30));
    assert_upstream_could_go_on(&world);
}

#[test]
fn a_marker_on_a_machine_that_is_not_terminating_skips_no_step() {
    let mut world = running_under_upstream();
    world.apply(pod("p", NODE));
    world.patch(Kind::Machine, "m", status(&world, "Running", "Delete/Processing", MARKERS[5]));
    world.delete(Kind::Machine, "m");
    world.start_host();
    world.until_gone(Kind::Machine, "m", secs(5));
    assert_nothing_left(&world);
    assert_eq!(world.calls(Verb::Evict).len(), 1);
}

#[test]
fn a_machine_without_the_node_label_is_drained_all_the_same() {
    for id in [json!(ID), Value::Null] {
        let mut world = running_under_upstream();
        world.apply(pod("p", NODE));
        world.patch(
            Kind::Machine,
            "m",
            label(keys::NODE_LABEL, Value::Null).with(spec(json!({"providerID": id}))),
        );
        world.delete(Kind::Machine, "m");
        world.start_host();
        world.until_gone(Kind::Machine, "m", secs(5));
        assert_nothing_left(&world);
        assert_eq!(world.calls(Verb::Evict).len(), 1);
    }
}

#[test]
fn fields_that_the_host_does_not_know_survive_a_machines_life() {
    let novel =
        json!({"spec": {"novel": {"a": 1}}, "status": {"novel": 2, "currentStatus": {"novel": 3}}});
    let mut world = running(machine("m").with(novel));
    world.patch(
        Kind::Node,
        NODE,
        json!({"spec": {"podCIDR": "10.1.0.0/24"}, "status": {"images": [{"sizeBytes": 1}]}}),
    );
    world.on(Verb::DeleteVm).throttle();
    world.delete(Kind::Machine, "m");
    world.run(secs(5));
    let (machine, node) = (world.json(Kind::Machine, "m"), world.json(Kind::Node, NODE));
    assert_eq!(
        [
            &machine["spec"]["novel"]["a"],
            &machine["status"]["novel"],
            &machine["status"]["currentStatus"]["novel"]
        ],
        [1, 2, 3]
    );
    assert!(node["spec"]["podCIDR"].is_string() && node["status"]["images"].is_array());
}

fn restored(flavour: Flavour, prepare: impl FnOnce(&mut World)) -> World {
    let mut world = on(flavour);
    world.apply(deployment("pool", 3));
    world.run(hours(1));
    prepare(&mut world);
    world.forget();
    world.restore();
    world
}

fn is_untouched(world: &World) -> bool {
    world.cloud.vms.len() == 3
        && world.machines().len() == 3
        && world
            .machines()
            .iter()
            .all(|machine| *machine.phase() != Phase::Failed && !machine.metadata.is_deleting())
        && world.nodes().iter().all(|node| node.spec.taints.is_empty())
}

#[test]
fn restored_machines_are_adopted_with_no_launch_taint_token_or_failure() {
    for flavour in FLAVOURS {
        let mut world = restored(flavour, |_| {});
        world.run_while(secs(10), is_untouched);
        assert_eq!(world.count(Phase::Running), 3);
        assert_eq!(world.requests_on(Verb::Create, Kind::Token).len(), 0);
        world.assert_silent_for(hours(2));
    }
}

#[test]
fn a_restored_machine_that_cannot_be_initialized_is_retried_and_never_timed_out() {
    let mut world = restored(Flavour::Aws, |world| {
        world.on(Verb::InitializeVm).fail(Code::Internal, "no route table")
    });
    world.run_while(hours(1), is_untouched);
    world.clear_rules();
    world.run_until(mins(5), |world| world.count(Phase::Running) == 3);
}

#[test]
fn a_restored_machine_without_an_id_is_adopted_by_its_node_while_the_cloud_hides_its_vm() {
    let mut world = restored(Flavour::Aws, |world| {
        world.stop_host();
        let (name, soon) = (world.names(Kind::Machine).remove(0), world.now() + mins(8));
        world.patch(Kind::Machine, &name, spec(json!({"providerID": null})));
        world.cloud.vm_mut(&name).hidden_until = soon;
    });
    world.run_while(mins(15), is_untouched);
    assert_eq!(world.count(Phase::Running), 3);
}

#[test]
fn a_restored_machine_whose_node_is_ill_is_still_replaced() {
    let mut world = restored(Flavour::Aws, |world| world.set_condition(NODE, "Ready", "False"));
    world.until_gone(Kind::Node, NODE, mins(25));
}
