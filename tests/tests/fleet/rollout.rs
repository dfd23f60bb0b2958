//! Scaling, the strategies that replace Machines, and the autoscaler's requests.

use crate::pool::*;

#[tokio::test]
async fn a_pool_scales_through_its_subresource_and_leaves_nothing_when_deleted() {
    let world = World::new().await;
    let (_host, _) = start(&world, 2, json!({})).await;
    for replicas in [4, 1] {
        world
            .patch(Kind::MachineDeployment, "pool/scale", json!({"spec": {"replicas": replicas}}))
            .await;
        converged(&world, "small", replicas).await;
    }
    assert_eq!(world.cloud.vms().len(), 4);
    let events = world.events("pool").await;
    assert!(
        events
            .iter()
            .any(|event| text(&event["message"]).starts_with("Scaled up machine set pool-"))
    );

    world.delete(Kind::MachineDeployment, "pool").await;
    world.until_gone(Kind::MachineDeployment, "pool").await;
    assert!(world.list(Kind::MachineSet).await.is_empty() && world.cloud.live_vms().is_empty());
}

#[tokio::test]
async fn a_rolling_update_keeps_its_bounds_across_a_restart_and_leaves_no_marks() {
    let world = World::new().await;
    let spec =
        json!({"revisionHistoryLimit": 0, "strategy": {"rollingUpdate": {"maxUnavailable": 1}}});
    let (mut host, _) = start(&world, 4, spec).await;
    let gauge = Gauge::of_machines(&world, 4).await;
    world.roll("pool", "large").await;
    until("the rollout is under way", async || world.cloud.vms().len() > 5).await;
    host.restart().await;
    converged(&world, "large", 4).await;

    assert_eq!(
        (gauge.read(), world.cloud.vms().len()),
        (Extremes { most: 5, least_available: 3 }, 8)
    );
    until("the old set has gone", async || world.list(Kind::MachineSet).await.len() == 1).await;
    until("no Node is shielded", async || {
        world
            .list(Kind::Node)
            .await
            .iter()
            .all(|node| !node.to_string().contains("scale-down-disabled\""))
    })
    .await;
}

#[tokio::test]
async fn recreate_makes_no_machine_while_an_old_one_remains() {
    let world = World::new().await;
    let (_host, _) =
        start(&world, 2, json!({"strategy": {"type": "Recreate", "rollingUpdate": null}})).await;
    let gauge = Gauge::of_machines(&world, 2).await;
    world.roll("pool", "large").await;
    converged(&world, "large", 2).await;
    assert_eq!(gauge.read(), Extremes { most: 2, least_available: 0 });
}

#[tokio::test]
async fn a_host_rolls_the_pool_of_one_that_it_runs_on() {
    let world = World::new().await;
    let recreate = json!({"strategy": {"type": "Recreate", "rollingUpdate": null}});
    let (mut host, before) = start(&world, 1, recreate).await;
    host.terminate().await;
    let start_on = async |node: &str, pod: &str| {
        world.pod(pod, node).await;
        world.host().flag("own-node", node).flag("own-pod", pod).start().await
    };
    let mut host = start_on(node_name(&before[0]), "first").await;

    world.roll("pool", "broken").await;
    let waits = |it: &Value| it["status"].to_string().contains("rootstock needs");
    world.until_object(Kind::Machine, name(&before[0]), "waits for a successor", waits).await;
    assert!(world.get(Kind::Pod, "first").await["metadata"]["deletionTimestamp"].is_null());

    world.roll("pool", "large").await;
    world.until_gone(Kind::Pod, "first").await;
    host.kill().await;
    let machines = world.list(Kind::Machine).await;
    let successor = machines.iter().find(|it| phase(it) == "Running").expect("a successor runs");
    let _host = start_on(node_name(successor), "second").await;
    assert_eq!(names(&converged(&world, "large", 1).await), [name(successor)]);
    assert_eq!(world.cloud.live_vms().len(), 1);
}

#[tokio::test]
async fn a_pause_holds_a_rollout_which_times_out_when_resumed_and_is_rolled_back() {
    let world = World::new().await;
    let (_host, before) = start(&world, 2, json!({})).await;
    edit(&world, json!({"paused": true, "progressDeadlineSeconds": 2})).await;
    world.roll("pool", "broken").await;
    until_pool(&world, "is paused", |pool| {
        condition(pool, "Progressing")["reason"] == "DeploymentPaused"
            && pool["status"]["observedGeneration"] == pool["metadata"]["generation"]
    })
    .await;
    assert_eq!(world.list(Kind::MachineSet).await.len(), 1);

    edit(&world, json!({"paused": false})).await;
    until_pool(&world, "times out", |it| {
        condition(it, "Progressing")["reason"] == "ProgressDeadlineExceeded"
    })
    .await;
    let node = node_name(&before[0]);
    world.until_object(Kind::Node, node, "is tainted", |node| has_taint(node, ROLLOUT_TAINT)).await;

    edit(&world, json!({"rollbackTo": {"revision": 0}})).await;
    assert_eq!(names(&converged(&world, "small", 2).await), names(&before));
    world
        .until_object(Kind::Node, node, "is untainted", |node| !has_taint(node, ROLLOUT_TAINT))
        .await;
    assert!(world.get(Kind::MachineDeployment, "pool").await["spec"]["rollbackTo"].is_null());
}

#[tokio::test]
async fn only_the_machine_that_the_autoscaler_names_goes() {
    const TRIGGER: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
    let world = World::new().await;
    let (_host, machines) = start(&world, 3, json!({})).await;
    let leftover =
        json!({"metadata": {"annotations": {"machinepriority.machine.sapcloud.io": "1"}}});
    world.patch(Kind::Machine, name(&machines[0]), leftover).await;

    // The autoscaler updates the whole object, and tries again after a conflict.
    until("the update is accepted", async || {
        let mut pool = world.get(Kind::MachineDeployment, "pool").await;
        pool["spec"]["replicas"] = json!(2);
        pool["metadata"]["annotations"][TRIGGER] = json!(name(&machines[2]));
        world
            .api
            .send(Method::PUT, &world.api.path(Kind::MachineDeployment, "pool"), Some(&pool))
            .await
    })
    .await;
    assert_eq!(names(&converged(&world, "small", 2).await), names(&machines[..2]));
    until_pool(&world, "has no request left", |pool| {
        pool["metadata"]["annotations"][TRIGGER].is_null()
    })
    .await;
    assert_eq!(world.cloud.vms().len(), 3);
}
