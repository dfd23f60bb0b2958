//! With the real controller manager and scheduler: budgets, evictions and garbage collection.

use crate::pool::*;

const PODS: usize = 3;

async fn add_workload(world: &World) {
    let labels = json!({"app": "web"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none.invalid/app"}]}});
    world
        .apply(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web"},
            "spec": {"replicas": PODS, "selector": {"matchLabels": labels}, "template": pod},
        }))
        .await;
    world
        .apply(json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "web"},
            "spec": {"minAvailable": PODS - 1, "selector": {"matchLabels": labels}},
        }))
        .await;
    until_all_pods_are_healthy(world).await;
}

async fn until_all_pods_are_healthy(world: &World) {
    let is_whole = |budget: &Value| budget["status"]["currentHealthy"] == PODS;
    world.until_object(Kind::PodDisruptionBudget, "web", "has all its pods", is_whole).await;
}

#[tokio::test]
async fn a_rollout_drains_within_the_budget_and_an_orphaning_deletion_spares_the_machines() {
    let world = World::with_controllers().await;
    let (_host, _) =
        start(&world, 2, json!({"strategy": {"rollingUpdate": {"maxSurge": 2}}})).await;
    add_workload(&world).await;
    let machines = Gauge::of_machines(&world, 2).await;
    let pods =
        Gauge::start(&world, Kind::Pod, PODS, |pod| condition(pod, "Ready")["status"] == "True")
            .await;
    world.roll("pool", "large").await;
    let after = converged(&world, "large", 2).await;
    until_all_pods_are_healthy(&world).await;

    assert_eq!(machines.read(), Extremes { most: 4, least_available: 2 });
    assert_eq!(pods.read().least_available, PODS - 1);
    let nodes: Vec<_> = after.iter().map(node_name).collect();
    assert!(
        world
            .list(Kind::Pod)
            .await
            .iter()
            .all(|pod| nodes.contains(&text(&pod["spec"]["nodeName"])))
    );

    let set = set_of(&world, "large").await;
    for (kind, name) in [(Kind::MachineDeployment, "pool"), (Kind::MachineSet, name(&set))] {
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Orphan"});
        world.api.send(Method::DELETE, &world.api.path(kind, name), Some(&options)).await.unwrap();
        world.until_gone(kind, name).await;
    }
    let orphans = world.until_running(2).await;
    assert_eq!(names(&orphans), names(&after));
    assert!(orphans.iter().all(|machine| machine["metadata"]["ownerReferences"].is_null()));
}
