use super::*;

#[tokio::test]
async fn the_node_follows_its_template_and_class_and_then_rests() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let _host = world.host().through(&proxy).start().await;
    let (machine, node) = running_machine(&world).await;
    world.patch(Kind::Node, &node, json!({"metadata": {"labels": {"foreign": "kept"}}})).await;
    let template = json!({
        "metadata": {"labels": {"tier": "gold"}, "annotations": {"note": "hello"}},
        "spec": {"taints": [{"key": "special", "effect": "NoSchedule"}]},
    });
    world.patch(Kind::Machine, &machine, json!({"spec": {"nodeTemplate": template}})).await;
    let class_template = json!({
        "capacity": {"cpu": 2, "gpu": 0, "memory": "8Gi"},
        "virtualCapacity": {"example.com/slots": "2048Mi"},
        "instanceType": "small", "region": "local", "zone": "local-a",
    });
    world.patch(Kind::MachineClass, "small", json!({"nodeTemplate": class_template})).await;
    let recorded = "node.machine.sapcloud.io/last-applied-virtual-capacity";
    world
        .until_object(Kind::Node, &node, "it has all of them", |node| {
            node["metadata"]["labels"]["tier"] == "gold"
                && node["metadata"]["annotations"]["note"] == "hello"
                && node["metadata"]["annotations"][recorded].is_string()
                && has_taint(node, "special")
                && node["status"]["capacity"]["example.com/slots"] == "2Gi"
        })
        .await;
    let node_writes =
        || proxy.count(|request| request.is_write() && request.resource().starts_with("nodes"));
    let settled = node_writes();
    holds("the respelt quantity is not written again", secs(2), async || node_writes() == settled)
        .await;

    world.patch(Kind::Machine, &machine, json!({"spec": {"nodeTemplate": null}})).await;
    world.patch(Kind::MachineClass, "small", json!({"nodeTemplate": null})).await;
    let bare = world
        .until_object(Kind::Node, &node, "it has lost them", |node| {
            node["metadata"]["labels"]["tier"].is_null()
                && node["metadata"]["annotations"]["note"].is_null()
                && !has_taint(node, "special")
                && node["status"]["capacity"]["example.com/slots"].is_null()
        })
        .await;
    assert_eq!(bare["metadata"]["labels"]["foreign"], "kept");
}

#[tokio::test]
async fn a_template_that_the_node_refuses_is_reported_and_holds_nothing_up() {
    let world = World::new().await;
    let _host = world.start_host().await;
    world.fake_class("small", json!({})).await;
    let mut machine = manifests::machine(&world.unique("m"), "small");
    machine["spec"]["nodeTemplate"] = json!({"metadata": {"labels": {"tier": "not a label!"}}});
    world.apply(machine.clone()).await;
    until_warned(&world, name(&machine), "not a label!").await;
    world.until_phase(name(&machine), "Running").await;
}

#[tokio::test]
async fn an_old_node_without_a_machine_is_marked_and_kept() {
    // With so short a timeout the host would mark the Nodes of other tests too.
    let world = World::private().await;
    world.kubelets.boot(Boot::new("stranger", "other:///1"));
    let quick = world
        .host()
        .flag("machine-creation-timeout", "1s")
        .flag("machine-safety-orphan-vms-period", "1s");
    let _host = quick.start().await;
    let mark = "node.machine.sapcloud.io/not-managed-by-mcm";
    let is_marked = |node: &Value| node["metadata"]["annotations"][mark] == "1";
    let node = world.until_object(Kind::Node, "stranger", "it is marked", is_marked).await;
    assert!(node["metadata"]["deletionTimestamp"].is_null());
    assert!(!has_taint(&node, STARTUP_TAINT));
}
