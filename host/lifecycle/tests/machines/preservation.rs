use jiff::Timestamp;

use crate::scenes::*;

fn preserving(value: &str) -> Value {
    machine("m")
        .with(annotation(keys::PRESERVE, value))
        .with(spec(json!({"machinePreserveTimeout": "2h"})))
}

fn expiry(world: &World) -> Option<Timestamp> {
    world.machine("m").status.current_status.preserve_expiry_time
}

fn value_on(world: &World, kind: Kind) -> Option<&str> {
    world.meta(kind, if kind == Kind::Node { NODE } else { "m" }).annotation(keys::PRESERVE)
}

fn shields(world: &World) -> [Option<&str>; 2] {
    [keys::SCALE_DOWN_DISABLED, keys::SCALE_DOWN_DISABLED_BY_US]
        .map(|key| world.meta(Kind::Node, NODE).annotation(key))
}

fn fail(world: &mut World) {
    world.set_condition(NODE, "DiskPressure", "True");
    world.until_phase("m", Phase::Failed, mins(11));
    world.run(secs(10));
}

fn recover(world: &mut World) {
    world.set_condition(NODE, "DiskPressure", "False");
    world.run(secs(2));
    assert_eq!(world.phase("m"), Phase::Running);
}

fn annotate(world: &mut World, kind: Kind, value: impl Into<Value>) {
    world.patch(
        kind,
        if kind == Kind::Node { NODE } else { "m" },
        annotation(keys::PRESERVE, value),
    );
    world.run(secs(2));
}

#[track_caller]
fn assert_stopped(world: &mut World) {
    let condition = world.condition(NODE, "Preserved").unwrap();
    assert_eq!((&*condition.status, &*condition.reason), ("False", "Preservation stopped."));
    assert_eq!((expiry(world), shields(world)), (None, [None, None]));
    assert!(!world.node(NODE).has_taint(keys::PRESERVED_TAINT));
    world.assert_silent_for(mins(5));
}

#[test]
fn now_preserves_a_running_machine_without_draining_it() {
    let mut world = one_running();
    world.apply(pod("p", NODE));
    annotate(&mut world, Kind::Machine, "now");
    assert_about(world.since(expiry(&world).unwrap()) + secs(2), hours(96));
    assert_eq!(shields(&world), [Some("true"), Some("true")]);
    let condition = world.condition(NODE, "Preserved").unwrap();
    assert_eq!((&*condition.status, &*condition.reason), ("True", "Preserved by user."));
    assert!(
        condition.message.starts_with("Machine preserved until 2030-01-05"),
        "{}",
        condition.message
    );
    world.assert_silent_for(hours(1));
    assert!(world.exists(Kind::Pod, "p") && world.node(NODE).spec.taints.is_empty());
}

#[test]
fn a_failed_machine_is_tainted_and_drained_once_with_no_cordon() {
    for (value, reason) in [("when-failed", "Preserved by user."), ("now", "Preserved by user.")] {
        let mut world = running(preserving(value));
        world.apply(pod("p", NODE));
        assert_eq!(expiry(&world).is_some(), value == "now");
        fail(&mut world);
        let node = world.node(NODE);
        let taint =
            node.spec.taints.iter().find(|taint| taint.key == keys::PRESERVED_TAINT).unwrap();
        assert!(
            taint.effect == "NoSchedule" && taint.time_added.is_some() && !node.spec.unschedulable
        );
        let condition = node.condition("Preserved").unwrap();
        assert_eq!((&*condition.status, &*condition.reason), ("True", reason));
        assert!(
            condition
                .message
                .starts_with("Preserved node drained successfully. Machine preserved until")
        );
        assert!(!world.exists(Kind::Pod, "p"));

        world.apply(pod("debugger", NODE));
        world.restart();
        world.assert_silent_for(mins(30));
    }
}

#[test]
fn a_drain_that_is_blocked_says_so_and_is_retried_promptly() {
    let mut world = running(preserving("when-failed"));
    world.apply(pod("guarded", NODE));
    world.apply(budget("strict", "guarded", 0));
    fail(&mut world);
    world.run(mins(3));
    let condition = world.condition(NODE, "Preserved").unwrap();
    assert!(
        condition.status == "False"
            && condition.message.starts_with("Preserved node could not be drained. ")
    );
    world.delete(Kind::Budget, "strict");
    world.run_until(secs(25), |world| world.condition(NODE, "Preserved").unwrap().status == "True");
}

#[test]
fn on_recovery_now_goes_on_without_the_taint() {
    let mut world = running(preserving("now"));
    let first = expiry(&world);
    fail(&mut world);
    recover(&mut world);
    assert!(expiry(&world) == first && !world.node(NODE).has_taint(keys::PRESERVED_TAINT));
    world.apply(pod("p", NODE));
    fail(&mut world);
    assert!(!world.exists(Kind::Pod, "p"), "a second failure is drained too");
}

#[test]
fn on_recovery_when_failed_stops_and_stays_for_next_time() {
    let mut world = running(preserving("when-failed"));
    fail(&mut world);
    recover(&mut world);
    assert_stopped(&mut world);
    assert_eq!(value_on(&world, Kind::Machine), Some("when-failed"));
}

#[test]
fn on_recovery_auto_preserved_stops_and_goes() {
    let mut world = one_running();
    fail(&mut world);
    annotate(&mut world, Kind::Machine, "auto-preserved");
    assert_eq!(world.condition(NODE, "Preserved").unwrap().reason, "Preserved by MCM.");
    recover(&mut world);
    assert_stopped(&mut world);
    assert_eq!(value_on(&world, Kind::Machine), None);
}

#[test]
fn expiry_stops_it_on_time_and_removes_the_annotations() {
    for kind in [Kind::Machine, Kind::Node] {
        let mut world = running(preserving("false"));
        annotate(&mut world, kind, "now");
        world.after(hours(1), World::restart);
        assert_about(
            world.run_until(hours(3), |world| expiry(world).is_none()) + secs(2),
            hours(2),
        );
        world.run(secs(1));
        assert_stopped(&mut world);
        assert_eq!((value_on(&world, Kind::Machine), value_on(&world, Kind::Node)), (None, None));
        assert_eq!(world.meta(Kind::Machine, "m").annotation(keys::LAST_APPLIED_PRESERVE), None);
    }
}

#[test]
fn a_crash_at_any_point_of_an_expiry_does_not_preserve_anew() {
    for spared in 0..6 {
        let mut world = running(preserving("false"));
        annotate(&mut world, Kind::Node, "now");
        world.on_any().when(Request::is_api_write).skip(spared).times(1).crash();
        world.run(hours(2) + mins(1));
        assert_stopped(&mut world);
    }
}

#[test]
fn a_user_may_move_the_expiry() {
    let mut world = running(preserving("now"));
    world.patch(
        Kind::Machine,
        "m",
        json!({"status": {"currentStatus": {"preserveExpiryTime": world.now() + hours(5)}}}),
    );
    assert_about(world.run_until(hours(6), |world| expiry(world).is_none()), hours(5));
}

#[test]
fn false_or_no_value_stops_it() {
    for value in [json!("false"), Value::Null, json!("nonsense")] {
        let mut world = running(preserving("now"));
        annotate(&mut world, Kind::Machine, value.clone());
        assert_stopped(&mut world);
        assert!(value != "false" || value_on(&world, Kind::Machine) == Some("false"));
    }
}

#[test]
fn the_nodes_value_governs_and_its_removal_counts() {
    let mut world = running(preserving("false"));
    annotate(&mut world, Kind::Node, "now");
    assert!(expiry(&world).is_some());
    assert_eq!(value_on(&world, Kind::Machine), None);
    assert_eq!(world.meta(Kind::Machine, "m").annotation(keys::LAST_APPLIED_PRESERVE), Some("now"));
    annotate(&mut world, Kind::Node, Value::Null);
    assert_stopped(&mut world);
}

#[test]
fn an_invalid_value_on_the_node_counts_as_absent() {
    let mut world = running(preserving("now"));
    annotate(&mut world, Kind::Node, "nonsense");
    assert!(expiry(&world).is_some());
    world.run_until(hours(2), |world| expiry(world).is_none());
}

#[test]
fn a_users_own_scale_down_annotation_is_left() {
    let mut world = one_running();
    world.patch(Kind::Node, NODE, annotation(keys::SCALE_DOWN_DISABLED, "true"));
    for value in ["now", "false"] {
        annotate(&mut world, Kind::Machine, value);
        assert_eq!(shields(&world), [Some("true"), None]);
    }
}

#[test]
fn starting_and_stopping_leave_the_health_clock_alone() {
    let mut world = one_running();
    world.set_condition(NODE, "Ready", "False");
    world
        .after(mins(3), |world| world.patch(Kind::Machine, "m", annotation(keys::PRESERVE, "now")));
    world.after(mins(6), |world| {
        world.patch(Kind::Machine, "m", annotation(keys::PRESERVE, "false"))
    });
    assert_about(world.until_phase("m", Phase::Failed, mins(20)), mins(10));
}

#[test]
fn an_explicit_deletion_goes_ahead_and_clears_the_expiry() {
    let mut world = running(preserving("now"));
    world.delete(Kind::Machine, "m");
    world.until_phase("m", Phase::Terminating, secs(1));
    assert_eq!(expiry(&world), None);
    world.until_gone(Kind::Machine, "m", secs(2));
}

#[test]
fn the_vm_of_a_preserved_machine_without_an_id_lives_until_preservation_ends() {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.on(Verb::CreateVm).lose_reply();
    world.on(Verb::VmStatus).skip(1).fail(Code::Unavailable, "later");
    let template = preserving("when-failed")
        .with(json!({"metadata": {"name": null}, "kind": null, "apiVersion": null}));
    world.apply(set("pool", 1).with(spec(json!({"template": template}))));
    world.run_until(mins(21), |world| world.count(Phase::Failed) == 1);
    world.clear_rules();
    world.run_while(hours(2) - secs(5), |world| {
        world.cloud.vms[0].is_live() && world.cloud.vms.len() == 1
    });
    world.run_until(secs(30), |world| !world.cloud.vms[0].is_live());
}

#[test]
fn a_pod_of_a_preserved_machine_keeps_its_name_while_the_vm_may_run_it() {
    let mut world = running(machine("m").with(annotation(keys::PRESERVE, "when-failed")));
    world.apply(pod("db-0", NODE).with(controlled_by("StatefulSet")));
    let uid = world.meta(Kind::Pod, "db-0").uid.clone();
    world.cloud.vm_mut("m").cut_off = true;
    world.until_phase("m", Phase::Failed, mins(15));
    world.run(hours(3));
    let pod = world.meta(Kind::Pod, "db-0");
    assert!(pod.uid == uid && pod.is_deleting());
}
