//! The host batches and paces a driver's calls.

use crate::support::*;

#[tokio::test]
async fn a_throttled_fleet_comes_up_without_a_failure_and_is_asked_about_in_batches() {
    const MACHINES: usize = 40;
    let world = World::new().await;
    world.fake_class("small", json!({"faults": {"neverJoins": true}})).await;
    world.cloud.inject(Operation::Launch, Fault::Throttle { per_second: 5.0, burst: 5.0 });
    world.deployment("pool", "small", MACHINES).await;
    let host = world.start_host().await;

    let all_pending = |machines: &[Value]| {
        let failed = |machine: &&Value| machine["status"]["lastOperation"]["state"] == "Failed";
        assert_eq!(machines.iter().find(failed), None);
        machines.iter().filter(|machine| phase(machine) == "Pending").count() == MACHINES
    };
    world.until_machines("all have a VM", all_pending).await;

    // The first rush meets no pace; after that, few launches are refused.
    let refused = world.cloud.calls().iter().filter(|call| call.refusal.is_some()).count();
    assert!((1..=MACHINES + 10).contains(&refused), "{refused} launches were refused");
    let counted = host.metric("rootstock_driver_throttled_total", &[("by", "cloud")]).await;
    assert_eq!(counted, Some(refused as f64));

    drop(host);
    let before = world.cloud.calls().len();
    let _host = world.start_host().await;
    let calls = until("every silent Machine has been asked about", async || {
        let mut calls = world.cloud.calls().split_off(before);
        calls.retain(|call| call.operation == Operation::Describe);
        let asked: usize = calls.iter().map(|call| call.machines).sum();
        (asked >= MACHINES).then_some(calls.len())
    });
    assert!(calls.await <= 5);
}
