//! Fleets run by the image, as its user, with a ServiceAccount's token and nothing else.

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_tests::harness::*;
use sha2::{Digest, Sha256};

use crate::chart::{self, NAME};
use crate::image::Image;

/// Swaps the fake driver, and waits until the host serves it and has stored it as a revision.
async fn swap_driver(world: &World, host: &Host) {
    let component = manifests::new_edition(&component_bytes("fake"), 2);
    let digest = hex::encode(Sha256::digest(&component));
    world.driver("fake", world.cloud.driver_settings(), Some(&component)).await;
    until("the new driver serves", async || host.metrics().await.contains(&digest)).await;
    let names_digest = |secret: &Value| {
        let revision = BASE64_STANDARD.decode(text(&secret["data"]["revision.json"])).unwrap();
        String::from_utf8_lossy(&revision).contains(&digest)
    };
    until("a Secret keeps it", async || world.list(Kind::Secret).await.iter().any(names_digest))
        .await;
}

/// A pod with a volume on `node`, so that a drain needs every right that it can need.
async fn stateful_pod(world: &World, name: &str, node: &str) {
    const DRIVER: &str = "disk.fake.rootstock.dev";
    let apply = async |kind: Kind, spec: Value| {
        let (version, kind) = (kind.api_version(), format!("{kind:?}"));
        world.apply(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})).await
    };
    let (modes, size) = (["ReadWriteOnce"], json!({"storage": "1Gi"}));
    let csi = json!({"driver": DRIVER, "volumeHandle": name});
    apply(Kind::PersistentVolume, json!({"accessModes": modes, "capacity": size, "csi": csi}))
        .await;
    let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name});
    apply(Kind::PersistentVolumeClaim, claim).await;
    let source = json!({"persistentVolumeName": name});
    apply(Kind::VolumeAttachment, json!({"attacher": DRIVER, "nodeName": node, "source": source}))
        .await;
    let attached =
        json!([{"name": format!("kubernetes.io/csi/{DRIVER}^{name}"), "devicePath": ""}]);
    world
        .patch(
            Kind::Node,
            &format!("{node}/status"),
            json!({"status": {"volumesAttached": attached}}),
        )
        .await;
    let pod = json!({
        "nodeName": node,
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": "main", "image": "none.invalid/app"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
    });
    apply(Kind::Pod, pod).await;
    world.until_object(Kind::Pod, name, "runs", |pod| pod["status"]["phase"] == "Running").await;
}

async fn holder(world: &World, lease: &str) -> String {
    text(&world.get(Kind::Lease, lease).await["spec"]["holderIdentity"]).to_owned()
}

pub async fn assert_never_forbidden(host: &Host) {
    assert!(host.metric("rest_client_requests_total", &[("code", "200")]).await.is_some());
    assert_eq!(host.metric("rest_client_requests_total", &[("code", "403")]).await, None);
    assert!(!host.log().to_lowercase().contains("forbidden"));
}

#[tokio::test]
async fn a_fleet_lives_its_whole_life_under_the_chart_where_owner_references_are_enforced() {
    let api_server_flags = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement".into();
    let options = PlaneOptions { crds: Some(Vec::new()), api_server_flags, ..Default::default() };
    let world = World::private_with(options).await;
    let flags = json!({"machine-pv-detach-timeout": "1s", "machine-pv-reattach-timeout": "1s"});
    let template = chart::install(&world, json!({"flags": flags})).await;
    let image = Image::unpack(&world).await;
    let mut host = image.container_of(&template).start().await;

    world.fake_class("small", json!({})).await;
    world.fake_class("large", json!({"size": "large"})).await;
    world.deployment("pool", "small", 2).await;
    let machines = world.until_running(2).await;
    stateful_pod(&world, "evicted", text(&machines[0]["metadata"]["labels"]["node"])).await;
    stateful_pod(&world, "stranded", text(&machines[1]["metadata"]["labels"]["node"])).await;

    world.cloud.terminate(name(&machines[1]));
    world.until_gone(Kind::Machine, name(&machines[1])).await;
    world.until_gone(Kind::VolumeAttachment, "stranded").await;
    swap_driver(&world, &host).await;
    world.roll("pool", "large").await;
    world.until_gone(Kind::Machine, name(&machines[0])).await;
    world.until_gone(Kind::Pod, "evicted").await;
    let is_rolled = |machine: &Value| machine["spec"]["class"]["name"] == "large";
    world.until_machines("all are large", |all| all.iter().all(is_rolled)).await;
    world.until_running(2).await;

    for (kind, name) in
        [(Kind::MachineDeployment, "pool"), (Kind::MachineClass, "large"), (Kind::Secret, "large")]
    {
        world.delete(kind, name).await;
        world.until_gone(kind, name).await;
    }
    assert!(world.cloud.live_vms().is_empty() && world.list(Kind::Node).await.is_empty());
    assert!(!world.events("pool").await.is_empty());
    assert_never_forbidden(&host).await;
    assert!(host.terminate().await.success());
    assert_eq!(holder(&world, NAME).await, "");
}

#[tokio::test]
async fn the_image_serves_as_both_of_gardeners_containers_and_one_role_enables_swaps() {
    let world = World::new().await;
    // Gardener grants everything on Secrets, and nothing on ConfigMaps.
    chart::install(&world, json!({"rbac": {"driverConfigMaps": false}})).await;
    let secrets = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]);
    world.grant(NAME, Some(&world.namespace), secrets).await;
    let role = repository("deploy/gardener/driver-swaps.yaml");
    world.tool("kubectl", &["apply", "-f", role.to_str().unwrap()]).await.success();

    let image = Image::unpack(&world).await;
    let args = ["--control-kubeconfig=inClusterConfig", "--namespace", &world.namespace];
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let manager = image.container(Some("./machine-controller-manager"), &args).start().await;
    world.until_machines("the first container makes a Machine", |all| all.len() == 1).await;
    assert!(world.cloud.vms().is_empty());
    assert_eq!(holder(&world, "machine-controller").await, "");

    let sidecar = image.container(None, &args).start().await;
    world.until_running(1).await;
    assert_ne!(holder(&world, "machine-controller").await, holder(&world, NAME).await);
    swap_driver(&world, &sidecar).await;
    assert_never_forbidden(&manager).await;
    assert_never_forbidden(&sidecar).await;
}
