//! The trial of a candidate on the live fleet.

use rootstock_sandbox::digest;

use crate::support::*;

async fn fleet() -> World {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    world
}

#[tokio::test]
async fn a_candidate_that_would_lose_vms_or_sweep_others_is_refused_unless_overridden() {
    let world = fleet().await;
    let host = world.start_host().await;
    world.until_running(2).await;
    for (mode, cause) in [
        ("absent", "absent, which the serving driver sees and whose Node is Ready"),
        ("terminal", "terminal, which the serving driver sees"),
        ("foreign", "lists VMs that the serving driver does not"),
    ] {
        assert_fails(install(&world, &overlay("fake", mode), &[]).await, cause);
    }
    let (foreign, other) = (overlay("fake", "foreign"), overlay("fake", "absent"));
    world.delete(Kind::ConfigMap, "overlay-fake").await;
    apply_overlay(&world, "overlay-fake", "fake", json!({"skipTrial": digest(&foreign)}), &other)
        .await;
    until("it is refused again", async || host.log().matches("absent, which").count() == 2).await;
    assert_has(&install(&world, &foreign, &["--skip-trial"]).await.success(), "serves");

    // The same driver, pointed at another cloud.
    let elsewhere = FakeCloud::start(None).await.unwrap();
    world.driver("fake", elsewhere.driver_settings(), None).await;
    until_refused(&world, "fails its trial on MachineClass small").await;
    assert_eq!(
        (world.cloud.vms().len(), world.cloud.live_vms().len(), elsewhere.vms().len()),
        (2, 2, 0)
    );
}

#[tokio::test]
async fn a_cloud_that_cannot_be_reached_delays_a_new_driver_and_no_rollback() {
    let world = fleet().await;
    let _host = world.start_host().await;
    world.until_running(2).await;
    for name in ["1", "2"] {
        install(&world, &version(name), &[]).await.success();
    }
    let outage = rootstock_devcluster::simulator::Refusal::new(503, 14, "down");
    world.cloud.inject(Operation::Describe, Fault::Refuse(outage));

    assert_has(&world.rootstock(&["driver", "rollback", "fake"]).await.success(), "fake 1 serves");
    world.rootstock(&["driver", "rollback", "fake", "--to", "1"]).await.success();
    let new = manifests::new_edition(&component_bytes("fake"), 2);
    assert_fails(install(&world, &new, &[]).await, "waits for the cloud");
}

#[tokio::test]
async fn a_standby_does_not_bring_in_what_the_leader_has_refused() {
    let world = fleet().await;
    let hosts = world.host().flag("leader-elect", true);
    let mut leader = hosts.start().await;
    world.until_running(2).await;
    let standby = hosts.start().await;
    assert_fails(install(&world, &overlay("fake", "absent"), &[]).await, "fails its trial");

    leader.terminate().await;

    assert!(!launched_by(&world, "later", "small").await.contains("overlay"));
    until("it is refused here too", async || {
        standby.metric("rootstock_driver_refused", &[]).await == Some(1.0)
    })
    .await;
}
