//! Each fault is named in the status, times out, and is noticed at once when mended.

use crate::scenes::*;

#[track_caller]
fn assert_named_and_mendable(spoil: impl Fn(&mut World), named: &str, mend: impl Fn(&mut World)) {
    let stalled = || {
        let mut world = World::new();
        world.apply(machine("m"));
        spoil(&mut world);
        world.restart();
        world.run(mins(2));
        assert_mentions(&world.description("m"), named);
        assert!(
            world.events().iter().any(|event| event.message.contains(named)),
            "no Event names {named}"
        );
        assert!(world.cloud.is_empty());
        world
    };
    let mut world = stalled();
    mend(&mut world);
    world.until_phase("m", Phase::Pending, secs(2));
    assert_about(stalled().until_phase("m", Phase::Failed, mins(19)), mins(18));
}

#[test]
fn a_missing_class() {
    assert_named_and_mendable(
        |world| world.erase(Kind::Class, "small"),
        "small",
        |world| world.apply(class("small")),
    );
}

#[test]
fn a_machine_that_names_no_class() {
    let name = |name: Value| {
        move |world: &mut World| {
            world.patch(Kind::Machine, "m", spec(json!({"class": {"name": name}})))
        }
    };
    assert_named_and_mendable(name(Value::Null), "spec.class", name(json!("small")));
}

#[test]
fn a_missing_secret() {
    assert_named_and_mendable(
        |world| world.erase(Kind::Secret, "cloud"),
        "cloud",
        |world| world.apply(secret("cloud")),
    );
}

#[test]
fn a_secret_outside_the_namespace() {
    let namespace = |name: &'static str| {
        move |world: &mut World| {
            world.patch(Kind::Class, "small", json!({"secretRef": {"namespace": name}}))
        }
    };
    assert_named_and_mendable(namespace("elsewhere"), "namespace", namespace("default"));
}

#[test]
fn missing_user_data() {
    let remove =
        |world: &mut World| world.patch(Kind::Secret, "cloud", json!({"data": {"userData": null}}));
    assert_named_and_mendable(remove, "userData", |world| world.apply(secret("cloud")));
}

#[test]
fn wrong_credentials() {
    let remove = |world: &mut World| {
        world.patch(Kind::Secret, "cloud", json!({"data": {"accessKey": null}}))
    };
    assert_named_and_mendable(remove, "no credentials", |world| world.apply(secret("cloud")));
}

#[test]
fn a_provider_spec_that_the_driver_rejects() {
    let errors = |errors: Value| {
        move |world: &mut World| {
            world.patch(Kind::Class, "small", json!({"providerSpec": {"errors": errors}}))
        }
    };
    assert_named_and_mendable(
        errors(json!(["providerSpec.ami: is required"])),
        "providerSpec.ami",
        errors(Value::Null),
    );
}

#[test]
fn a_class_node_template_that_is_incomplete() {
    let template = json!({"capacity": {"cpu": 2, "memory": "8Gi"}, "instanceType": "small", "region": "r", "zone": "z"});
    assert_named_and_mendable(
        |world| world.patch(Kind::Class, "small", json!({"nodeTemplate": template})),
        "gpu",
        |world| {
            world.patch(Kind::Class, "small", json!({"nodeTemplate": {"capacity": {"gpu": 0}}}))
        },
    );
}

#[test]
fn a_missing_driver() {
    assert_named_and_mendable(
        |world| {
            world
                .on_any()
                .when(|request| request.verb.is_driver_call())
                .fail(Code::FailedPrecondition, "no driver for aws")
        },
        "no driver for aws",
        |world| {
            world.clear_rules();
            world.swap_driver("aws");
        },
    );
}

#[test]
fn a_driver_that_always_wants_to_be_called_again_at_once_makes_no_spin() {
    let (now, state) = (Duration::ZERO, None);
    let answers = [
        (
            Verb::CreateVm,
            driver::Answer::Created {
                progress: driver::Progress::Again(now),
                vm: None,
                state: state.clone(),
            },
        ),
        (
            Verb::InitializeVm,
            driver::Answer::Initialized {
                progress: driver::Progress::Again(now),
                addresses: Vec::new(),
                state,
            },
        ),
    ];
    for (verb, answer) in answers {
        let mut world = World::new();
        world.on(verb).answer(answer);
        world.apply(machine("m"));
        assert_about(world.until_phase("m", Phase::Failed, mins(21)), mins(20));
    }
}

#[test]
fn a_fault_of_the_class_stops_no_health_check() {
    let mut world = one_running();
    world.erase(Kind::Class, "small");
    world.cloud.vm_mut("m").cut_off = true;
    assert_about(world.until_phase("m", Phase::Failed, mins(11)), mins(10) + secs(40));
}

#[test]
fn odd_timeouts_neither_panic_nor_block_deletion() {
    let fields = [
        "creationTimeout",
        "healthTimeout",
        "drainTimeout",
        "inPlaceUpdateTimeout",
        "machinePreserveTimeout",
    ];
    for value in ["soon", "", "-5m", "0s", "2562047h", "99999999999999h"] {
        let mut world = World::new();
        let timeouts: serde_json::Map<_, _> =
            fields.iter().map(|field| (field.to_string(), json!(value))).collect();
        world.apply(
            machine("m")
                .with(spec(timeouts.into()))
                .with(spec(json!({"maxEvictRetries": -1})))
                .with(annotation(keys::PRESERVE, "now")),
        );
        world.run(mins(2));
        world.apply(
            pod("p", NODE).with(spec(json!({"terminationGracePeriodSeconds": 2_000_000_000}))),
        );
        world.delete(Kind::Machine, "m");
        world.until_gone(Kind::Machine, "m", mins(6));
        assert!(world.cloud.is_empty());
    }
}

#[test]
fn a_malformed_timeout_is_reported_and_the_flag_applies() {
    let mut world = World::new();
    world.cloud.launching = Launching::NeverJoins;
    world.apply(machine("m").with(spec(json!({"creationTimeout": "soon"}))));
    assert_about(world.until_phase("m", Phase::Failed, mins(21)), mins(20));
    assert!(world.warnings().iter().any(|text| text.contains("creationTimeout")));
}

#[test]
fn a_machine_with_a_malformed_field_keeps_its_vm_is_reported_and_can_be_deleted() {
    let mut world = one_running();
    world.patch(
        Kind::Machine,
        "m",
        spec(json!({"nodeTemplate": {"metadata": {"labels": {"count": 1}}}})),
    );
    world.run_while(hours(2), |world| world.cloud.vm("m").is_live());
    assert!(world.warnings().iter().any(|text| text.contains("labels.count")));
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(5));
}

#[test]
fn a_template_that_the_api_server_refuses_is_reported_and_stops_nothing_else() {
    let mut world = World::new();
    world.apply(
        machine("m").with(spec(json!({"nodeTemplate": label("tier", "not a label value")}))),
    );
    world.until_phase("m", Phase::Running, mins(1));
    assert!(world.warnings().iter().any(|text| text.contains("tier")));
    assert!(world.node(NODE).metadata.has_finalizer(keys::NODE_FINALIZER));
    world.set_condition(NODE, "Ready", "False");
    world.until_phase("m", Phase::Unknown, secs(15));
}

#[test]
fn a_name_too_long_for_a_label_does_not_keep_a_machine_from_running() {
    let mut world = World::new();
    world.bring_up(machine(&"m".repeat(100)));
    assert!(world.node(NODE).metadata.has_finalizer(keys::NODE_FINALIZER));
}

#[test]
fn a_phase_from_a_newer_writer_launches_nothing_and_can_be_deleted() {
    let mut world = one_running();
    world.patch(Kind::Machine, "m", json!({"status": {"currentStatus": {"phase": "Hibernating"}}}));
    world.run(hours(1));
    assert_eq!((world.cloud.vms.len(), world.cloud.live().count()), (1, 1));
    world.delete(Kind::Machine, "m");
    world.until_gone(Kind::Machine, "m", secs(5));
}

#[test]
fn a_drivers_warning_about_a_class_becomes_an_event() {
    let mut world = one_running();
    world.patch(
        Kind::Class,
        "small",
        json!({"providerSpec": {"warnings": ["owner: unknown field"]}}),
    );
    world.run(hours(1));
    let events = world.events();
    let [event] = &events[..] else { panic!("{events:?}") };
    assert_eq!((event.reason, &*event.message), ("ClassWarning", "owner: unknown field"));
}
