use super::*;

fn names(machines: &[Value]) -> Vec<String> {
    machines.iter().map(|machine| name(machine).to_owned()).collect()
}

#[tokio::test]
async fn a_terminated_vm_is_replaced_without_waiting_for_a_timeout_or_a_budget() {
    let world = World::new().await;
    let _host = world.host().flag("machine-health-timeout", "10h").start().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    let victim = world.until_running(2).await.remove(0);
    world.pod("tenant", &node_of(&victim)).await;
    budget(&world, "guard", "tenant", 1, 0).await;

    world.cloud.terminate(name(&victim));
    world.until_gone(Kind::Machine, name(&victim)).await;
    world.until_running(2).await;
    assert_eq!(world.cloud.vms().len(), 3);
}

#[tokio::test]
async fn one_witness_or_a_flaky_answer_replaces_nothing() {
    let world = World::new().await;
    let quick =
        world.host().flag("machine-witness-period", "500ms").flag("machine-absence-evidence", "2s");
    let _host = quick.start().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    let machines = world.until_running(2).await;
    let (hidden, flaky) = (name(&machines[0]), name(&machines[1]));
    world.cloud.hide(hidden);
    world.cloud.flap(flaky);
    world.kubelets.stop(&node_of(&machines[1]));

    let asked = world.cloud.count(Operation::Describe);
    until("the cloud is asked often", async || world.cloud.count(Operation::Describe) > asked + 12)
        .await;
    assert_eq!(phase(&world.get(Kind::Machine, hidden).await), "Running");
    assert_eq!(phase(&world.get(Kind::Machine, flaky).await), "Unknown");
    assert_eq!(world.cloud.vms().len(), 2);

    world.cloud.hide(flaky);
    until("steady absence replaces it", async || world.cloud.vms().len() == 3).await;
}

#[tokio::test]
async fn a_pool_replaces_its_unhealthy_machines_one_at_a_time() {
    let world = World::new().await;
    let _host = world
        .host()
        .flag("machine-health-timeout", "1s")
        .flag("node-conditions", "Rust")
        .start()
        .await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    let ill = world.until_running(2).await;
    world.kubelets.configure(|kubelets| kubelets.joining = false);
    for machine in &ill {
        world.set_node_condition(&node_of(machine), "Rust", "True").await;
    }

    let waits = |all: &[Value]| all.iter().any(|machine| description(machine).contains("its turn"));
    world.until_machines("one waits for its turn", waits).await;
    until("the other is replaced", async || world.cloud.vms().len() == 3).await;
    holds("no second is", secs(6), async || world.cloud.vms().len() == 3).await;

    world.kubelets.configure(|kubelets| kubelets.joining = true);
    for machine in names(&ill) {
        world.until_gone(Kind::Machine, &machine).await;
    }
    world.until_running(2).await;
}

#[tokio::test]
async fn the_critical_components_taint_holds_a_machine_in_pending() {
    const TAINT: &str = "node.gardener.cloud/critical-components-not-ready";
    let world = World::new().await;
    let _host = world.start_host().await;
    world.kubelets.configure(|kubelets| {
        kubelets.startup_taints = vec![json!({"key": TAINT, "effect": "NoSchedule"})]
    });
    world.fake_class("small", json!({})).await;
    let machine = world.machine("m", "small").await;
    let held = until_described(&world, &machine, TAINT).await;
    assert_eq!(phase(&held), "Pending");

    world.patch(Kind::Node, &node_of(&held), json!({"spec": {"taints": null}})).await;
    world.until_phase(&machine, "Running").await;
}
