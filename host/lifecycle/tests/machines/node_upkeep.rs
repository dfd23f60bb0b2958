use crate::scenes::*;

fn template(fields: Value) -> Value {
    spec(json!({"nodeTemplate": fields}))
}

fn dressed() -> World {
    running(machine("m").with(template(json!({
        "metadata": {"labels": {"tier": "gold"}, "annotations": {"note": "hi"}},
        "spec": {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]},
    }))))
}

fn taints(world: &World) -> Vec<String> {
    let mut taints: Vec<_> = world
        .node(NODE)
        .spec
        .taints
        .iter()
        .map(|each| format!("{}={}:{}", each.key, each.value, each.effect))
        .collect();
    taints.sort();
    taints
}

fn virtual_capacity(capacity: Value) -> Value {
    json!({"nodeTemplate": {
        "capacity": {"cpu": 2, "gpu": 0, "memory": "8Gi"},
        "instanceType": "small", "region": "r", "zone": "z",
        "virtualCapacity": capacity,
    }})
}

#[test]
fn a_node_gets_the_finalizer_and_its_machines_name() {
    let node = one_running().node(NODE);
    assert!(node.metadata.has_finalizer(keys::NODE_FINALIZER));
    assert_eq!(node.metadata.label(keys::MACHINE_NAME), Some("m"));
}

#[test]
fn the_template_is_applied_and_recorded() {
    let world = dressed();
    let meta = world.meta(Kind::Node, NODE);
    assert_eq!((meta.label("tier"), meta.annotation("note")), (Some("gold"), Some("hi")));
    assert_eq!(taints(&world), ["gpu=yes:NoSchedule"]);
    let recorded: Value =
        serde_json::from_str(meta.annotation(keys::LAST_APPLIED_TEMPLATE).unwrap()).unwrap();
    assert_eq!(recorded, world.json(Kind::Machine, "m")["spec"]["nodeTemplate"]);
}

#[test]
fn drift_is_undone_at_once_and_others_entries_are_left() {
    let mut world = dressed();
    world.patch(Kind::Node, NODE, json!({
        "metadata": {"labels": {"tier": "tin", "theirs": "1"}, "annotations": {"note": null}},
        "spec": {"taints": [{"key": "gpu", "value": "no", "effect": "NoSchedule"}, {"key": "gpu", "effect": "NoExecute"}]},
    }));
    world.run(secs(1));
    let meta = world.meta(Kind::Node, NODE);
    assert_eq!(
        [meta.label("tier"), meta.label("theirs"), meta.annotation("note")],
        [Some("gold"), Some("1"), Some("hi")]
    );
    assert_eq!(taints(&world), ["gpu=:NoExecute", "gpu=yes:NoSchedule"]);
}

#[test]
fn what_leaves_the_template_leaves_the_node_even_as_capacity_changes() {
    let mut world = dressed();
    world.patch(Kind::Machine, "m", template(Value::Null));
    world.patch(Kind::Class, "small", virtual_capacity(json!({"example.com/slots": 4})));
    world.run(secs(1));
    let meta = world.meta(Kind::Node, NODE);
    assert_eq!(
        (meta.label("tier"), meta.annotation("note"), taints(&world).len()),
        (None, None, 0)
    );
    assert!(world.node(NODE).status.capacity.contains_key("example.com/slots"));
}

#[test]
fn an_entry_that_the_node_already_had_is_recorded_too() {
    let mut world = one_running();
    world.patch(Kind::Node, NODE, label("tier", "gold"));
    for value in [json!("gold"), Value::Null] {
        world.patch(Kind::Machine, "m", template(label("tier", value)));
        world.run(secs(1));
    }
    assert_eq!(world.meta(Kind::Node, NODE).label("tier"), None);
}

#[test]
fn upstreams_record_is_understood_and_a_broken_one_counts_as_empty() {
    let upstreams = r#"{"metadata":{"creationTimestamp":null,"labels":{"old":"1"}},"spec":{}}"#;
    for (record, old) in [(upstreams, None), ("{not json", Some("1"))] {
        let mut world = dressed();
        world.patch(
            Kind::Node,
            NODE,
            annotation(keys::LAST_APPLIED_TEMPLATE, record)
                .with(label("old", "1"))
                .with(label("tier", "tin")),
        );
        world.run(secs(1));
        let meta = world.meta(Kind::Node, NODE);
        assert_eq!((meta.label("tier"), meta.label("old")), (Some("gold"), old));
        world.assert_silent_for(mins(30));
    }
}

#[test]
fn a_taint_that_another_adds_meanwhile_is_not_lost() {
    let mut world = one_running();
    world.lag_watch(Kind::Node, secs(5));
    world.patch(
        Kind::Node,
        NODE,
        spec(json!({"taints": [{"key": "theirs", "effect": "NoSchedule"}]})),
    );
    world.patch(
        Kind::Machine,
        "m",
        template(spec(json!({"taints": [{"key": "ours", "effect": "NoSchedule"}]}))),
    );
    world.run(secs(20));
    assert_eq!(taints(&world), ["ours=:NoSchedule", "theirs=:NoSchedule"]);
}

#[test]
fn virtual_capacity_follows_the_class_and_goes_with_its_template() {
    let mut world = one_running();
    world.patch(Kind::Node, NODE, json!({"status": {"capacity": {"cpu": "2"}}}));
    world.patch(
        Kind::Class,
        "small",
        virtual_capacity(json!({"example.com/slots": "4", "example.com/seats": "1"})),
    );
    world.run(secs(1));
    world.patch(
        Kind::Class,
        "small",
        virtual_capacity(json!({"example.com/slots": "8", "example.com/seats": null})),
    );
    world.run(secs(1));
    let status = &world.json(Kind::Node, NODE)["status"];
    assert_eq!(
        (&status["capacity"], &status["allocatable"]),
        (&json!({"cpu": "2", "example.com/slots": "8"}), &Value::Null)
    );
    assert_eq!(
        world.meta(Kind::Node, NODE).annotation(keys::LAST_APPLIED_CAPACITY),
        Some(r#"{"example.com/slots":"8"}"#)
    );

    world.patch(Kind::Class, "small", json!({"nodeTemplate": null}));
    world.run(secs(1));
    assert_eq!(world.json(Kind::Node, NODE)["status"]["capacity"], json!({"cpu": "2"}));
    assert_eq!(world.meta(Kind::Node, NODE).annotation(keys::LAST_APPLIED_CAPACITY), None);
}

#[test]
fn a_quantity_that_the_api_server_spells_otherwise_is_not_written_again() {
    let mut world = one_running();
    world.patch(
        Kind::Class,
        "small",
        virtual_capacity(json!({"example.com/slots": 1000, "example.com/bytes": "1024Mi"})),
    );
    world.run(secs(1));
    world.patch(
        Kind::Node,
        NODE,
        json!({"status": {"capacity": {"example.com/slots": "1k", "example.com/bytes": "1Gi"}}}),
    );
    world.assert_silent_for(mins(30));
}

#[test]
fn a_missing_class_takes_no_capacity_away() {
    let mut world = one_running();
    world.patch(Kind::Class, "small", virtual_capacity(json!({"example.com/slots": "4"})));
    world.run(secs(1));
    world.erase(Kind::Class, "small");
    world.run(mins(1));
    assert!(world.node(NODE).status.capacity.contains_key("example.com/slots"));
}

#[test]
fn a_node_without_a_machine_is_marked_and_let_go_after_the_creation_timeout_and_never_deleted() {
    let mut world = World::new();
    let finalizers = json!({"metadata": {"finalizers": [keys::NODE_FINALIZER, "theirs"]}});
    world.apply(node("stranger", "aws:///z/i-x").with(finalizers));
    let is_marked = |world: &World| {
        world.meta(Kind::Node, "stranger").annotation(keys::NOT_MANAGED) == Some("1")
    };
    assert!(world.run_until(mins(36), is_marked) >= mins(20));
    world.run(hours(3));
    let meta = world.meta(Kind::Node, "stranger");
    assert!(meta.finalizers == ["theirs"] && !meta.is_deleting());
}

#[test]
fn the_mark_goes_once_a_machine_claims_the_node() {
    let mut world = World::new();
    let vm = world.cloud.add_vm(Flavour::Aws, "m").clone();
    world.run(mins(40));
    assert!(world.meta(Kind::Node, NODE).annotation(keys::NOT_MANAGED).is_some());
    world.bring_up(machine("m").with(spec(json!({"providerID": vm.provider_id}))));
    assert_eq!(world.meta(Kind::Node, NODE).annotation(keys::NOT_MANAGED), None);
}

#[test]
fn a_deleted_node_whose_machine_was_removed_by_force_is_let_go() {
    let mut world = one_running();
    world.erase(Kind::Machine, "m");
    world.delete(Kind::Node, NODE);
    world.until_gone(Kind::Node, NODE, mins(36));
}

#[test]
fn an_invalid_label_keeps_no_taint_from_the_node() {
    let mut world = running(machine("m").with(template(json!({
        "metadata": {"labels": {"team": "x".repeat(64)}},
        "spec": {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]},
    }))));
    assert_eq!(taints(&world), ["gpu=yes:NoSchedule"]);
    world.assert_silent_for(hours(1));
}

#[test]
fn a_refusal_that_names_no_field_of_the_template_stops_nothing() {
    let mut world = dressed();
    world.on(Verb::Patch).kind(Kind::Node).times(2).refuse(422, "denied by a policy");
    world.patch(Kind::Node, NODE, label("tier", "tin"));
    world.run(secs(30));
    assert_eq!(world.meta(Kind::Node, NODE).label("tier"), Some("gold"));
}
