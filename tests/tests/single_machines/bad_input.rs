use super::*;

#[tokio::test]
async fn a_broken_class_or_secret_stops_only_its_own_machines_until_it_is_mended() {
    let world = World::new().await;
    let _host = world.start_host().await;
    running_machine(&world).await;
    let class = |name: &str, provider: &str, spec: Value, secret: &str| {
        manifests::class(name, provider, spec, &world.namespace, secret)
    };
    world.apply(class("no-secret", "fake", json!({}), "no-secret")).await;
    world.apply(class("wrong-type", "fake", json!({"size": [1]}), "small")).await;
    world.apply(class("unknown-provider", "nimbus", json!({}), "small")).await;
    world
        .apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "no-user-data"}}))
        .await;
    world.apply(class("no-user-data", "fake", json!({}), "no-user-data")).await;
    let causes = [
        ("no-class", "spec.class.name: MachineClass \"no-class\" not found"),
        ("no-secret", "secretRef: Secret \"no-secret\" not found"),
        ("wrong-type", "providerSpec.size"),
        ("unknown-provider", "nimbus"),
        ("no-user-data", "userData"),
    ];

    for (class, cause) in causes {
        let machine = world.machine(class, class).await;
        let stuck = until_described(&world, &machine, cause).await;
        assert_eq!(phase(&stuck), "CrashLoopBackOff");
        until_warned(&world, &machine, cause).await;
    }
    world.until_phase(&world.machine("sound", "small").await, "Running").await;
    assert_eq!(world.cloud.vms().len(), 2);

    for (class, _) in causes {
        world.fake_class(class, json!({"size": "small"})).await;
    }
    world.until_running(2 + causes.len()).await;
}

#[tokio::test]
async fn a_machine_whose_class_never_worked_can_be_deleted() {
    let world = World::new().await;
    let _host = world.start_host().await;
    world.class("broken", "nimbus", json!({}), &[]).await;
    let machine = world.machine("m", "broken").await;
    world.until_phase(&machine, "CrashLoopBackOff").await;
    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
}

#[tokio::test]
async fn a_machine_that_cannot_be_decoded_keeps_its_vm_and_stops_no_watch() {
    let world = World::new().await;
    let eager = world.host().flag("machine-safety-orphan-vms-period", "500ms");
    let mut host = eager
        .flag("machine-safety-orphan-vms-min-age", "0s")
        .flag("machine-safety-orphan-vms-ready-wait", "0s")
        .start()
        .await;
    let (machine, _) = running_machine(&world).await;
    let malformed = json!({"spec": {"healthTimeout": "soon", "nodeTemplate": {"metadata": {"labels": {"count": 3}}}}});
    world.patch(Kind::Machine, &machine, malformed).await;
    until_warned(&world, &machine, "spec.nodeTemplate.metadata.labels.count").await;
    until_warned(&world, &machine, "spec.healthTimeout").await;

    host.restart().await;
    world.until_phase(&world.machine("next", "small").await, "Running").await;
    let listed = world.cloud.count(Operation::List);
    until("more sweeps have run", async || world.cloud.count(Operation::List) > listed + 3).await;
    assert_eq!(world.cloud.live_vms().len(), 2);
    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert_eq!(world.cloud.live_vms().len(), 1);
}
