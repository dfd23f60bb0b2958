//! The real host and API server, with kubelets that follow the simulator's servers.

use std::collections::BTreeSet;

use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{
    Kind, Operation, Value, World, holds, json, manifests, name, secs, text, until,
};
use rootstock_tests::openstack::{OpenStack, SUBNETS};
use rootstock_tests::scenarios;

const WRITES: [&str; 9] = [
    "POST /volumes",
    "POST /ports",
    "PUT /ports/ID/tags",
    "POST /servers",
    "PUT /ports/ID",
    "POST /volumes/ID/metadata",
    "DELETE /servers/ID",
    "DELETE /ports/ID",
    "DELETE /volumes/ID",
];

/// Its clock is behind, so that no test waits the minute that the driver gives an unused port.
async fn openstack(world: &World) -> OpenStack {
    let cloud = OpenStack::start(Some(world.kubelets.clone())).await;
    cloud.configure(|settings| settings.clock_lag = secs(60));
    cloud
}

fn assert_every_write_is_among(struck: &BTreeSet<String>) {
    assert!(WRITES.iter().all(|write| struck.contains(*write)), "{struck:?}");
}

#[tokio::test]
async fn a_pool_comes_up_is_repaired_rolls_and_goes() {
    let world = World::new().await;
    scenarios::life(&world, &openstack(&world).await, 2).await;
}

#[tokio::test]
async fn a_pool_lives_with_the_host_killed_after_each_step() {
    let world = World::new().await;
    let struck = scenarios::life_with_kills(&world, &openstack(&world).await).await;
    assert_every_write_is_among(&struck);
}

#[tokio::test]
async fn a_pool_lives_with_each_reply_lost_in_turn() {
    let world = World::new().await;
    let struck = scenarios::life_with_lost_replies(&world, &openstack(&world).await).await;
    assert_every_write_is_among(&struck);
}

#[tokio::test]
async fn a_thousand_silent_machines_cost_few_calls() {
    let world = World::new().await;
    let cloud = openstack(&world).await;
    let plant = |name: &str| OpenStack::provider_id(&cloud.plant(name, &cloud.class_spec(0)).id);
    let calls = scenarios::calls_in_a_silent_round(&world, &cloud, plant).await;
    println!("{calls} calls a round");
}

#[tokio::test]
async fn a_fleet_of_gardeners_provider_is_taken_over_untouched_and_then_follows_its_class() {
    let world = World::new().await;
    let cloud = openstack(&world).await;
    let mut spec = cloud.class_spec(0);
    spec["spec"]["subnetIDs"] = json!(SUBNETS[..2]);
    spec["spec"]["podNetworkCIDRs"] = json!(["100.96.0.0/11", "fd00:10::/56"]);
    spec["spec"]["tags"]["team"] = "old".into();
    world.class("class", "OpenStack", spec.clone(), &cloud.credentials()).await;
    for number in 0..4 {
        let vm = cloud.plant(&world.unique(&format!("theirs-{number}")), &spec);
        let mut machine = manifests::machine(&vm.machine, "class");
        machine["metadata"]["finalizers"] =
            json!(["machine.sapcloud.io/machine-controller-manager"]);
        machine["metadata"]["labels"] = json!({"node": vm.machine});
        machine["spec"]["providerID"] = OpenStack::provider_id(&vm.id).into();
        world.apply(machine).await;
        let status = json!({"status": {"currentStatus": {"phase": "Running"}}});
        world.patch(Kind::Machine, &format!("{}/status", vm.machine), status).await;
        cloud.audit.set_running(&vm, true);
    }
    until("the Nodes are there", async || world.list(Kind::Node).await.len() == 4).await;
    let contents = || [cloud.servers(), cloud.ports(), cloud.volumes()];
    let before = contents();

    let host = world.host().flag("cloud-check-period", "1s");
    let _host = host.flag("machine-safety-orphan-vms-period", "1s").start().await;
    until("it has swept and asked", async || {
        cloud.count(Operation::List) >= 8 && cloud.count("GET /flavors/detail") > 0
    })
    .await;
    let only_reads = || {
        cloud
            .calls()
            .iter()
            .all(|it| it.name.starts_with("GET") || it.operation == Operation::SignIn)
    };
    holds("nothing is changed", secs(2), async || only_reads() && contents() == before).await;
    let has_drift =
        |machine: &Value| !machine["metadata"]["annotations"]["rootstock.dev/drift"].is_null();
    assert!(!world.until_running(4).await.iter().any(has_drift));

    let tags = json!({"providerSpec": {"spec": {"tags": {"team": null, "owner": "new"}}}});
    world.patch(Kind::MachineClass, "class", tags).await;
    let follows = |it: &Value| it["metadata"]["owner"] == "new" && it["metadata"]["team"].is_null();
    until("all follow", async || cloud.servers().iter().chain(&cloud.volumes()).all(follows)).await;
    let machines = world.until_running(4).await;
    assert!(!machines.iter().any(has_drift), "{machines:#?}");

    for machine in machines {
        world.delete(Kind::Machine, name(&machine)).await;
    }
    world.until_machines("all are gone", <[_]>::is_empty).await;
    assert_eq!((cloud.counts(), cloud.launched().len()), ([0; 3], 0));
}

#[tokio::test]
async fn the_sweep_removes_an_orphan_and_the_parts_of_a_server_that_never_was() {
    let world = World::private().await;
    let (cloud, spec) = (openstack(&world).await, OpenStack::provider_spec("test"));
    cloud.configure(|settings| settings.clock_lag = secs(3600));
    cloud.plant("orphan", &cloud.class_spec(0));
    cloud.plant_port("never-made", &spec);
    cloud.plant_volume("never-made", &spec);
    world.class("class", "OpenStack", spec, &cloud.credentials()).await;
    let machine = world.machine("kept", "class").await;
    let _host = world.host().flag("machine-safety-orphan-vms-period", "1s").start().await;
    world.until_running(1).await;
    until("only the Machine's are left", async || cloud.counts() == [1, 1, 0]).await;
    assert_eq!(text(&cloud.ports()[0]["name"]), machine);
}
