//! The real host and API server, with kubelets that follow the simulator's VMs.

use rootstock_devcluster::simulator::Call;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::gce::{Gce, PROJECT, ZONE, no_capacity, stamp};
use rootstock_tests::harness::*;
use rootstock_tests::scenarios;

const CLUSTER: &str = "garden";

async fn world() -> (World, Gce) {
    let world = World::new().await;
    let gce = Gce::start(Some(world.kubelets.clone())).await;
    (world, gce)
}

/// Has the class `small`, as Gardener writes it but for `change`.
async fn world_with_class(change: impl FnOnce(&mut Value)) -> (World, Gce) {
    let ((world, gce), mut spec) = (world().await, Gce::provider_spec(CLUSTER));
    change(&mut spec);
    world.driver("gcp", gce.driver_settings(), None).await;
    world.class("small", "GCP", spec, &gce.credentials()).await;
    (world, gce)
}

fn is_write(call: &Call) -> bool {
    matches!(call.operation, Operation::Launch | Operation::Terminate | Operation::Tag)
}

#[tokio::test]
async fn a_deployment_comes_up_is_repaired_after_a_preemption_rolls_and_goes() {
    let (world, gce) = world().await;
    scenarios::life(&world, &gce, 3).await;
    assert_eq!(gce.paths(), [""; 0]);
}

#[tokio::test]
async fn so_it_does_with_the_host_killed_after_each_step() {
    let (world, gce) = world().await;
    let struck = scenarios::life_with_kills(&world, &gce).await;
    assert_eq!(Vec::from_iter(struck), ["instances.delete", "instances.insert"]);
    assert_eq!(gce.paths(), [""; 0]);
}

#[tokio::test]
async fn so_it_does_with_each_reply_lost_in_turn() {
    let (world, gce) = world().await;
    let struck = scenarios::life_with_lost_replies(&world, &gce).await;
    for call in ["instances.insert", "instances.delete", "zoneOperations.get", "disks.list"] {
        assert!(struck.contains(call), "{struck:?}");
    }
    assert_eq!(gce.paths(), [""; 0]);
}

#[tokio::test]
async fn a_round_of_questions_about_a_thousand_silent_machines_takes_at_most_25_calls() {
    let (world, gce) = world().await;
    let calls =
        scenarios::calls_in_a_silent_round(&world, &gce, |name| gce.plant("test", name)).await;
    println!("{calls} calls a round");
}

#[tokio::test]
async fn a_fleet_as_upstream_leaves_it_is_taken_over_with_no_launch_and_no_change() {
    let (world, gce) = world_with_class(|_| ()).await;
    let names = [0, 1, 2].map(|number| world.unique(&format!("old-{number}")));
    for name in &names {
        let mut machine = manifests::machine(name, "small");
        machine["spec"]["providerID"] = gce.plant(CLUSTER, name).into();
        machine["metadata"]["labels"] = json!({"node": name});
        machine["metadata"]["finalizers"] =
            json!(["machine.sapcloud.io/machine-controller-manager"]);
        world.apply(machine).await;
        gce.set_status(name, "RUNNING");
        world.until_object(Kind::Node, name, "has joined", |node| !node.is_null()).await;
        let status = json!({"currentStatus": {"phase": "Running"}, "lastKnownState": format!("Created {name}")});
        world.patch(Kind::Machine, &format!("{name}/status"), json!({"status": status})).await;
    }
    let before = gce.paths().into_iter().map(|path| gce.get(&path)).collect::<Vec<_>>();

    let host = world.host().flag("machine-safety-orphan-vms-period", "1s");
    let _host = host.flag("cloud-check-period", "1s").start().await;
    let listings = |is_survey| {
        let listings = gce.requests("instances.list").into_iter();
        listings.filter(|it| it.query.contains_key("filter") == is_survey).count()
    };
    until("it has surveyed and swept", async || listings(true) >= 3 && listings(false) >= 3).await;

    for machine in world.until_running(3).await {
        assert_eq!(
            machine["spec"]["providerID"],
            format!("gce:///{PROJECT}/{ZONE}/{}", name(&machine))
        );
        assert_eq!(machine["metadata"]["annotations"]["rootstock.dev/drift"], Value::Null);
    }
    assert_eq!(gce.count(is_write), 0);
    assert_eq!(Vec::from_iter(gce.paths().into_iter().map(|path| gce.get(&path))), before);

    world.delete(Kind::Machine, &names[0]).await;
    world.until_gone(Kind::Machine, &names[0]).await;
    assert_eq!(gce.paths().len(), 6);
    assert!(!world.exists(Kind::Node, &names[0]).await);
}

#[tokio::test]
async fn a_launch_that_finds_no_capacity_is_replaced_and_leaves_no_disk() {
    let (world, gce) = world_with_class(|_| ()).await;
    gce.configure(|settings| settings.failures_leave_disks = true);
    gce.fail_later("instances.insert", no_capacity());
    world.deployment("pool", "small", 1).await;
    let _host = world.start_host().await;

    let says_why =
        |machine: &Value| machine["status"]["lastOperation"]["errorCode"] == "ResourceExhausted";
    world.until_machines("the autoscaler hears of it", |all| all.iter().any(says_why)).await;
    let failed = text(&gce.requests("instances.insert")[0].body["name"]).to_owned();
    // Sooner than the deletion window, since the operation shows that no VM can follow.
    world.until_gone(Kind::Machine, &failed).await;
    assert!(gce.paths().iter().all(|path| !path.contains(&failed)), "{:?}", gce.paths());
    assert_eq!(gce.requests("disks.delete").len(), 2);
}

#[tokio::test]
async fn labels_follow_the_class_and_maintenance_brings_a_successor_first() {
    let terminate = |spec: &mut Value| spec["scheduling"]["onHostMaintenance"] = json!("TERMINATE");
    let (world, gce) = world_with_class(terminate).await;
    world.deployment("pool", "small", 1).await;
    let _host = world.host().flag("cloud-check-period", "1s").start().await;
    let first = name(&world.until_running(1).await[0]).to_owned();
    let vm = format!("instances/{first}");

    // As Gardener does when a pool's labels are edited.
    let (mut spec, labels) =
        (Gce::provider_spec(CLUSTER), json!({"name": CLUSTER, "team": "blue"}));
    terminate(&mut spec);
    for pointer in ["/labels", "/disks/0/labels", "/disks/1/labels"] {
        *spec.pointer_mut(pointer).unwrap() = labels.clone();
    }
    world.class("small", "GCP", spec, &gce.credentials()).await;
    for path in gce.paths() {
        until(&format!("{path} has the new labels"), async || {
            let mut shown = gce.get(&path)["labels"].take();
            shown.as_object_mut().unwrap().retain(|key, _| !key.starts_with("rootstock-dev-"));
            shown == labels
        })
        .await;
    }
    let machine = world.get(Kind::Machine, &first).await;
    assert_eq!(machine["metadata"]["annotations"]["rootstock.dev/drift"], Value::Null);

    gce.edit(&vm, |vm| {
        let start = stamp(jiff::Timestamp::now() + secs(7200));
        let plan = json!({"type": "UNSCHEDULED", "maintenanceStatus": "PENDING", "windowStartTime": start});
        vm["resourceStatus"] = json!({"upcomingMaintenance": plan});
    });
    world.until_gone(Kind::Machine, &first).await;
    let changes = Vec::from_iter(gce.audit.changes().into_iter().map(|it| format!("{:?}", it.1)));
    assert_eq!(changes, ["Launched", "Launched", "Terminated"]);
}

#[tokio::test]
async fn the_sweep_removes_an_orphan_and_leftover_disks_but_not_while_a_page_fails() {
    let (world, gce) = world_with_class(|_| ()).await;
    world.deployment("pool", "small", 1).await;
    let _host = world.host().flag("machine-safety-orphan-vms-period", "1s").start().await;
    let machine = world.until_running(1).await.remove(0);
    let own = gce.paths();

    gce.configure(|settings| settings.page_size = 1);
    let is_third = |call: &Call| call.name == "instances.list" && call.page == 3;
    gce.inject(is_third, Fault::Refuse(rootstock_tests::gce::backend_error()));
    gce.plant("another", "b-foreign");
    gce.plant("another", "c-foreign");
    gce.plant(CLUSTER, "a-orphan");
    let mut labels = gce.get(&format!("disks/{}", name(&machine)))["labels"].take();
    labels["rootstock-dev-vm"] = json!("lost");
    gce.plant_disk("lost-1", json!({"status": "READY", "labels": labels}));
    gce.edit("disks/lost-1", |disk| {
        disk["creationTimestamp"] = json!(stamp(jiff::Timestamp::now() - secs(3600)))
    });
    until("three listings have failed", async || gce.count(is_third) >= 3).await;
    assert_eq!(gce.count(Operation::Terminate), 0);

    gce.mend();
    let others =
        || Vec::from_iter(gce.paths().into_iter().filter(|path| !path.contains("foreign")));
    until("only the Machine's own are left", async || others() == own).await;
    assert_eq!(gce.paths().len(), 9);
}
