//! The promise one-writer.

use rootstock_tests::harness::*;

use crate::leases::{FLEET, MACHINES, holder, leader, set_holder};

fn elected<'a>(world: &'a World, lease: &str, renew: &str, retry: &str) -> HostBuilder<'a> {
    (world.host().flag("leader-elect", true))
        .flag("leader-elect-lease-duration", lease)
        .flag("leader-elect-renew-deadline", renew)
        .flag("leader-elect-retry-period", retry)
}

#[tokio::test]
async fn two_hosts_make_one_vm_and_the_standby_takes_over_from_a_killed_leader() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    // Nothing but the leases stands between two hosts and two VMs.
    world.cloud.ignore_keys();
    world.cloud.inject(Operation::Launch, Fault::HangRequest(secs(1)));
    let replica = elected(&world, "6s", "5s", "500ms");
    let mut hosts = [replica.spawn(), replica.spawn()];
    let first = leader(&world).await;
    world.deployment("pool", "small", 2).await;
    world.until_running(2).await;
    assert_eq!(world.cloud.count(Operation::Launch), 2);

    hosts.sort_by_key(|host| !host.log().contains(&format!("leading as {first}")));
    let [leading, standby] = &mut hosts;
    assert_eq!(leading.metric("rootstock_leader", &[]).await, Some(1.0));
    assert_eq!(standby.metric("rootstock_leader", &[]).await, Some(0.0));
    assert_eq!(standby.metric("mcm_machine_items_total", &[]).await, None);
    standby.until_healthy().await;

    leading.kill().await;
    world.scale("pool", 3).await;
    world.until_running(3).await;
    assert_ne!(leader(&world).await, first);
    assert_eq!(world.cloud.vms().len(), 3);
}

#[tokio::test]
async fn either_lease_held_by_upstream_holds_the_host_back() {
    let held_back_by = async |held, other| {
        let world = World::new().await;
        set_holder(&world, held, "upstream").await;
        world.fake_class("small", json!({})).await;
        world.deployment("pool", "small", 1).await;
        let proxy = world.proxy().await;
        let host = elected(&world, "15s", "10s", "200ms").through(&proxy).start().await;

        host.until_logged(&format!("lease {held} is held by \"upstream\"")).await;
        let is_idle = async || proxy.count(ApiRequest::is_write) + world.cloud.calls().len() == 0;
        holds("the host does nothing", secs(2), is_idle).await;
        assert_eq!(holder(&world, other).await, "", "upstream's other half must stay free");

        set_holder(&world, held, "").await;
        world.until_running(1).await;
    };
    tokio::join!(held_back_by(FLEET, MACHINES), held_back_by(MACHINES, FLEET));
}

#[tokio::test]
async fn a_clean_stop_hands_over_without_waiting_for_the_lease_or_the_next_try() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    let replica = elected(&world, "2h", "1h", "30m");
    let mut first = replica.start().await;
    let identity = leader(&world).await;
    let standby = replica.start().await;
    standby.until_logged("standing by").await;

    // A launch that is in flight must neither hold the stop for ever nor be made twice.
    world.cloud.inject(Operation::Launch, Fault::HangReply(secs(600)));
    world.deployment("pool", "small", 1).await;
    until("the launch is in flight", async || world.cloud.vms().len() == 1).await;
    world.cloud.mend();
    assert_eq!(first.terminate().await.code(), Some(0));

    world.until_running(1).await;
    assert_ne!(leader(&world).await, identity);
    assert_eq!(world.cloud.vms().len(), 1);
    assert_eq!(world.get(Kind::Lease, FLEET).await["spec"]["leaseTransitions"], 1);
    until("both elections are Events", async || world.events(FLEET).await.len() == 2).await;
}

#[tokio::test]
async fn a_leader_paused_past_its_lease_sends_nothing_when_it_wakes() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.cloud.inject(Operation::Launch, Fault::Refuse(fake_refusal(14, "try again")));
    world.deployment("pool", "small", 1).await;
    let proxy = world.proxy().await;
    let mut host = elected(&world, "5s", "4s", "500ms").through(&proxy).start().await;
    until("a launch is being retried", async || world.cloud.count(Operation::Launch) > 0).await;

    host.pause();
    world.scale("pool", 3).await;
    world.cloud.mend();
    tokio::time::sleep(secs(5)).await;
    for lease in [FLEET, MACHINES] {
        set_holder(&world, lease, "successor").await;
    }
    let sent = || (proxy.count(ApiRequest::is_write), world.cloud.calls().len());
    let before = sent();
    host.resume();
    host.until_logged("held by \"successor\"").await;
    holds("it sends nothing", secs(2), async || sent() == before).await;

    for lease in [FLEET, MACHINES] {
        set_holder(&world, lease, "").await;
    }
    world.until_running(3).await;
}

#[tokio::test]
async fn losing_one_lease_gives_up_the_other() {
    let world = World::new().await;
    let mut host = elected(&world, "2h", "1h", "200ms").start().await;
    leader(&world).await;

    set_holder(&world, MACHINES, "upstream").await;
    until("the other is released", async || holder(&world, FLEET).await.is_empty()).await;
    world.deployment("pool", "small", 1).await;
    holds("no set is made", secs(2), async || world.list(Kind::MachineSet).await.is_empty()).await;

    assert_eq!(host.terminate().await.code(), Some(0));
    assert_eq!(holder(&world, MACHINES).await, "upstream");
}
