//! Each field of a class arrives in a request, as the text that it is.

use rootstock_sandbox::types::VmState;
use rootstock_tests::harness::{Value, json, text};
use rootstock_tests::openstack::{IMAGE, NETWORKS, SERVER_GROUP, SUBNETS, ZONES};

use crate::tenant::*;

fn sent(tenant: &Tenant, call: &str) -> Value {
    tenant.cloud.requests(call).pop().expect(call).body
}

#[tokio::test]
async fn a_dual_stack_class_as_gardener_writes_it_arrives_field_by_field() {
    let mut tenant = Tenant::new().await;
    let cluster_key = format!("kubernetes.io-cluster-{CLUSTER}");
    let mut tags = json!({
        &cluster_key: "1", "kubernetes.io-role-node": "1", "kubernetes.io-arch": "amd64",
        "node.kubernetes.io-role": "node", "worker.gardener.cloud-pool": "cpu-worker",
    });
    tenant.set(json!({
        "availabilityZone": ZONES[1], "flavorName": "m7", "keyName": "key-of-the-shoot",
        "subnetIDs": [SUBNETS[1], SUBNETS[0]], "podNetworkCIDRs": ["100.96.0.0/11", "fd00:10::/56"],
        "securityGroups": ["nodes", "extra"], "rootDiskSize": 50, "rootDiskType": "fast",
        "serverGroupID": SERVER_GROUP, "tags": tags,
    }));
    assert_eq!(tenant.problems().await, (vec![], vec![]));
    let id = tenant.bring_up().await;

    tags["rootstock.dev-cluster"] = MARK.into();
    let (port, volume) = (tenant.cloud.ports().remove(0), tenant.cloud.volumes().remove(0));
    let server = json!({
        "name": NAME, "flavorRef": "7", "imageRef": IMAGE, "availability_zone": ZONES[1],
        "key_name": "key-of-the-shoot", "metadata": tags, "user_data": "I2Jvb3Q=",
        "networks": [{"uuid": NETWORKS[0], "port": port["id"]}],
        "security_groups": [{"name": "nodes"}, {"name": "extra"}],
        "block_device_mapping_v2": [{
            "boot_index": 0, "source_type": "volume", "uuid": volume["id"],
            "destination_type": "volume", "volume_size": 50, "delete_on_termination": false,
        }],
    });
    let hints = json!({"group": SERVER_GROUP});
    assert_eq!(
        sent(&tenant, "POST /servers"),
        json!({"server": server, "os:scheduler_hints": hints})
    );

    tags["rootstock.dev-origin"] = volume["metadata"]["rootstock.dev-origin"].clone();
    let volume = json!({
        "name": NAME, "size": 50, "volume_type": "fast", "imageRef": IMAGE,
        "availability_zone": ZONES[1], "metadata": tags,
    });
    assert_eq!(sent(&tenant, "POST /volumes")["volume"], volume);

    let subnets = json!([{"subnet_id": SUBNETS[0]}, {"subnet_id": SUBNETS[1]}]);
    assert_eq!(sent(&tenant, "POST /ports")["port"]["fixed_ips"], subnets);
    assert_eq!((text(&port["name"]), text(&port["network_id"])), (NAME, NETWORKS[0]));
    assert_eq!(port["tags"], json!([cluster_key, "kubernetes.io-role-node"]));
    let groups = &tenant.cloud.servers()[0]["security_groups"];
    assert_eq!(*groups, json!([{"name": "nodes"}, {"name": "extra"}]));
    let pairs = json!([{"ip_address": "100.96.0.0/11"}, {"ip_address": "fd00:10::/56"}]);
    assert_eq!(port["allowed_address_pairs"], pairs);
    assert_eq!(tenant.cloud.count("PUT /ports/ID"), 1);

    let vm = tenant.vm().await;
    assert_eq!(vm.provider_id, format!("openstack:///north/{id}"));
    assert_eq!(
        (vm.node_name.as_deref(), vm.initialized, vm.extensions),
        (Some(NAME), true, vec![])
    );
    assert_eq!(Vec::from_iter(vm.addresses.iter().map(|it| &*it.kind)), ["InternalIP"; 2]);
}

#[tokio::test]
async fn the_fields_that_gardener_never_writes_arrive_too() {
    let mut tenant = Tenant::new().await;
    tenant.set(json!({
        "networkID": null, "subnetIDs": null, "podNetworkCIDRs": null, "securityGroups": null,
        "networks": [{"name": "storage"}, {"id": NETWORKS[0], "podNetwork": true}],
        "subnetID": SUBNETS[1], "podNetworkCidr": "10.1.0.0/16", "useConfigDrive": true,
        "imageName": null, "imageID": IMAGE, "rootDiskSize": 30,
    }));
    assert_eq!(tenant.problems().await, (vec![], vec![]));
    tenant.bring_up().await;

    let server = sent(&tenant, "POST /servers")["server"].take();
    let port_at = |index: usize| {
        let id = &server["networks"][index]["port"];
        tenant.cloud.ports().into_iter().find(|port| port["id"] == *id).unwrap()
    };
    let (storage, nodes) = (port_at(0), port_at(1));
    assert_eq!([&storage["network_id"], &nodes["network_id"]], [NETWORKS[1], NETWORKS[0]]);
    assert_eq!(nodes["fixed_ips"][0]["subnet_id"], SUBNETS[1]);
    assert_eq!(storage["allowed_address_pairs"], json!([]));
    assert_eq!(nodes["allowed_address_pairs"], json!([{"ip_address": "10.1.0.0/16"}]));
    assert_eq!(tenant.cloud.servers()[0]["security_groups"], json!([{"name": "default"}]));
    assert_eq!(server["config_drive"], true);
    let mapping = json!({
        "boot_index": 0, "source_type": "image", "uuid": IMAGE,
        "destination_type": "volume", "volume_size": 30, "delete_on_termination": true,
    });
    assert_eq!(server["block_device_mapping_v2"], json!([mapping]));
    assert_eq!(tenant.cloud.count("GET /images") + tenant.cloud.count("POST /volumes"), 0);
    assert_eq!(tenant.vm().await.addresses.len(), 2);

    tenant.delete().await.unwrap();
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn a_disk_type_without_a_size_gets_the_flavors() {
    let mut tenant = Tenant::new().await;
    tenant.set(json!({"rootDiskType": "fast"}));
    tenant.bring_up().await;
    let volume = tenant.cloud.volumes().remove(0);
    assert_eq!([&volume["size"], &volume["volume_type"]], [&json!(20), &json!("fast")]);
}

#[tokio::test]
async fn names_stay_text_in_every_url_and_pattern() {
    let (mut tenant, odd) = (Tenant::new().await, "in:a,b&limit=1 #?/../%2F+é|(.*)");
    tenant.cloud.configure(|settings| {
        settings.page_size = 2;
        for collection in ["flavors", "images", "networks", "security_groups"] {
            settings.offered.get_mut(collection).unwrap().last_mut().unwrap()["name"] = odd.into();
        }
    });
    let neighbours = ["a-b", "aXb-c", "a.b-c2"].map(|name| tenant.cloud.plant(name, &tenant.spec));
    tenant.set(json!({
        "flavorName": odd, "imageName": odd, "securityGroups": [odd],
        "networkID": null, "subnetIDs": null, "networks": [{"name": odd, "podNetwork": true}],
    }));
    for name in ["a.b-c", "(.*|[", "a_b"] {
        tenant.machine = machine(name, None);
        assert_eq!(tenant.status().await.unwrap(), None);
        let id = tenant.bring_up().await;
        tenant.forget();
        assert_eq!(server_id(&tenant.vm().await), id);
        // A listing fails if the server goes that ended its last page.
        tenant.cloud.configure(|settings| settings.page_size = 1000);
        tenant.delete().await.unwrap();
    }
    assert_eq!(tenant.cloud.counts(), [neighbours.len(), neighbours.len(), 0]);
}

#[tokio::test]
async fn the_node_has_the_host_name_that_nova_gives() {
    let mut tenant = Tenant::new().await;
    tenant.machine.name = format!("pool.{}-tail", "x".repeat(57));
    let vm = tenant.create().await.unwrap();
    assert_eq!(vm.node_name.unwrap(), format!("pool-{}", "x".repeat(57)));
}

#[tokio::test]
async fn user_data_in_base64_goes_unchanged_and_too_much_is_refused() {
    let mut tenant = Tenant::new().await;
    tenant.set_secret(&[("userData", &"#".repeat(49_150))]);
    let rule = "secret.userData: is 65536 long in base64; Nova allows 65535";
    assert_eq!(tenant.problems().await.0, [rule]);
    assert_error(&tenant.create().await.unwrap_err(), INVALID_ARGUMENT, rule);

    tenant.set_secret(&[("userData", "I2Jv\r\nb3Q=\n")]);
    assert_eq!(tenant.create().await.unwrap().state, VmState::Running);
    assert_eq!(sent(&tenant, "POST /servers")["server"]["user_data"], "I2Jv\r\nb3Q=\n");
}

#[tokio::test]
async fn each_broken_rule_is_named_by_its_field() {
    let mut tenant = Tenant::new().await;
    let usual = tenant.spec.clone();
    let tags = |key: &str| json!({"tags": {"kubernetes.io-cluster-a": "", "kubernetes.io-role-b": "", key: ""}});
    for (change, field) in [
        (json!({"region": null}), "region"),
        (json!({"availabilityZone": " "}), "availabilityZone"),
        (json!({"flavorName": 4}), "flavorName"),
        (json!({"keyName": ""}), "keyName"),
        (json!({"imageName": null}), "imageName"),
        (json!({"rootDiskSize": -1}), "rootDiskSize"),
        (json!({"rootDiskSize": "50Gi"}), "rootDiskSize"),
        (json!({"rootDiskSiz": 50}), "rootDiskSiz"),
        (json!({"securityGroups": ["nodes", ""]}), "securityGroups[1]"),
        (json!({"networkID": null}), "networkID"),
        (json!({"networks": [{"id": "a"}]}), "networks"),
        (json!({"networkID": null, "networks": [{"id": "a", "name": "b"}]}), "networks[0]"),
        (json!({"podNetworkCIDRs": []}), "podNetworkCIDRs"),
        (json!({"podNetworkCIDRs": ["10.0.0.0/8", "10.0.0.0/33"]}), "podNetworkCIDRs[1]"),
        (json!({"podNetworkCidr": "pods"}), "podNetworkCidr"),
        (json!({"tags": {"kubernetes.io-role-node": "1"}}), "tags"),
        (tags("team/name"), "tags.team/name"),
        (tags("rootstock.dev-cluster"), "tags.rootstock.dev-cluster"),
    ] {
        tenant.spec = usual.clone();
        tenant.set(change);
        let (path, errors) = (format!("providerSpec.spec.{field}: "), tenant.problems().await.0);
        assert!(errors.len() == 1 && errors[0].starts_with(&path), "{path}{errors:?}");
        let error = tenant.create().await.unwrap_err();
        assert_error(&error, INVALID_ARGUMENT, &path);
        assert!(error.nothing_done);
    }
    assert_eq!(tenant.cloud.counts(), [0; 3]);
}

#[tokio::test]
async fn volumes_are_cinders_own_and_those_of_its_csi_driver() {
    let tenant = Tenant::new().await;
    let csi = |driver, handle| json!({"csi": {"driver": driver, "volumeHandle": handle}});
    let specs = [
        json!({"cinder": {"volumeID": "a"}}),
        csi("cinder.csi.openstack.org", "b"),
        csi("cinder.csi.openstack.org", ""),
        csi("nfs.manila.csi.openstack.org", "c"),
    ];
    let specs = specs.map(|spec| spec.to_string());
    let ids = tenant.call().get_volume_ids(&tenant.class(), &specs).await.unwrap();
    assert_eq!(ids, [Some("a".into()), Some("b".into()), None, None]);
}
