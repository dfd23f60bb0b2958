use crate::scenes::*;

#[test]
fn each_default_condition_makes_a_machine_unknown_until_it_clears() {
    let bad = ["KernelDeadlock", "ReadonlyFilesystem", "DiskPressure", "NetworkUnavailable"];
    let cases = bad.iter().flat_map(|kind| [(*kind, "True", "False"), (*kind, "Unknown", "False")]);
    let mut world = one_running();
    for (kind, ill, well) in cases.chain([("Ready", "False", "True")]) {
        world.set_condition(NODE, kind, ill);
        world.until_phase("m", Phase::Unknown, secs(1));
        assert_eq!(world.step("m"), "HealthCheck/Processing");
        assert_mentions(
            &world.description("m"),
            "Machine m is unhealthy - changing MachinePhase to Unknown. Node conditions: ",
        );

        world.set_condition(NODE, kind, well);
        world.until_phase("m", Phase::Running, secs(1));
        assert_eq!(world.step("m"), "HealthCheck/Successful");
        assert_eq!(world.description("m"), "Machine m successfully re-joined the cluster");
    }
}

#[test]
fn a_machines_own_conditions_replace_the_flags() {
    let mut world = running(machine("m").with(spec(json!({"nodeConditions": "Rust,Mould"}))));
    world.set_condition(NODE, "DiskPressure", "True");
    world.set_condition(NODE, "mould", "True");
    world.stays("m", Phase::Running, mins(1));
    world.set_condition(NODE, "Mould", "True");
    world.until_phase("m", Phase::Unknown, secs(1));
}

#[test]
fn a_node_without_conditions_is_unhealthy() {
    let mut world = one_running();
    world.patch(Kind::Node, NODE, json!({"status": {"conditions": null}}));
    world.until_phase("m", Phase::Unknown, secs(1));
}

#[test]
fn conditions_are_copied_when_they_change_and_heartbeats_cause_no_write() {
    let mut world = one_running();
    world.set_condition(NODE, "MemoryPressure", "True");
    world.run(secs(5));
    let kinds: Vec<_> =
        world.machine("m").status.conditions.iter().map(|each| each.kind.clone()).collect();
    assert_eq!(
        (kinds, world.phase("m")),
        (vec!["Ready".to_owned(), "MemoryPressure".to_owned()], Phase::Running)
    );
    world.set_condition(NODE, "Ready", "True");
    world.assert_silent_for(mins(1));
}

#[test]
fn the_health_timeout_counts_from_entry_into_unknown_whatever_happens_meanwhile() {
    let mut world = one_running();
    world.run(mins(30));
    world.set_condition(NODE, "Ready", "False");
    world.after(mins(3), |world| world.set_condition(NODE, "DiskPressure", "True"));
    world.after(mins(6), World::restart);
    assert_about(world.until_phase("m", Phase::Failed, mins(11)), mins(10));
    assert_eq!(world.step("m"), "HealthCheck/Failed");
    assert_mentions(
        &world.description("m"),
        "Machine m health checks failing since last 10m0s minutes. Updating machine phase to Failed.",
    );
}

#[test]
fn a_recovery_restarts_the_clock() {
    let mut world = running(machine("m").with(spec(json!({"healthTimeout": "3m"}))));
    for status in ["False", "True"] {
        world.set_condition(NODE, "Ready", status);
        world.run(mins(2));
    }
    world.set_condition(NODE, "Ready", "False");
    assert_about(world.until_phase("m", Phase::Failed, mins(4)), mins(3));
}

#[test]
fn the_health_timeout_can_be_disabled() {
    let mut world = running(machine("m").with(spec(json!({"disableHealthTimeout": true}))));
    world.set_condition(NODE, "Ready", "False");
    world.run(secs(1));
    world.stays("m", Phase::Unknown, hours(3));
}

#[test]
fn a_failed_machine_without_an_owner_keeps_its_vm_and_can_recover() {
    let mut world = one_running();
    world.set_condition(NODE, "Ready", "False");
    world.until_phase("m", Phase::Failed, mins(11));
    world.stays("m", Phase::Failed, hours(2));
    assert_eq!(world.cloud.live().count(), 1);
    world.set_condition(NODE, "Ready", "True");
    world.until_phase("m", Phase::Running, secs(1));
}

#[test]
fn deleting_a_node_deletes_its_machine_and_the_node_is_held_until_the_vm_has_gone() {
    let mut world = running(machine("m").with(annotation(keys::PRESERVE, "now")));
    world.on(Verb::DeleteVm).delay(secs(30));
    world.delete(Kind::Node, NODE);
    world.until_gone(Kind::Node, NODE, secs(35));
    assert!(world.cloud.is_empty());
    world.until_gone(Kind::Machine, "m", secs(1));
}

#[test]
fn a_node_that_is_stripped_of_its_finalizer_and_deleted_takes_its_machine_along() {
    let mut world = one_running();
    world.patch(Kind::Node, NODE, json!({"metadata": {"finalizers": null}}));
    world.delete(Kind::Node, NODE);
    world.until_gone(Kind::Machine, "m", secs(10));
    assert!(world.cloud.is_empty());
}

#[test]
fn a_node_that_is_lost_with_its_finalizer_as_in_an_etcd_restore_deletes_no_machine() {
    let mut world = one_running();
    world.erase(Kind::Node, NODE);
    world.until_phase("m", Phase::Unknown, secs(1));
    assert_mentions(&world.description("m"), "Node object went missing. Machine m is unhealthy");
    world.stays("m", Phase::Unknown, mins(9));
}

#[test]
fn a_status_meant_for_one_machine_does_not_land_on_a_successor_of_its_name() {
    let mut world = one_running();
    world.lag_watch(Kind::Machine, secs(10));
    world.erase(Kind::Machine, "m");
    world.apply(machine("m"));
    world.set_condition(NODE, "Ready", "False");
    world.stays("m", Phase::Unset, secs(9));
}

#[test]
fn a_node_that_went_while_no_host_ran_does_not_leave_its_machine_running() {
    let mut world = one_running();
    world.stop_host();
    world.erase(Kind::Node, NODE);
    world.start_host();
    world.run_until(secs(10), |world| world.count(Phase::Running) == 0);
}

fn three_ill() -> World {
    let mut world = World::new();
    world.apply(set("pool", 3));
    world.run_until(mins(2), |world| world.count(Phase::Running) == 3);
    for node in world.nodes() {
        world.set_condition(node.name(), "Ready", "False");
    }
    world
}

#[test]
fn a_pool_is_repaired_one_machine_at_a_time() {
    let mut world = three_ill();
    world.on(Verb::DeleteVm).delay(secs(50));
    world.run(secs(1));
    let mut ill = 3;
    world.run_while(mins(20), |world| {
        let before = std::mem::replace(&mut ill, world.count(Phase::Unknown));
        ill == before
            || (ill == before - 1
                && world.machines().len() == 3
                && world.count(Phase::Running) == 3 - before)
    });
    assert_eq!(world.count(Phase::Running), 3);
}

#[test]
fn neither_a_lagging_cache_nor_a_lost_reply_lets_two_fail_at_once() {
    let mut world = World::new();
    for name in ["a", "b", "c"] {
        world.bring_up(in_pool(name));
    }
    for node in world.nodes() {
        world.set_condition(node.name(), "Ready", "False");
    }
    world.run(mins(9));
    world.lag_watch(Kind::Machine, secs(30));
    world.on(Verb::PatchStatus).times(1).lose_reply();
    world.run(mins(30));
    assert_eq!((world.count(Phase::Failed), world.count(Phase::Unknown)), (1, 2));
}

#[test]
fn a_machine_that_waits_its_turn_says_so_and_goes_as_soon_as_it_comes() {
    let mut world = running(in_pool("m"));
    world.cloud.launching = Launching::NeverJoins;
    world.apply(in_pool("newcomer"));
    world.set_condition(NODE, "Ready", "False");
    world.run(mins(15));
    assert_eq!(world.phase("m"), Phase::Unknown);
    assert_mentions(&world.description("m"), "Waiting for its turn");
    world.cloud.vm_mut("newcomer").cut_off = false;
    world.until_phase("m", Phase::Failed, secs(6));
}

#[test]
fn pools_fail_side_by_side_and_machines_of_none_count_as_one() {
    let mut world = World::new();
    for machine in [
        in_pool("a"),
        machine("b").with(label(keys::POOL_LABEL, "other")),
        machine("c"),
        machine("d"),
    ] {
        world.bring_up(machine);
    }
    for node in world.nodes() {
        world.set_condition(node.name(), "Ready", "False");
    }
    world.run(mins(10) + secs(3));
    assert_eq!(world.count(Phase::Failed), 3);
}

#[test]
fn a_preserved_failure_does_not_hold_up_the_next() {
    let mut world = World::new();
    for name in ["a", "b"] {
        world.bring_up(in_pool(name).with(annotation(keys::PRESERVE, "when-failed")));
    }
    for node in world.nodes() {
        world.set_condition(node.name(), "Ready", "False");
    }
    world.run_until(mins(11), |world| world.count(Phase::Failed) == 2);
}
