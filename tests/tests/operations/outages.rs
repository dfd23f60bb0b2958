//! An API server that is down costs no VM.

use rootstock_tests::harness::*;

const FROZEN: &str = "mcm_machine_controller_frozen";

#[tokio::test]
async fn a_restart_while_the_api_server_is_down_terminates_nothing_and_recovers() {
    let world = World::private().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    let eager_sweeper = (world.host())
        .flag("machine-safety-orphan-vms-period", "1s")
        .flag("machine-safety-orphan-vms-min-age", "0s")
        .flag("machine-safety-orphan-vms-ready-wait", "0s");
    let mut host = eager_sweeper.start().await;
    world.until_running(2).await;

    world.plane.stop_api_server();
    host.restart().await;
    until("the host has tried several times", async || {
        host.metric("rootstock_watch_failures_total", &[("resource", "machines")]).await > Some(3.0)
    })
    .await;
    host.until_healthy().await;

    world.plane.start_api_server().await.unwrap();
    world.scale("pool", 3).await;
    world.until_running(3).await;
    assert_eq!((world.cloud.vms().len(), world.cloud.live_vms().len()), (3, 3));
}

#[tokio::test]
async fn a_host_that_cannot_renew_its_leases_stops_acting_and_leads_again_after_the_outage() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let host = (world.host().through(&proxy).flag("leader-elect", true))
        .flag("leader-elect-renew-deadline", "3s")
        .flag("leader-elect-retry-period", "200ms");
    let host = host.start().await;
    host.until_logged("managing namespace").await;

    let outage =
        proxy.interfere(Interference::Refuse(503), |request| request.resource() == "leases");
    // A busy machine may have cost it the leases once already.
    let has_lost = |log: String| log.rfind("no longer leading") > log.rfind("leading as");
    until("it has lost the leases", async || has_lost(host.log())).await;
    world.deployment("pool", "small", 0).await;
    let sets = async || world.list(Kind::MachineSet).await.len();
    holds("no set is made", secs(1), async || sets().await == 0).await;

    proxy.lift(outage);
    until("a set is made", async || sets().await == 1).await;
}

#[tokio::test]
async fn an_unhealthy_machine_outlives_its_timeout_while_the_target_api_server_is_down() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let proxy = world.proxy().await;
    let target = world.kubeconfig_for(&proxy.url(), world.plane.admin_token());
    let host = (world.host().flag("target-kubeconfig", target.display()))
        .flag("machine-health-timeout", "8s")
        .flag("machine-safety-apiserver-statuscheck-period", "1s")
        .flag("machine-safety-apiserver-statuscheck-timeout", "1s");
    let host = host.start().await;
    let machine = world.until_running(1).await.remove(0);
    let node = text(&machine["metadata"]["labels"]["node"]);
    world.set_node_condition(node, "KernelDeadlock", "True").await;
    world.until_phase(name(&machine), "Unknown").await;

    // The watches stay open, so that the freeze alone protects the Machine.
    let outage = proxy.interfere(Interference::Refuse(503), |request| !request.is_watch());
    until("the host is frozen", async || host.metric(FROZEN, &[]).await == Some(1.0)).await;
    let is_spared = async || phase(&world.get(Kind::Machine, name(&machine)).await) == "Unknown";
    holds("the Machine is spared", secs(8), is_spared).await;

    proxy.lift(outage);
    until("the host has thawed", async || host.metric(FROZEN, &[]).await == Some(0.0)).await;
    world.set_node_condition(node, "KernelDeadlock", "False").await;
    world.until_phase(name(&machine), "Running").await;
    assert_eq!(world.cloud.audit.changes().len(), 1);
}
