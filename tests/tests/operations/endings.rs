//! The host's own end, and its namespace's.

use rootstock_tests::harness::*;

use crate::leases::{FLEET, MACHINES, leader};

#[tokio::test]
async fn a_clean_stop_stores_the_id_of_a_launch_in_flight() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.cloud.inject(Operation::Launch, Fault::HangReply(secs(5)));
    let machine = world.machine("a", "small").await;
    let mut host = world.start_host().await;
    until("the launch is in flight", async || world.cloud.vms().len() == 1).await;

    assert_eq!(host.terminate().await.code(), Some(0));
    let stored = world.get(Kind::Machine, &machine).await["spec"]["providerID"].take();
    assert!(text(&stored).ends_with(&world.cloud.vms()[0].id), "{stored}");
}

#[tokio::test]
async fn the_leader_of_a_deleted_namespace_ends_its_vms_without_leases_or_config_maps() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 2).await;
    let _host = (world.host().flag("leader-elect", true))
        .flag("leader-elect-lease-duration", "6s")
        .flag("leader-elect-renew-deadline", "5s")
        .flag("leader-elect-retry-period", "500ms")
        .start()
        .await;
    leader(&world).await;
    world.until_running(2).await;

    // As the namespace controller does it, with the pool last and after the leases' time.
    let namespace = format!("/api/v1/namespaces/{}", world.namespace);
    world.api.send(reqwest::Method::DELETE, &namespace, None).await.unwrap();
    until("the API server refuses new objects", async || {
        let refusal = world.api.apply(&manifests::secret(&world.unique("late"), &[])).await.err();
        let _ = world.api.delete(Kind::Secret, &world.unique("late")).await;
        refusal.is_some()
    })
    .await;
    for lease in [FLEET, MACHINES] {
        world.delete(Kind::Lease, lease).await;
    }
    for kind in [Kind::ConfigMap, Kind::Secret, Kind::MachineClass] {
        for object in world.list(kind).await {
            world.delete(kind, name(&object)).await;
        }
    }
    holds("the VMs run on", secs(7), async || world.cloud.live_vms().len() == 2).await;
    world.delete(Kind::MachineDeployment, "pool").await;

    world.until_gone(Kind::MachineClass, "small").await;
    assert_eq!(world.cloud.live_vms().len(), 0);
}
