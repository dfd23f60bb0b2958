//! In-place updates. The tests play the updater on each host.

use rootstock_api::keys::{CRITICAL_COMPONENTS_TAINT, SELECTED_FOR_UPDATE, UPDATE_RESULT};

use crate::pool::*;

fn strategy(orchestration: &str) -> Value {
    let block = json!({"orchestrationType": orchestration, "maxSurge": 0, "maxUnavailable": 1});
    json!({"strategy": {"type": "InPlaceUpdate", "rollingUpdate": null, "inPlaceUpdate": block}})
}

/// Waits until a Node is ready for its update, reports success, and waits until it is back in use.
async fn update_next(world: &World) -> String {
    let is_ready = |node: &Value| {
        condition(node, "InPlaceUpdate")["reason"] == "ReadyForUpdate"
            && !node["metadata"]["labels"][SELECTED_FOR_UPDATE].is_null()
    };
    let node =
        until("a Node is ready", async || world.list(Kind::Node).await.into_iter().find(is_ready))
            .await;
    assert_eq!(node["spec"]["unschedulable"], true);
    world
        .patch(
            Kind::Node,
            name(&node),
            json!({"metadata": {"labels": {UPDATE_RESULT: "successful"}}}),
        )
        .await;
    let is_tidy = |node: &Value| node["metadata"]["labels"][UPDATE_RESULT].is_null();
    let node = world.until_object(Kind::Node, name(&node), "is tidy", is_tidy).await;
    assert!(node["spec"]["unschedulable"].is_null() && has_taint(&node, CRITICAL_COMPONENTS_TAINT));
    name(&node).to_owned()
}

#[tokio::test]
async fn nodes_are_updated_one_at_a_time_and_no_vm_is_replaced() {
    let world = World::new().await;
    let (_host, before) = start(&world, 2, strategy("Auto")).await;
    let gauge = Gauge::of_machines(&world, 2).await;
    world.roll("pool", "large").await;
    assert_ne!(update_next(&world).await, update_next(&world).await);
    assert_eq!(names(&converged(&world, "large", 2).await), names(&before));
    assert_eq!(
        (gauge.read(), world.cloud.vms().len()),
        (Extremes { most: 2, least_available: 1 }, 2)
    );
}

#[tokio::test]
async fn in_manual_mode_only_the_node_that_the_user_selects_is_updated() {
    let world = World::new().await;
    let (_host, machines) = start(&world, 2, strategy("Manual")).await;
    world.roll("pool", "large").await;
    let is_candidate =
        |it: &Value| condition(it, "InPlaceUpdate")["reason"] == "CandidateForUpdate";
    world.until_machines("all are candidates", |all| all.iter().all(is_candidate)).await;

    let chosen = node_name(&machines[1]);
    world
        .patch(Kind::Node, chosen, json!({"metadata": {"labels": {SELECTED_FOR_UPDATE: "true"}}}))
        .await;
    assert_eq!(update_next(&world).await, chosen);
    until_pool(&world, "has one updated", |pool| pool["status"]["updatedReplicas"] == 1).await;
    assert!(is_candidate(&world.get(Kind::Machine, name(&machines[0])).await));
    assert_eq!(world.cloud.vms().len(), 2);
}
