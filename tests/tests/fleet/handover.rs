//! Fleets that upstream left, or that Gardener restored.

use crate::pool::*;

const REVISION: &str = "deployment.kubernetes.io/revision";

/// With upstream's hash, an older release's long name, and a template as Go writes it.
fn set_of_upstream(hash: &str, class: &str, revision: &str, replicas: usize) -> Value {
    let labels = json!({"name": "pool", "machine-template-hash": hash});
    json!({
        "apiVersion": rootstock_api::API_VERSION,
        "kind": "MachineSet",
        "metadata": {"name": format!("pool-{hash}"), "labels": labels, "annotations": {
            REVISION: revision,
            "deployment.kubernetes.io/desired-replicas": "3",
            "deployment.kubernetes.io/max-replicas": "4",
        }},
        "spec": {
            "replicas": replicas,
            "machineClass": {},
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"creationTimestamp": null, "labels": labels},
                "spec": {
                    "class": {"kind": "MachineClass", "name": class},
                    "drainTimeout": "20m0s",
                    "nodeTemplate": {"metadata": {"creationTimestamp": null}, "spec": {}},
                },
            },
        },
    })
}

/// Gives sets a field in their spec and their status, as a newer release's CRD might.
async fn add_future_fields(world: &World) {
    let name = "machinesets.machine.sapcloud.io";
    let mut versions =
        world.get(Kind::CustomResourceDefinition, name).await["spec"]["versions"].take();
    for part in ["spec", "status"] {
        versions[0]["schema"]["openAPIV3Schema"]["properties"][part]["properties"]["future"] =
            json!({"type": "string"});
    }
    world
        .patch(Kind::CustomResourceDefinition, name, json!({"spec": {"versions": versions}}))
        .await;
}

#[tokio::test]
async fn a_rollout_is_taken_over_half_way_and_unknown_fields_survive() {
    take_over_a_rollout(World::private().await).await;
}

#[tokio::test]
#[ignore = "needs ../shared/upstream"]
async fn a_rollout_is_taken_over_under_upstreams_crds_too() {
    take_over_a_rollout(World::with_upstream_crds().await).await;
}

async fn take_over_a_rollout(world: World) {
    add_future_fields(&world).await;
    add_classes(&world).await;
    let sets = [
        set_of_upstream("1847362950", "small", "1", 2),
        set_of_upstream("907214663", "large", "2", 2),
    ];
    for set in &sets {
        world.api.create(set).await.unwrap();
    }
    let mut host = world.start_host().await;
    world.until_running(4).await;
    host.terminate().await;
    for (set, (part, path)) in
        sets.iter().flat_map(|set| [(set, ("spec", "")), (set, ("status", "/status"))])
    {
        until("the server keeps the new field", async || {
            let patch = json!({part: {"future": "kept"}});
            world.patch(Kind::MachineSet, &format!("{}{path}", name(set)), patch).await[part]["future"] == "kept"
        })
        .await;
    }
    let template = set_of(&world, "large").await["spec"]["template"].take();
    world.deployment("pool", "large", 3).await;
    edit(&world, json!({"template": {"spec": {"drainTimeout": "20m"}}})).await;

    let gauge = Gauge::of_machines(&world, 4).await;
    host.restart().await;
    converged(&world, "large", 3).await;
    assert_eq!(
        (gauge.read(), world.cloud.vms().len()),
        (Extremes { most: 4, least_available: 3 }, 5)
    );
    let after = world.list(Kind::MachineSet).await;
    assert_eq!(names(&after), names(&sets));
    assert_eq!(after[1]["spec"]["template"], template);
    assert!(
        after
            .iter()
            .all(|set| set["spec"]["future"] == "kept" && set["status"]["future"] == "kept")
    );
}

#[tokio::test]
async fn a_restored_fleet_is_adopted_and_then_a_restart_writes_nothing() {
    let world = World::new().await;
    let (mut host, before) = start(&world, 3, json!({})).await;
    host.terminate().await;
    // Creation times are whole seconds, and a restored Machine is known by being younger than its Node.
    tokio::time::sleep(secs(1)).await;
    for kind in [Kind::Machine, Kind::MachineSet, Kind::MachineDeployment] {
        for mut object in world.list(kind).await {
            world.patch(kind, name(&object), json!({"metadata": {"finalizers": null}})).await;
            world.delete(kind, name(&object)).await;
            let old = object["metadata"].take();
            object["metadata"] = json!({"name": old["name"], "labels": old["labels"], "annotations": old["annotations"]});
            world.api.create(&object).await.unwrap();
        }
    }
    host.restart().await;
    assert_eq!(names(&converged(&world, "small", 3).await), names(&before));
    assert_eq!((world.cloud.vms().len(), world.cloud.live_vms().len()), (3, 3));
    until("the set's status is written", async || {
        set_of(&world, "small").await["status"]["readyReplicas"] == 3
    })
    .await;
    host.terminate().await;

    let proxy = world.proxy().await;
    let _host = world.host().through(&proxy).start().await;
    until("it watches", async || {
        proxy.count(|it| it.is_watch() && it.resource() == "machinesets") > 0
    })
    .await;
    let is_fleet_write = |it: &ApiRequest| it.is_write() && it.resource().starts_with("machine");
    holds("nothing is written", secs(3), async || proxy.count(is_fleet_write) == 0).await;
}
