//! Failed Machines that are kept.

use crate::pool::*;

fn auto(limit: u32) -> Value {
    spec(json!({"autoPreserveFailedMachineMax": limit}))
}

fn auto_preserved(world: &World) -> Vec<String> {
    let is_auto = |name: &String| {
        world.machine(name).metadata.annotation(keys::PRESERVE) == Some("auto-preserved")
    };
    world.machine_names().into_iter().filter(is_auto).collect()
}

#[test]
fn a_machine_preserved_by_hand_fills_its_place_and_is_no_failure_of_the_pool() {
    for on_node in [false, true] {
        let mut world = plain_pool(2);
        let kept = world.machine_names().remove(0);
        let (kind, name) = if on_node {
            (Kind::Node, world.node_of(&kept).name().to_owned())
        } else {
            (Kind::Machine, kept.clone())
        };
        world.patch(kind, &name, annotation(keys::PRESERVE, "when-failed"));
        world.fail(&kept);
        world.run(hours(1));

        let status = &world.deployment("pool").status;
        assert_eq!(
            [status.replicas, status.preserved_failed_replicas, status.unavailable_replicas],
            [2, 1, 1]
        );
        assert_eq!((world.cloud.vms.len(), status.failed_machines.len()), (2, 0));
        assert_eq!(world.condition("Available").unwrap().status, "True");
    }
}

#[test]
fn no_more_than_the_limit_are_preserved_when_many_fail_at_once() {
    let mut world = pool(4, auto(2));
    world.stop_host();
    for name in world.machine_names() {
        world.cloud.vm_mut(&name).cut_off = true;
        world.set_condition(world.node_of(&name).name(), "Ready", "Unknown");
        let status =
            json!({"currentStatus": {"phase": "Failed"}, "lastOperation": {"type": "HealthCheck"}});
        world.patch(Kind::Machine, &name, json!({"status": status}));
    }
    let newest = world.machine_names().split_off(2);
    world.start_host();
    world.run(mins(20));
    assert_eq!((auto_preserved(&world), world.count(Phase::Running)), (newest, 2));
    assert_eq!(world.set_of("small").status.auto_preserve_failed_machine_count, 2);

    let newest = auto_preserved(&world).split_off(1);
    world.edit(auto(1));
    world.run(mins(20));
    assert_eq!((auto_preserved(&world), world.count(Phase::Running)), (newest, 3));
}

#[test]
fn a_machine_can_refuse_to_be_preserved() {
    let mut world = pool(1, auto(1));
    let name = world.machine_names().remove(0);
    world.patch(Kind::Machine, &name, annotation(keys::PRESERVE, "false"));
    world.fail(&name);
    world.run(mins(20));
    assert!(!world.exists(Kind::Machine, &name));
}

#[test]
fn at_expiry_the_machine_is_replaced_and_not_preserved_again() {
    for set_is_slow in [false, true] {
        let mut world =
            pool(1, auto(1).with(template_spec(json!({"machinePreserveTimeout": "1h"}))));
        let name = world.machine_names().remove(0);
        world.fail(&name);
        world.run(mins(59));
        assert_eq!(auto_preserved(&world), [name.as_str()]);
        if set_is_slow {
            world.on(Verb::Delete).kind(Kind::Machine).times(5).refuse(429, "too many requests");
        }
        world.run(mins(15));
        assert!(!world.exists(Kind::Machine, &name));
        assert_eq!(world.count(Phase::Running), 1);
    }
}

#[test]
fn a_shrink_takes_preserved_machines_last_and_those_preserved_by_hand_last_of_all() {
    let mut world = pool(3, auto(1));
    let names = world.machine_names();
    world.patch(
        Kind::Machine,
        &names[0],
        annotation(keys::PRESERVE, "now").with(annotation(keys::PRIORITY, "1")),
    );
    world.fail(&names[1]);
    for size in [2, 1] {
        world.run(mins(10));
        world.scale(size);
        world.run(mins(10));
        assert_eq!(world.machine_names(), names[..size as usize]);
    }
}

#[test]
fn a_preserved_failure_in_an_old_set_does_not_stall_a_rollout() {
    for (bounds, least_available) in [(rolling(1, 0), 2), (rolling(1, 1), 2)] {
        let mut world = pool(3, auto(1).with(bounds));
        let name = world.machine_names().remove(0);
        world.fail(&name);
        world.run(mins(10));
        let start = world.history().len();
        world.roll("large");
        world.run(mins(30));
        assert_eq!((world.size_of("small"), &*world.progress()), (0, "NewMachineSetAvailable"));
        assert_eq!(world.extremes_since(start).least_available, least_available);
    }
}

#[test]
fn a_preserved_failure_in_the_current_set_does_not_block_completion() {
    let mut world = pool(4, auto(1).with(spec(json!({"revisionHistoryLimit": 0}))));
    world.roll("large");
    world.run_until(mins(10), |world| world.machines_of("large").len() == 2);
    world.edit(spec(json!({"paused": true})));
    world.run(mins(2));
    let name = world.machines_of("large").remove(0);
    world.fail(&name);
    world.edit(spec(json!({"paused": false})));
    world.run(mins(20));
    assert_eq!((world.progress().as_str(), world.sets().len()), ("NewMachineSetAvailable", 1));
    assert_eq!(auto_preserved(&world), [name]);
}

#[test]
fn a_template_whose_machines_all_fail_and_are_kept_does_not_eat_the_pool() {
    let mut world = pool(3, auto(3));
    world.cloud.launching_by_class.insert("large".to_owned(), Launching::NoCapacity);
    world.roll("large");
    world.run_while(hours(3), |world| world.count(Phase::Running) == 3);
    assert_eq!(auto_preserved(&world).len(), 1);
}

#[test]
fn a_rollout_ends_and_keeps_a_preserved_machine_out_of_service_until_its_time_is_up() {
    let kept_sets = spec(json!({"revisionHistoryLimit": 0}));
    for (wish, strategy) in [("now", json!({})), ("when-failed", json!({})), ("now", recreate())] {
        let mut world = pool(2, strategy.with(kept_sets.clone()));
        let kept = world.machine_names().remove(0);
        let node = world.node_of(&kept).name().to_owned();
        world.apply(pod("web", &node));
        world.patch(Kind::Machine, &kept, annotation(keys::PRESERVE, wish));
        if wish == "when-failed" {
            world.set_condition(&node, "KernelDeadlock", "True");
        }
        for class in ["large", "huge"] {
            world.run(mins(15));
            world.roll(class);
            world.run(mins(15));
            let status = &world.deployment("pool").status;
            assert_eq!(
                [status.replicas, status.updated_replicas, status.available_replicas],
                [2; 3]
            );
            assert_eq!(world.sets().len(), 1);
            assert!(world.cloud.vm(&kept).is_live() && !world.exists(Kind::Pod, "web"));
            assert!(world.node(&node).has_taint(keys::PRESERVED_TAINT));
        }
        world.assert_silent_for(hours(90));
        world.run(hours(7));
        assert_eq!((world.machines().len(), world.cloud.live().count()), (2, 2));
    }
}

#[test]
fn a_machine_that_is_set_aside_goes_with_its_pool() {
    for deletes in [false, true] {
        let mut world = plain_pool(1);
        let kept = world.machine_names().remove(0);
        world.patch(Kind::Machine, &kept, annotation(keys::PRESERVE, "now"));
        world.roll("large");
        world.run(mins(5));
        assert_eq!(world.cloud.live().count(), 2);
        if deletes {
            world.delete(Kind::Deployment, "pool")
        } else {
            world.scale(0)
        }
        world.run_until(mins(5), |world| world.cloud.is_empty());
    }
}

#[test]
fn a_copy_in_the_set_leaves_a_preserved_node_its_shield() {
    let mut world = plain_pool(1);
    let kept = world.machine_names().remove(0);
    let mut copy = as_saved(world.json(Kind::Machine, &kept));
    copy["metadata"]["name"] = json!("copy");
    world.patch(Kind::Machine, &kept, annotation(keys::PRESERVE, "now"));
    world.run(secs(5));
    world.stop_host();
    world.apply(copy);
    world.scale(2);
    world.start_host();
    world.run(mins(5));
    assert!(world.node_of(&kept).metadata.annotation(keys::SCALE_DOWN_DISABLED).is_some());
}

#[test]
fn a_restore_that_ends_a_preservation_puts_the_node_back_into_service() {
    let mut world = plain_pool(1);
    let node = world.node_of(&world.machine_names()[0]).name().to_owned();
    let taint = json!({"key": keys::PRESERVED_TAINT, "effect": "NoSchedule"});
    world.patch(Kind::Node, &node, json!({"spec": {"taints": [taint]}}));
    world.run_until(mins(1), |world| !world.node(&node).has_taint(keys::PRESERVED_TAINT));
}
