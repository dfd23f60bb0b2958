use super::*;

#[tokio::test]
async fn a_blocked_drain_names_pod_and_budget_and_is_forced_on_demand() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let _host = world.host().through(&proxy).start().await;
    let (machine, node) = running_machine(&world).await;
    world.pod("tenant", &node).await;
    budget(&world, "guard", "tenant", 1, 0).await;

    world.delete(Kind::Machine, &machine).await;
    let blocked = until_described(&world, &machine, "/guard").await;
    assert!(description(&blocked).contains("/tenant"), "{blocked}");
    assert!(description(&blocked).ends_with("Initiate node drain"), "{blocked}");
    assert_eq!(blocked["status"]["lastOperation"]["state"], "Processing");
    let cordoned = world.get(Kind::Node, &node).await;
    assert_eq!(cordoned["spec"]["unschedulable"], true);
    assert_eq!(condition(&cordoned, "Terminating")["reason"], "ScaleDown");
    holds("the pod stays", secs(3), async || is_undisturbed(&world, "tenant").await).await;
    assert!(proxy.count(|request| request.resource() == "pods/eviction") <= 3);

    let force = json!({"metadata": {"labels": {"force-deletion": "True"}}});
    world.patch(Kind::Machine, &machine, force).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(!world.exists(Kind::Pod, "tenant").await);
}

#[tokio::test]
async fn a_budget_that_can_never_allow_an_eviction_is_reported() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let (machine, node) = running_machine(&world).await;
    world.pod("tenant", &node).await;
    budget(&world, "guard", "tenant", 2, 0).await;
    world.delete(Kind::Machine, &machine).await;
    until_warned(&world, &machine, "guard is misconfigured").await;

    budget(&world, "second", "tenant", 2, 1).await;
    budget(&world, "guard", "tenant", 2, 1).await;
    until_described(&world, &machine, "several pod disruption budgets").await;
    assert!(is_undisturbed(&world, "tenant").await);
    world.delete(Kind::PodDisruptionBudget, "second").await;
    world.until_gone(Kind::Machine, &machine).await;
}

/// A pod whose volume is attached to `node`. Returns the volume's name, which is also its ID.
async fn pod_with_volume(
    world: &World,
    pod: &str,
    node: &str,
    priority_class: Option<&str>,
) -> String {
    let volume = world.unique(pod);
    let size = json!({"storage": "1Gi"});
    let csi = json!({"driver": "disk.fake.rootstock.dev", "volumeHandle": volume});
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": pod, "uid": pod, "controller": true});
    let objects = [
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume},
               "spec": {"accessModes": ["ReadWriteOnce"], "capacity": size, "csi": csi}}),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": pod},
               "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": volume}}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod, "ownerReferences": [owner]},
               "spec": {"nodeName": node, "priorityClassName": priority_class,
                        "containers": [{"name": "app", "image": "none"}],
                        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": pod}}]}}),
    ];
    for object in objects {
        world.apply(object).await;
    }
    volume
}

async fn list_as_attached(world: &World, node: &str, volumes: &[&str]) {
    let entry = |id| json!({"name": format!("kubernetes.io/csi/disk.fake.rootstock.dev^{id}"), "devicePath": ""});
    let status =
        json!({"status": {"volumesAttached": volumes.iter().map(entry).collect::<Vec<_>>()}});
    world.patch(Kind::Node, &format!("{node}/status"), status).await;
}

async fn attach(world: &World, volume: &str, node: &str) -> String {
    let attachment = format!("{volume}-{node}");
    let spec = json!({"attacher": "disk.fake.rootstock.dev", "nodeName": node, "source": {"persistentVolumeName": volume}});
    let metadata = json!({"name": attachment});
    world.apply(json!({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": metadata, "spec": spec})).await;
    let attached = json!({"status": {"attached": true}});
    world.patch(Kind::VolumeAttachment, &format!("{attachment}/status"), attached).await;
    attachment
}

#[tokio::test]
async fn pods_with_volumes_leave_one_at_a_time_by_priority() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let (machine, node) = running_machine(&world).await;
    let spare =
        node_of(&world.until_phase(&world.machine("spare", "small").await, "Running").await);
    let minor = pod_with_volume(&world, "a-minor", &node, None).await;
    let major = pod_with_volume(&world, "b-major", &node, Some("system-cluster-critical")).await;
    list_as_attached(&world, &node, &[&minor, &major]).await;

    world.delete(Kind::Machine, &machine).await;
    until_described(&world, &machine, "b-major to detach").await;
    list_as_attached(&world, &node, &[&minor]).await;
    until_described(&world, &machine, "b-major to attach elsewhere").await;
    assert!(is_undisturbed(&world, "a-minor").await);
    attach(&world, &major, &spare).await;
    until_described(&world, &machine, "a-minor to detach").await;
    assert_eq!(world.cloud.live_vms().len(), 2);

    list_as_attached(&world, &node, &[]).await;
    attach(&world, &minor, &spare).await;
    world.until_gone(Kind::Machine, &machine).await;
}

#[tokio::test]
async fn the_deadline_forces_a_drain_across_a_restart_and_releases_the_volumes() {
    let world = World::new().await;
    let mut host = world.start_host().await;
    let (machine, node) = running_machine(&world).await;
    let volume = pod_with_volume(&world, "stuck", &node, None).await;
    list_as_attached(&world, &node, &[&volume]).await;
    let attachment = attach(&world, &volume, &node).await;
    world.kubelets.configure(|kubelets| kubelets.pod_stop_delay = secs(3600));
    world.patch(Kind::Machine, &machine, json!({"spec": {"drainTimeout": "21s"}})).await;

    let asked = jiff::Timestamp::now();
    world.delete(Kind::Machine, &machine).await;
    until_described(&world, &machine, "stuck to detach").await;
    host.restart().await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(jiff::Timestamp::now() >= asked + secs(20), "forced before the deadline");
    assert!(!world.exists(Kind::Pod, "stuck").await);
    assert!(!world.exists(Kind::VolumeAttachment, &attachment).await);
}
