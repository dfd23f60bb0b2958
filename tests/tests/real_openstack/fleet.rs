//! Machines under the real host and a real API server.

use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::*;
use rootstock_tests::scenarios;

use crate::fence::make_port;
use crate::project::{FACTS, Project, make};

const UNKNOWN: &str = "00000000-0000-4000-8000-000000000000";

async fn world() -> (World, Project) {
    let world = World::new().await;
    let project = Project::plain(Some(world.kubelets.clone())).await;
    (world, project)
}

fn last_operation<'a>(machine: &'a Value, field: &str) -> &'a str {
    text(&machine["status"]["lastOperation"][field])
}

#[tokio::test]
async fn a_pool_comes_up_is_repaired_rolls_and_goes() {
    let (world, project) = world().await;
    scenarios::life(&world, &project, 2).await;
    project.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_pool_comes_up_is_repaired_rolls_and_goes_over_tls() {
    let world = World::new().await;
    let project = Project::tls(Some(world.kubelets.clone())).await;
    scenarios::life(&world, &project, 2).await;
    project.assert_nothing_is_left().await;
}

#[tokio::test]
async fn what_an_interrupted_launch_left_gives_way_and_metadata_follows_the_class() {
    const LABEL: &str = "team.example.org-cost centre";
    let (world, project) = world().await;
    let mut spec = project.class_spec(0);
    let name = world.unique("m");
    let old_port = make_port(&name).await;
    let bound_to_nothing = json!({
        "name": name,
        "network_id": FACTS["spec"]["networkID"],
        "device_id": UNKNOWN,
        "device_owner": "compute:nova",
    });
    make("neutron", "/v2.0/ports", "port", bound_to_nothing).await;
    let volume = json!({"name": name, "size": 1, "metadata": FACTS["spec"]["tags"]});
    let old_volume = make("cinder", "/v3/volumes", "volume", volume).await;
    let is_made = async || project.new_ones("volumes").await[0]["status"] == "available";
    until("the volume is made", is_made).await;
    let reservation = json!({"volume_uuid": old_volume["id"], "instance_uuid": UNKNOWN});
    make("cinder", "/v3/attachments", "attachment", reservation).await;

    spec["spec"]["tags"][LABEL] = "a".into();
    world.class("class", "OpenStack", spec, &project.credentials()).await;
    world.machine("m", "class").await;
    let _host = world.start_host().await;
    // The port and the reservation are each given a minute.
    let runs = async || phase(&world.get(Kind::Machine, &name).await) == "Running";
    until_within(3 * PATIENCE, "the Machine runs", runs).await;
    let [port] = &project.new_ones("ports").await[..] else { panic!("one port is expected") };
    let [volume] = &project.new_ones("volumes").await[..] else { panic!("one volume is expected") };
    assert!(port["id"] != old_port["id"] && volume["id"] != old_volume["id"]);
    assert_eq!(
        (items(&port["fixed_ips"]).len(), items(&port["allowed_address_pairs"]).len()),
        (2, 2)
    );
    assert_eq!((&volume["volume_type"], &volume["metadata"][LABEL]), (&json!("fast"), &json!("a")));

    let change = json!({"providerSpec": {"spec": {"tags": {LABEL: null, "owner": "b"}}}});
    world.patch(Kind::MachineClass, "class", change).await;
    for kind in ["servers", "volumes"] {
        until(&format!("the {kind} follow"), async || {
            tokio::time::sleep(secs(1)).await;
            let metadata = project.new_ones(kind).await[0]["metadata"].take();
            (metadata["owner"] == "b" && metadata[LABEL].is_null()).then_some(()).ok_or(metadata)
        })
        .await;
    }

    world.delete(Kind::Machine, &name).await;
    world.until_gone(Kind::Machine, &name).await;
    assert_eq!(project.booted().await, [name]);
    project.assert_nothing_is_left().await;
}

#[tokio::test]
async fn machines_that_cannot_boot_say_why_and_leave_nothing() {
    let (world, project) = world().await;
    let untrusting = Project::tls(None).await;
    let mut without_ca = untrusting.credentials();
    without_ca.retain(|(key, _)| *key != "caCert");
    world.class("untrusting", "OpenStack", untrusting.class_spec(0), &without_ca).await;
    let mut cases = vec![(world.machine("untrusting", "untrusting").await, "", "certificate")];
    let typed = |size: u32, kind: &str| json!({"rootDiskSize": size, "rootDiskType": kind});
    let wrong = [
        (json!({"flavorName": "unplaceable"}), "ResourceExhausted", "No valid host"),
        (json!({"flavorName": "over-quota"}), "ResourceExhausted", "Quota exceeded"),
        (typed(5000, "fast"), "ResourceExhausted", "quota"),
        (typed(1, "slow"), "InvalidArgument", "spec.rootDiskType"),
        (json!({"keyName": "other"}), "InvalidArgument", "spec.keyName"),
        (json!({"availabilityZone": "other"}), "InvalidArgument", "spec.availabilityZone"),
        (json!({"serverGroupID": UNKNOWN}), "InvalidArgument", "spec.serverGroupID"),
        (json!({"subnetIDs": [UNKNOWN]}), "InvalidArgument", "spec.subnetIDs"),
        (json!({"networkID": UNKNOWN}), "InvalidArgument", "spec.networkID"),
        (json!({"imageID": UNKNOWN}), "InvalidArgument", "spec.imageID"),
    ];
    for (number, (changes, code, cause)) in wrong.into_iter().enumerate() {
        let class = format!("wrong-{number}");
        world.class(&class, "OpenStack", project.spec(changes), &project.credentials()).await;
        cases.push((world.machine(&class, &class).await, code, cause));
    }
    let _host = world.start_host().await;

    for (name, code, cause) in &cases {
        let says_why = |machine: &Value| {
            last_operation(machine, "errorCode").starts_with(code)
                && last_operation(machine, "description").contains(cause)
        };
        world.until_object(Kind::Machine, name, &format!("says {code} {cause}"), says_why).await;
    }
    world
        .class(
            "untrusting",
            "OpenStack",
            untrusting.spec(json!({"keyName": "other"})),
            &untrusting.credentials(),
        )
        .await;
    for (name, ..) in &cases {
        world.delete(Kind::Machine, name).await;
    }
    let are_gone = async || world.list(Kind::Machine).await.is_empty();
    until_within(3 * PATIENCE, "the Machines are gone", are_gone).await;
    assert_eq!(project.booted().await, [""; 0]);
    project.assert_nothing_is_left().await;
}
