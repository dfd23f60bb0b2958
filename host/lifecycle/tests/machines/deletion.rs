use crate::scenes::*;

/// In the order in which upstream looks for them.
pub const MARKERS: [&str; 6] = [
    "Set machine status to termination. Now, getting VM Status",
    "Initiate node drain",
    "Delete Volume Attachments",
    "Initiate VM deletion",
    "Initiate node object deletion",
    "Initiate machine object finalizer removal",
];

#[track_caller]
pub fn assert_nothing_left(world: &World) {
    assert!(
        world.cloud.is_empty(),
        "the cloud holds {:?} and {:?}",
        world.cloud.vms,
        world.cloud.nics
    );
    assert_eq!(
        [Kind::Machine, Kind::Node, Kind::Token].map(|kind| world.all(kind).count()),
        [0; 3]
    );
}

/// Upstream must be able to go on from any status that the host wrote.
#[track_caller]
pub fn assert_upstream_could_go_on(world: &World) {
    let written = world.versions(Kind::Machine, "m").filter(|change| change.by_host);
    for machine in written
        .filter_map(|change| change.after.machine())
        .filter(|each| *each.phase() == Phase::Terminating)
    {
        let text = &machine.status.last_operation.description;
        let found: Vec<_> = MARKERS.iter().filter(|marker| text.contains(*marker)).collect();
        assert!(
            found.len() == 1 && text.ends_with(found[0]),
            "{text:?} must end in its only marker"
        );
        assert_eq!(machine.status.last_operation.kind, OperationType::Delete);
    }
}

#[test]
fn the_steps_run_back_to_back_and_leave_nothing() {
    for (flavour, limit) in [(Flavour::Aws, secs(1)), (Flavour::Azure, secs(7))] {
        let mut world = on(flavour);
        world.bring_up(machine("m"));
        world.delete(Kind::Machine, "m");
        world.until_gone(Kind::Machine, "m", limit);
        assert_nothing_left(&world);
        assert_eq!(world.phases("m").last(), Some(&Phase::Terminating));
        assert_upstream_could_go_on(&world);
    }
}

#[test]
fn a_fault_at_any_request_leaves_nothing_and_drains_first() {
    let faults: [fn(rootstock_simulation::RuleBuilder<'_>); 2] =
        [|request| request.crash(), |request| request.lose_reply()];
    for (flavour, fault) in
        FLAVOURS.into_iter().flat_map(|flavour| faults.map(|fault| (flavour, fault)))
    {
        for spared in 0.. {
            let mut world = on(flavour);
            world.bring_up(machine("m"));
            world.apply(pod("p", world.node_of("m").name()));
            fault(
                world
                    .on_any()
                    .when(|request| !matches!(request.verb, Verb::Probe | Verb::ListVms))
                    .skip(spared)
                    .times(1),
            );
            world.delete(Kind::Machine, "m");
            world.until_gone(Kind::Machine, "m", mins(7));
            assert_nothing_left(&world);
            assert!(world.removed_at(Kind::Pod, "p") <= world.cloud.vm("m").deleted.unwrap());
            assert_upstream_could_go_on(&world);
            if world.requests().iter().all(|request| request.fault.is_none()) {
                assert!(spared > 5);
                break;
            }
        }
    }
}

#[test]
fn a_deletion_at_any_moment_of_a_creation_leaves_nothing() {
    for (flavour, lag) in
        [(Flavour::Aws, 0), (Flavour::Aws, 100), (Flavour::Azure, 0), (Flavour::Azure, 100)]
    {
        for requests in 0..14 {
            let mut world = on(flavour);
            world.cloud.visibility_lag = secs(lag);
            world.run(secs(1));
            world.forget();
            world.apply(machine("m"));
            world.run_until(mins(5), |world| world.requests().len() >= requests);
            world.delete(Kind::Machine, "m");
            world.until_gone(Kind::Machine, "m", mins(6));
            world.run(mins(2));
            assert_nothing_left(&world);
        }
    }
}

#[test]
fn the_node_says_why_it_is_terminating() {
    let cases = [
        (false, "ScaleDown", "Machine Controller is scaling down machine"),
        (true, "Unhealthy", "Machine Controller is terminating failed machine"),
    ];
    for (fails_first, reason, message) in cases {
        let mut world = one_running();
        if fails_first {
            world.set_condition(NODE, "DiskPressure", "True");
            world.until_phase("m", Phase::Failed, mins(11));
        }
        world.on(Verb::DeleteVm).throttle();
        world.delete(Kind::Machine, "m");
        world.after(secs(2), World::restart);
        world.run(secs(5));
        let condition = world.condition(NODE, "Terminating").unwrap();
        assert_eq!(
            (&*condition.status, &*condition.reason, &*condition.message),
            ("True", reason, message)
        );
        assert!(world.node(NODE).spec.unschedulable && world.node(NODE).is_ready());
    }
}

#[test]
fn a_failing_deletion_shows_the_error_and_never_gives_up() {
    let ending = "However, will re-try in the next resync. Initiate VM deletion";
    for code in [Code::Unavailable, Code::PermissionDenied] {
        let mut world = one_running();
        world.on(Verb::DeleteVm).fail(code, "no");
        world.delete(Kind::Machine, "m");
        world.run(hours(3));
        assert_eq!(world.step("m"), "Delete/Failed");
        assert_eq!(
            world.description("m"),
            format!(
                "VM deletion failed due to - machine codes error: code = [{code}] message = [no]. {ending}"
            )
        );
        assert!(world.exists(Kind::Node, NODE) && !world.warnings().is_empty());
        world.clear_rules();
        world.until_gone(Kind::Machine, "m", mins(10));
        assert_nothing_left(&world);
    }
}

#[test]
fn a_marker_in_the_clouds_words_skips_no_step() {
    let mut world = one_running();
    world.on(Verb::DeleteVm).times(3).fail(Code::Unavailable, &MARKERS.join(" "));
    world.after(secs(1), World::restart);
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", mins(2));
    assert_nothing_left(&world);
    assert_upstream_could_go_on(&world);
}

#[test]
fn one_protected_vm_holds_up_no_other_and_shows_the_reason() {
    let mut world = World::new();
    for number in 0..100 {
        world.apply(machine(&format!("m{number}")));
    }
    world.run(mins(1));
    world.cloud.vm_mut("m7").protected = true;
    for name in world.names(Kind::Machine) {
        world.delete(Kind::Machine, &name);
    }
    world.run(secs(10));
    assert_eq!(world.names(Kind::Machine), ["m7"]);
    assert_mentions(&world.description("m7"), "protected from termination");
}

/// The launch took effect, its reply was lost, and the Machine is deleted before the next try.
fn deleted_without_id(lag: Duration) -> World {
    let mut world = World::new();
    world.cloud.visibility_lag = lag;
    world.patch(Kind::Secret, "cloud", data("userData", "joins without a token"));
    world.on(Verb::CreateVm).lose_reply();
    world.apply(machine("m"));
    world.run_until(secs(5), |world| !world.cloud.vms.is_empty());
    world.delete(Kind::Machine, "m");
    world
}

#[test]
fn no_status_error_blocks_deletion() {
    for code in [Code::InvalidArgument, Code::OutOfRange, Code::Unavailable, Code::Uninitialized] {
        let mut world = deleted_without_id(Duration::ZERO);
        world.on(Verb::VmStatus).fail(code, "who knows");
        world.until_gone(Kind::Machine, "m", secs(30));
        assert_nothing_left(&world);
    }
}

#[test]
fn no_unrelated_fault_of_the_class_blocks_deletion() {
    let mut world = one_running();
    world.patch(
        Kind::Class,
        "small",
        json!({"providerSpec": {"errors": ["ami: is required"]}, "nodeTemplate": {"zone": ""}}),
    );
    world.patch(Kind::Secret, "cloud", json!({"data": {"userData": null}}));
    world.on(Verb::Validate).skip(1).fail(Code::Internal, "the driver trapped");
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(5));
    assert_nothing_left(&world);
}

#[test]
fn a_driver_that_cannot_validate_is_still_asked_to_delete() {
    let mut world = one_running();
    world.on(Verb::Validate).fail(Code::Internal, "the driver trapped");
    world.restart();
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(30));
    assert_nothing_left(&world);
}

#[test]
fn a_vm_that_shows_late_is_found_drained_and_deleted_with_its_node() {
    let mut world = deleted_without_id(mins(3));
    world.run(secs(5));
    world.restart();
    world.run(mins(1));
    world.apply(pod("p", NODE));
    world.until_gone(Kind::Machine, "m", mins(3));
    assert_nothing_left(&world);
    assert_eq!(world.calls(Verb::Evict).len(), 1);
}

#[test]
fn nothing_found_is_repeated_until_the_window_has_passed_since_the_last_launch_request() {
    let mut world = World::new();
    world.on(Verb::CreateVm).fail_with(driver::Error::new(Code::DeadlineExceeded, "no reply"));
    world.apply(machine("m"));
    world.run(mins(2));
    world.delete(Kind::Machine, "m");
    world.run(mins(2));
    assert_eq!(world.step("m"), "Delete/Processing");
    world.until_gone(Kind::Machine, "m", mins(4));
    let waited = world.since(world.calls(Verb::CreateVm).last().unwrap().sent);
    assert!(waited >= mins(5) && waited < mins(5) + secs(20), "{waited:?}");
    let tries = world.calls(Verb::DeleteVm).len();
    assert!((12..=23).contains(&tries), "{tries} tries");
}

#[test]
fn a_new_leader_waits_a_whole_window_for_a_machine_without_an_id() {
    let mut world = World::new();
    world.on(Verb::CreateVm).fail(Code::InvalidArgument, "no such image");
    world.apply(machine("m"));
    world.run(mins(40));
    world.restart();
    world.delete(Kind::Machine, "m");
    assert!(world.until_gone(Kind::Machine, "m", mins(6)) >= mins(5));
}

#[test]
fn an_old_machine_whose_vm_is_long_gone_needs_no_wait() {
    let mut world = one_running();
    world.run(hours(1));
    world.cloud.vm_mut("m").life = Life::Gone;
    world.run_until(mins(1), |world| !world.node(NODE).is_ready());
    world.restart();
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(5));
    assert_nothing_left(&world);
}

#[test]
fn a_missing_class_or_secret_is_named_and_its_return_finishes_the_deletion() {
    for (kind, name, object) in
        [(Kind::Class, "small", class("small")), (Kind::Secret, "cloud", secret("cloud"))]
    {
        let mut world = one_running();
        world.erase(kind, name);
        world.delete(Kind::Machine, "m");
        world.run(hours(3));
        assert_mentions(&world.description("m"), name);
        assert_upstream_could_go_on(&world);
        world.apply(object);
        world.until_gone(Kind::Machine, "m", secs(2));
        assert_nothing_left(&world);
    }
}

#[test]
fn others_finalizers_are_left_and_cause_no_more_work() {
    let mut world = running(machine("m").with(json!({"metadata": {"finalizers": ["theirs"]}})));
    world.patch(
        Kind::Node,
        NODE,
        json!({"metadata": {"finalizers": [keys::NODE_FINALIZER, "theirs"]}}),
    );
    world.delete(Kind::Machine, "m");
    world.run(secs(5));
    assert_eq!(world.meta(Kind::Machine, "m").finalizers, ["theirs"]);
    assert_eq!(world.meta(Kind::Node, NODE).finalizers, ["theirs"]);
    assert!(world.cloud.is_empty() && world.meta(Kind::Node, NODE).is_deleting());
    world.assert_silent_for(mins(10));
}

#[test]
fn a_node_that_joined_while_the_watch_was_broken_is_drained_and_removed() {
    for forced in [false, true] {
        let mut world = World::new();
        world.break_watch(Kind::Node);
        world.apply(machine("m").with(label(keys::FORCE_DELETION, forced.to_string())));
        world.run(mins(2));
        world.apply(pod("p", NODE));
        world.delete(Kind::Machine, "m");
        world.run(mins(5));
        assert_eq!(world.cloud.is_empty(), forced);
        if !forced {
            assert_mentions(&world.description("m"), "watch on Nodes");
            world.resume_watch(Kind::Node);
            world.until_gone(Kind::Machine, "m", secs(5));
            assert_nothing_left(&world);
            assert_eq!(world.calls(Verb::Evict).len(), 1);
        }
    }
}

#[test]
fn a_vm_whose_id_cannot_be_saved_is_drained_all_the_same() {
    let mut world = World::new();
    world.apply(machine("m"));
    world.run_until(secs(5), |world| !world.cloud.vms.is_empty());
    world.on(Verb::Patch).kind(Kind::Machine).refuse(500, "etcd is full");
    world.run(mins(1));
    world.apply(pod("p", NODE));
    world.delete(Kind::Machine, "m");
    world.run(mins(1));
    world.clear_rules();
    world.until_gone(Kind::Machine, "m", mins(1));
    assert_nothing_left(&world);
    assert_eq!(world.calls(Verb::Evict).len(), 1);
}

#[test]
fn a_node_without_an_id_is_drained_even_if_its_name_cannot_be_saved() {
    let mut world = World::new();
    world.cluster.provider_id_lag = mins(10);
    world.apply(machine("m"));
    world.run_until(secs(5), |world| !world.cloud.vms.is_empty());
    world.on(Verb::Patch).kind(Kind::Machine).refuse(500, "etcd is full");
    world.run(mins(1));
    world.apply(pod("p", NODE));
    world.delete(Kind::Machine, "m");
    world.run_until(mins(3), |world| world.cloud.is_empty());
    assert_eq!(world.calls(Verb::Evict).len(), 1);
}

#[test]
fn a_node_that_surfaces_while_no_status_can_be_written_is_not_taken_for_drained() {
    let mut world = deleted_without_id(mins(2));
    world.run(mins(1));
    world.apply(pod("p", NODE));
    world.stop_api(Cluster::Control);
    world.run(mins(3));
    world.start_api(Cluster::Control);
    world.until_gone(Kind::Machine, "m", mins(1));
    assert_nothing_left(&world);
    assert_eq!(world.calls(Verb::Evict).len(), 1);
}
