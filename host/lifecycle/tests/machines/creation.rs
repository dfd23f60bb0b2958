use crate::scenes::*;

#[test]
fn a_machine_goes_through_pending_to_running() {
    for flavour in FLAVOURS {
        let mut world = on(flavour);
        world.apply(machine("m"));
        world.until_phase("m", Phase::Pending, secs(15));
        assert_eq!(world.step("m"), "Create/Processing");
        assert!(world.description("m").starts_with("Creating machine on cloud provider"));
        assert!(world.machine("m").status.current_status.timeout_active);

        world.until_phase("m", Phase::Running, secs(35));
        assert_eq!(world.phases("m"), [Phase::Unset, Phase::Pending, Phase::Running]);
        assert_eq!(world.step("m"), "Create/Successful");
        assert_mentions(&world.description("m"), "Machine m successfully joined the cluster in 3");
        assert!(!world.machine("m").status.current_status.timeout_active);
    }
}

#[test]
fn the_machine_records_its_vm_its_node_its_priority_and_its_join_time() {
    let machine = one_running().machine("m");
    assert_eq!(machine.provider_id(), Some("aws:///eu-west-1/i-0001"));
    assert_eq!(machine.node_name(), Some(NODE));
    assert_eq!(machine.metadata.annotation(keys::PRIORITY), Some("3"));
    assert_mentions(&machine.status.last_operation.description, "joined the cluster in 3");
}

#[test]
fn drivers_see_that_a_node_has_joined() {
    let mut world = World::new();
    let join_duration = |world: &World| {
        let shown = rootstock_lifecycle::driver::Machine::of(&world.machine("m"));
        shown.annotations.get("node.machine.sapcloud.io/machine-join-duration").cloned()
    };
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(15));
    assert_eq!(join_duration(&world), None);
    world.until_phase("m", Phase::Running, secs(35));
    assert!(join_duration(&world).unwrap().starts_with('3'));
}

#[test]
fn a_priority_that_is_set_is_kept() {
    let world = running(machine("m").with(annotation(keys::PRIORITY, "5")));
    assert_eq!(world.machine("m").metadata.annotation(keys::PRIORITY), Some("5"));
}

#[test]
fn nothing_is_launched_before_the_finalizer_and_the_mark_are_stored() {
    let mut world = World::new();
    world.on(Verb::Patch).kind(Kind::Machine).refuse(500, "etcd is full");
    world.apply(machine("m"));
    world.run(mins(2));
    assert!(world.cloud.is_empty());

    world.clear_rules();
    world
        .run_until(secs(15), |world| world.meta(Kind::Machine, "m").has_finalizer(keys::FINALIZER));
    assert!(world.meta(Kind::Machine, "m").annotation(keys::BEGUN).is_some());
    world.until_phase("m", Phase::Running, mins(1));
}

#[test]
fn the_credentials_secret_wins_over_the_other() {
    let mut world = World::new();
    world.apply(
        secret("keys").with(data("accessKey", "newer")).with(json!({"data": {"userData": null}})),
    );
    world.patch(
        Kind::Class,
        "small",
        json!({"credentialsSecretRef": {"name": "keys", "namespace": "default"}}),
    );
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(5));
    let secret = &world.calls(Verb::CreateVm)[0].call().unwrap().class.secret;
    assert_eq!(secret["accessKey"].0, b"newer");
    assert!(secret.contains_key("userData"));
}

#[test]
fn plain_and_encoded_placeholders_are_all_replaced() {
    let mut world = World::new();
    let text = "<<MACHINE_NAME>> <<MACHINE_NAME>> %3C%3CMACHINE_NAME%3E%3E <<BOOTSTRAP_TOKEN>> %3C%3CBOOTSTRAP_TOKEN%3E%3E";
    world.patch(Kind::Secret, "cloud", data("userData", text));
    world.bring_up(machine("m"));
    let words: Vec<&str> = world.cloud.vm("m").user_data.split(' ').collect();
    assert_eq!(words[..3], ["m", "m", "m"]);
    assert_eq!((words[3].len(), words[3]), (6 + 1 + 16, words[4]));
}

#[test]
fn user_data_needs_no_placeholder() {
    let mut world = World::new();
    world.patch(Kind::Secret, "cloud", data("userData", "#!/bin/sh"));
    world.bring_up(machine("m"));
    assert_eq!(world.cloud.vm("m").user_data, "#!/bin/sh");
}

#[test]
fn a_refused_launch_shows_its_code_and_message_and_is_retried() {
    let mut world = World::new();
    world.on(Verb::CreateVm).times(1).fail(Code::PermissionDenied, "not [allowed]");
    world.apply(machine("m"));
    world.until_phase("m", Phase::CrashLoopBackOff, secs(5));
    assert_eq!(world.step("m"), "Create/Failed");
    assert_eq!(world.operation("m").error_code, "PermissionDenied");
    assert_eq!(
        world.description("m"),
        "Cloud provider message - machine codes error: code = [PermissionDenied] message = [not [allowed]]"
    );

    world.until_phase("m", Phase::Running, mins(4));
    assert_eq!(world.operation("m").error_code, "");
}

#[test]
fn a_transient_error_is_retried_within_seconds() {
    for code in [Code::Unknown, Code::DeadlineExceeded, Code::Aborted, Code::Unavailable] {
        let mut world = World::new();
        world.on(Verb::CreateVm).times(1).fail(code, "try later");
        world.apply(machine("m"));
        world.until_phase("m", Phase::Pending, secs(7));
    }
}

#[test]
fn an_error_that_repeats_with_new_request_ids_is_written_once() {
    let mut world = World::new();
    for attempt in 0..200 {
        let message =
            format!("the service is unavailable, please try again later (request {attempt})");
        world.on(Verb::CreateVm).times(1).fail(Code::Unavailable, &message);
    }
    world.apply(machine("m"));
    world.until_phase("m", Phase::CrashLoopBackOff, secs(5));
    world.run(secs(1));
    world.forget();
    world.run(mins(10));
    assert!(world.calls(Verb::CreateVm).len() > 2);
    assert_eq!(world.requests_on(Verb::PatchStatus, Kind::Machine).len(), 0);
}

#[test]
fn a_launch_that_fails_for_ever_fails_the_machine_on_time_and_ends_creation() {
    let mut world = World::new();
    world.on(Verb::CreateVm).fail(Code::InvalidArgument, "no such image");
    world.apply(machine("m"));
    assert_about(world.until_phase("m", Phase::Failed, mins(21)), mins(20));
    assert_eq!(world.step("m"), "Create/Failed");
    assert_mentions(&world.description("m"), "no such image");

    world.clear_rules();
    world.restart();
    world.stays("m", Phase::Failed, hours(1));
    assert!(world.cloud.is_empty());
}

#[test]
fn a_node_that_never_joins_fails_the_machine_on_time_also_across_a_restart() {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.after(mins(7), World::restart);
    world.apply(machine("m"));
    assert_about(world.until_phase("m", Phase::Failed, mins(21)), mins(20));
    assert_eq!(world.step("m"), "Create/Failed");
    assert_mentions(
        &world.description("m"),
        "Machine m failed to join the cluster in 20m0s minutes.",
    );
}

#[test]
fn the_timeout_annotation_outranks_the_spec_unless_it_is_malformed() {
    for (text, expected) in [("3m", mins(3)), ("soon", mins(5))] {
        let mut world = World::new();
        world.cloud.launching = Launching::NeverJoins;
        let timeout = annotation(keys::EFFECTIVE_CREATION_TIMEOUT, text);
        world.apply(machine("m").with(spec(json!({"creationTimeout": "5m"}))).with(timeout));
        assert_about(world.until_phase("m", Phase::Failed, mins(6)), expected);
    }
}

#[test]
fn any_step_that_fails_for_ever_ends_in_failed_at_the_timeout() {
    for (verb, is_api) in
        [(Verb::Validate, false), (Verb::InitializeVm, false), (Verb::Create, true)]
    {
        let mut world = World::new();
        if is_api {
            world.on(verb).refuse(403, "it is broken")
        } else {
            world.on(verb).fail(Code::Internal, "it is broken")
        }
        world.apply(machine("m"));
        world.run(mins(2));
        assert_mentions(&world.description("m"), "it is broken");
        assert!(world.until_phase("m", Phase::Failed, mins(18) + secs(11)) >= mins(18));
    }
}

#[test]
fn an_edit_made_while_a_launch_hangs_is_kept() {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.on(Verb::CreateVm).times(1).slow_reply(secs(55));
    world.apply(machine("m"));
    world.run(secs(20));
    world.patch(
        Kind::Machine,
        "m",
        label("team", "blue").with(spec(json!({"creationTimeout": "3m", "novel": 1}))),
    );
    assert_about(world.until_phase("m", Phase::Failed, mins(4)), secs(160));
    assert_eq!(world.meta(Kind::Machine, "m").label("team"), Some("blue"));
    assert_eq!(world.json(Kind::Machine, "m")["spec"]["novel"], 1);
    assert_eq!(world.machine("m").provider_id(), Some("aws:///eu-west-1/i-0001"));
}

#[test]
fn the_critical_components_taint_holds_a_machine_in_pending() {
    let mut world = World::new();
    world.cluster.taints =
        vec![json!({"key": keys::CRITICAL_COMPONENTS_TAINT, "effect": "NoSchedule"})];
    world.apply(machine("m"));
    world.run(mins(5));
    assert_eq!(world.phase("m"), Phase::Pending);
    assert_mentions(&world.description("m"), "critical");
    world.patch(Kind::Node, NODE, spec(json!({"taints": null})));
    world.until_phase("m", Phase::Running, secs(1));
}

#[test]
fn the_critical_components_taint_counts_only_as_no_schedule() {
    let mut world = World::new();
    world.cluster.taints =
        vec![json!({"key": keys::CRITICAL_COMPONENTS_TAINT, "effect": "PreferNoSchedule"})];
    world.bring_up(machine("m"));
}

#[test]
fn step_state_is_stored_and_handed_back_also_after_a_restart() {
    let mut world = on(Flavour::Azure);
    world.apply(machine("m"));
    world.run_until(secs(2), |world| !world.machine("m").status.last_known_state.is_empty());
    world.forget();
    world.restart();
    world.until_phase("m", Phase::Running, mins(1));
    let state = world.calls(Verb::CreateVm)[0].machine().unwrap().state.clone().unwrap();
    assert_eq!((&*state.operation, &*state.data), ("create", "nic"));
}

#[test]
fn the_state_that_comes_with_an_error_is_handed_back() {
    let mut world = World::new();
    let error = driver::Error {
        state: Some("half".to_owned()),
        ..driver::Error::new(Code::Unavailable, "later")
    };
    world.on(Verb::CreateVm).times(1).fail_with(error);
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, secs(30));
    assert_eq!(
        world.calls(Verb::CreateVm)[1].machine().unwrap().state.as_ref().unwrap().data,
        "half"
    );
}

#[test]
fn a_vm_that_registers_before_the_launch_is_answered_is_kept() {
    let mut world = World::new();
    world.on(Verb::CreateVm).times(1).slow_reply(secs(50));
    world.bring_up(machine("m"));
    assert_eq!(world.cloud.live().count(), 1);
}

#[test]
fn a_node_without_a_provider_id_pairs_by_name() {
    let mut world = World::new();
    world.cluster.provider_id_lag = mins(10);
    world.bring_up(machine("m"));
    world.stays("m", Phase::Running, mins(30));
}

#[test]
fn a_stale_node_that_has_the_new_vms_name_is_not_taken_for_its_own() {
    let mut world = World::new();
    world.apply(node(NODE, "aws:///eu-west-1a/i-long-gone"));
    world.apply(pod("bystander", NODE));
    world.apply(machine("m"));
    world.run_while(mins(5), |world| world.phase("m") != Phase::Running);
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", mins(1));
    assert!(world.cloud.is_empty() && world.exists(Kind::Pod, "bystander"));
    assert_eq!(world.versions(Kind::Node, NODE).count(), 1);
}

#[test]
fn deleting_a_machine_spares_the_successor_that_inherited_its_nodes_name() {
    let mut world = one_running();
    world.stop_host();
    world.cloud.vm_mut("m").life = Life::Dead;
    world.erase(Kind::Node, NODE);
    world.on(Verb::DeleteVm).delay(mins(2));
    world.delete(Kind::Machine, "m");
    world.cloud.next_node_name = Some(NODE.to_owned());
    world.start_host();
    world.bring_up(machine("heir"));
    world.until_gone(Kind::Machine, "m", mins(3));
    world.stays("heir", Phase::Running, mins(5));
    assert!(!world.node(NODE).metadata.is_deleting() && !world.node(NODE).spec.unschedulable);
}

#[test]
fn a_driver_that_is_slow_to_load_fails_no_operation() {
    let mut world = World::new();
    world.on(Verb::Validate).fail(Code::Unavailable, "its driver is still being loaded");
    world.restart();
    world.apply(machine("m"));
    world.stays("m", Phase::Unset, mins(2));
    assert_mentions(&world.description("m"), "still being loaded");
    world.clear_rules();
    world.until_phase("m", Phase::Running, mins(5));
}

#[test]
fn a_node_that_joins_costs_its_machine_one_write() {
    let mut world = World::new();
    world.apply(machine("m"));
    world.until_phase("m", Phase::Pending, mins(1));
    world.forget();
    world.until_phase("m", Phase::Running, mins(5));
    assert_eq!(world.writes().iter().filter(|it| it.kind() == Some(Kind::Machine)).count(), 1);
}
