use super::*;

const OLD: std::time::Duration = secs(7200);

async fn sweeping_host(world: &World) -> Host {
    world.host().flag("machine-safety-orphan-vms-period", "500ms").start().await
}

#[tokio::test]
async fn sweeps_during_a_rollout_take_the_orphans_and_no_wanted_vm() {
    let world = World::new().await;
    // Without an age limit, only the Machines' claims protect the new VMs.
    let eager = world.host().flag("machine-safety-orphan-vms-period", "500ms");
    let _host = eager.flag("machine-safety-orphan-vms-min-age", "0s").start().await;
    world.fake_class("small", json!({})).await;
    world.fake_class("large", json!({"size": "large"})).await;
    world.deployment("pool", "small", 2).await;
    world.until_running(2).await;

    let stray = world.cloud.plant("stray", OLD);
    world.cloud.plant_leftover("half-made", OLD);
    world.cloud.inject(Operation::Launch, Fault::HangReply(secs(3)));
    world.roll("pool", "large").await;
    let is_new = |machine: &Value| {
        machine["spec"]["class"]["name"] == "large" && phase(machine) == "Running"
    };
    world.until_machines("all are new", |all| all.len() == 2 && all.iter().all(is_new)).await;
    until("the orphans are gone", async || {
        !world.cloud.vm(&stray.id).unwrap().is_live() && world.cloud.leftovers().is_empty()
    })
    .await;
    let large: Vec<_> = world.cloud.vms().into_iter().filter(|vm| vm.size == "large").collect();
    assert!(large.len() == 2 && large.iter().all(|vm| vm.is_live()), "{large:?}");
}

#[tokio::test]
async fn young_orphans_and_those_with_a_ready_node_are_spared() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.mark_used("small").await;
    world.cloud.plant("young", secs(60));
    let working = world.cloud.plant("working", OLD);
    world.cloud.boot(&working.id);
    world.until_object(Kind::Node, &working.node_name, "it joins", |node| !node.is_null()).await;
    let once_a_machines =
        json!({"metadata": {"labels": {"node.gardener.cloud/machine-name": "working"}}});
    world.patch(Kind::Node, &working.node_name, once_a_machines).await;

    let _host = sweeping_host(&world).await;
    until_warned(&world, "small", "its Node is Ready").await;
    let listed = world.cloud.count(Operation::List);
    until("more sweeps have run", async || world.cloud.count(Operation::List) > listed + 3).await;
    assert_eq!(world.cloud.live_vms().len(), 2);
}

#[tokio::test]
async fn many_orphans_go_only_with_the_operators_consent() {
    const CONSENT: &str = "rootstock.dev/allow-orphan-deletion";
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.mark_used("small").await;
    for name in ["a", "b", "c"] {
        world.cloud.plant(name, OLD);
    }
    let _host = sweeping_host(&world).await;
    until_warned(&world, "small", &format!("{CONSENT}=3")).await;
    assert_eq!(world.cloud.live_vms().len(), 3);

    world
        .patch(Kind::MachineClass, "small", json!({"metadata": {"annotations": {CONSENT: "3"}}}))
        .await;
    until("they go", async || world.cloud.live_vms().is_empty()).await;
}
