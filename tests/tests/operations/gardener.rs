//! Gardener's pod: two containers from one image, within the rights that Gardener grants.

use rootstock_tests::harness::*;

use crate::leases::{FLEET, MACHINES, holder};

const ALL: [&str; 8] =
    ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

async fn grant_control(world: &World, user: &str) {
    let kinds = ["machines", "machinesets", "machinedeployments", "machineclasses"];
    let statuses = kinds.map(|kind| format!("{kind}/status"));
    let events = ["get", "list", "create", "patch", "update"];
    let mut named_leases = rule("coordination.k8s.io", &["leases"], &["get", "watch", "update"]);
    named_leases["resourceNames"] = json!([FLEET, MACHINES]);
    let rules = json!([
        rule("machine.sapcloud.io", &kinds, &ALL),
        rule("machine.sapcloud.io", &statuses.each_ref().map(String::as_str), &ALL),
        rule("", &["secrets"], &ALL),
        rule("", &["events"], &events),
        rule("events.k8s.io", &["events"], &events),
        rule("coordination.k8s.io", &["leases"], &["create"]),
        named_leases,
    ]);
    world.grant(user, Some(&world.namespace), rules).await;
}

/// Without the rights on workloads, which upstream does not use either.
pub async fn grant_target(world: &World, user: &str) {
    let core = ["nodes", "nodes/status", "pods", "persistentvolumes", "persistentvolumeclaims"];
    let rules = json!([
        rule("", &core, &ALL),
        rule("", &["pods/eviction"], &["create"]),
        rule("policy", &["poddisruptionbudgets"], &["list", "watch"]),
        rule("storage.k8s.io", &["volumeattachments"], &["get", "list", "watch", "delete"]),
    ]);
    world.grant(user, None, rules).await;
    let tokens = rule("", &["secrets"], &["get", "list", "create", "delete"]);
    world.grant(user, Some("kube-system"), json!([tokens])).await;
}

const MANAGER_FLAGS: [&str; 7] = [
    "--machine-safety-overshooting-period=1m",
    "--safety-up=2",
    "--safety-down=1",
    "--concurrent-syncs=30",
    "--kube-api-qps=150",
    "--kube-api-burst=200",
    "--v=3",
];
const SIDECAR_FLAGS: [&str; 9] = [
    "--machine-creation-timeout=20m",
    "--machine-drain-timeout=2h",
    "--machine-health-timeout=10m",
    "--machine-safety-apiserver-statuscheck-timeout=30s",
    "--machine-safety-apiserver-statuscheck-period=1m",
    "--machine-safety-orphan-vms-period=30m",
    "--kube-api-qps=100",
    "--kube-api-burst=200",
    "--v=3",
];

#[tokio::test]
async fn two_processes_with_gardeners_command_lines_and_rights_run_a_fleets_whole_life() {
    let world = World::new().await;
    grant_control(&world, "seed").await;
    grant_target(&world, "shoot").await;
    let proxy = world.proxy().await;
    let control = world.kubeconfig_for(&proxy.url(), &world.token("seed").await);
    let target = world.kubeconfig_for(&proxy.url(), &world.token("shoot").await);
    let container = (world.host().without_flag("leader-elect"))
        .flag("control-kubeconfig", control.display())
        .flag("target-kubeconfig", target.display());
    let manager = world.folder().join("machine-controller-manager");
    std::os::unix::fs::symlink(binary(), &manager).unwrap();
    for class in ["small", "large"] {
        world.class(class, "fake", json!({}), &[]).await;
    }
    world.deployment("pool", "small", 2).await;

    let mut manager = container.clone().program(manager, &MANAGER_FLAGS).start().await;
    world.until_machines("the first container has made two Machines", |all| all.len() == 2).await;
    assert!(!world.exists(Kind::Lease, MACHINES).await);
    assert!(world.cloud.calls().is_empty());

    let mut sidecar = container.program(binary(), &SIDECAR_FLAGS).start().await;
    let machines = world.until_running(2).await;
    assert_ne!(holder(&world, FLEET).await, holder(&world, MACHINES).await);
    assert_eq!(manager.metric("mcm_machine_set_items_total", &[]).await, Some(1.0));
    assert_eq!(manager.metric("mcm_machine_items_total", &[]).await, None);
    assert_eq!(sidecar.metric("mcm_machine_set_items_total", &[]).await, None);
    assert_eq!(sidecar.metric("mcm_machine_items_total", &[]).await, Some(2.0));

    world.cloud.terminate(name(&machines[0]));
    world.until_gone(Kind::Machine, name(&machines[0])).await;
    world.until_running(2).await;
    world.pod("app", text(&machines[1]["metadata"]["labels"]["node"])).await;
    world.roll("pool", "large").await;
    let is_new = |machine: &Value| {
        machine["spec"]["class"]["name"] == "large" && phase(machine) == "Running"
    };
    world.until_machines("both are rolled", |all| all.len() == 2 && all.iter().all(is_new)).await;
    assert!(proxy.count(|request| request.resource() == "pods/eviction") > 0);

    world.delete(Kind::MachineDeployment, "pool").await;
    world.until_gone(Kind::MachineDeployment, "pool").await;
    world.until_running(0).await;
    assert!(world.cloud.live_vms().is_empty() && world.list(Kind::Node).await.is_empty());

    for (host, lease) in [(&mut manager, FLEET), (&mut sidecar, MACHINES)] {
        assert_eq!(host.terminate().await.code(), Some(0));
        assert_eq!(holder(&world, lease).await, "");
    }
    let mut forbidden = proxy.requests();
    forbidden.retain(|request| request.status == Some(403) && request.resource() != "configmaps");
    assert!(forbidden.is_empty(), "{forbidden:#?}");
}
