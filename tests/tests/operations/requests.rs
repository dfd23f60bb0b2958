//! How many requests the host sends, and how fast.

use std::time::Instant;

use rootstock_tests::harness::*;

#[tokio::test]
async fn a_settled_fleet_and_a_restart_cause_no_write_and_no_call_per_machine() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 3).await;
    let proxy = world.proxy().await;
    let mut host = world.host().through(&proxy).flag("watch-timeout", "2s").start().await;
    world.until_running(3).await;
    until_quiet(&proxy).await;

    let calls_per_machine = || world.cloud.calls().len() - world.cloud.count(Operation::List);
    let (settled, calls) = (Instant::now(), calls_per_machine());
    host.restart().await;
    until("it has listed again", async || host.log().matches("managing namespace").count() == 2)
        .await;
    holds("nothing is written", secs(5), async || {
        let write = proxy.requests().into_iter().find(|each| each.is_write() && each.at > settled);
        write.map_or(Ok(()), |write| Err(format!("{write:?}")))
    })
    .await;
    assert_eq!(calls_per_machine(), calls);
    let machines = [("name", "machines")];
    assert_eq!(host.metric("mcm_reflector_lists_total", &machines).await, Some(1.0));
    assert!(host.metric("mcm_reflector_watches_total", &machines).await > Some(1.0));
}

pub async fn until_quiet(proxy: &ApiProxy) {
    until("the writes have ended", async || {
        proxy.count(|request| request.is_write() && request.at.elapsed() < secs(2)) == 0
    })
    .await;
}

#[tokio::test]
async fn requests_keep_within_the_concurrency_and_rate_that_the_flags_set() {
    let world = World::new().await;
    for index in 0..8 {
        world.deployment(&format!("pool-{index}"), "small", 0).await;
    }
    let proxy = world.proxy().await;
    let held = proxy.interfere(Interference::Silence, ApiRequest::is_write);
    let host = (world.host().through(&proxy).flag("half", "fleet"))
        .flag("target-kubeconfig", "none")
        .flag("concurrent-syncs", 2)
        .flag("kube-api-qps", 10)
        .flag("kube-api-burst", 1);
    let host = host.start().await;
    let is_limited = |request: &ApiRequest| request.is_write() && request.resource() != "events";
    until("two are in flight", async || proxy.count(is_limited) >= 2).await;
    holds("no third is sent", secs(1), async || proxy.count(is_limited) == 2).await;
    assert!(host.metric("mcm_workqueue_depth", &[("name", "machinedeployment")]).await > Some(0.0));

    let lifted = Instant::now();
    proxy.lift(held);
    until("each has its set", async || world.list(Kind::MachineSet).await.len() == 8).await;
    let sent = proxy.count(is_limited) - 2;
    let allowed = 1.0 + 10.0 * lifted.elapsed().as_secs_f64();
    assert!(sent as f64 <= allowed, "{sent} requests where {allowed} were allowed");
}

#[tokio::test]
async fn the_requests_that_load_drivers_are_limited_and_measured_too() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let started = Instant::now();
    let host = world.host().through(&proxy).flag("kube-api-qps", 1).flag("kube-api-burst", 1);
    let host = host.start().await;
    let writes = [("verb", "POST"), ("resource", "secrets")];
    let measured = async || host.metric("rest_client_request_latency_seconds_count", &writes).await;
    world.driver("fake", world.cloud.driver_settings(), Some(&component_bytes("fake"))).await;
    until("the driver's revision is kept", measured).await;

    // With no Machines, nothing else writes a Secret or selects objects by label.
    let is_for_drivers = |request: &ApiRequest| {
        request.query.contains("labelSelector")
            || request.is_write() && request.resource() == "secrets"
    };
    let sent = proxy.count(|request| is_for_drivers(request) && !request.is_watch());
    let allowed = 1.0 + started.elapsed().as_secs_f64();
    assert!(sent as f64 <= allowed, "{sent} requests where {allowed} were allowed");
}

#[tokio::test]
async fn a_proxys_404_is_not_taken_for_a_deleted_object() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    let machine = world.machine("one", "small").await;
    let proxy = world.proxy().await;
    let is_patch =
        |request: &ApiRequest| request.method == "PATCH" && request.resource() == "machines";
    proxy.interfere_next(2, Interference::Refuse(404), is_patch);
    let _host = world.host().through(&proxy).start().await;
    world.until_phase(&machine, "Running").await;
}
