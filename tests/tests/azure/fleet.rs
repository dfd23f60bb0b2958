//! The real host and API server, with kubelets that follow the simulator's VMs.

use rootstock_devcluster::simulator;
use rootstock_tests::arm::{self, Arm, Call, internal_error, no_capacity};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::{
    Fault, Host, Kind, Value, World, holds, json, name, secs, text, until,
};
use rootstock_tests::scenarios;

use crate::account::{CLUSTER, forget_delete_options, with_data_disks};

async fn azure() -> (World, Arm) {
    azure_in(World::new().await).await
}

/// Has the class `small`, whose VMs each have a NIC and three disks.
async fn azure_in(world: World) -> (World, Arm) {
    let arm = Arm::start(Some(world.kubelets.clone())).await;
    world.driver("azure", arm.driver_settings(), None).await;
    let mut spec = with_data_disks(Arm::provider_spec(CLUSTER));
    spec["properties"]["storageProfile"]["imageReference"] = json!({"urn": "sap:linux:a:1.0.0"});
    world.class("small", "Azure", spec, &Arm::CREDENTIALS).await;
    (world, arm)
}

async fn until_nothing_is_left(world: &World, arm: &Arm) {
    world.until_machines("all are gone", <[_]>::is_empty).await;
    assert_eq!(arm.names(), [""; 0]);
    until("the Nodes are gone", async || world.list(Kind::Node).await.is_empty()).await;
}

/// Kills the host once each call in turn has taken effect, before it hears of that.
async fn kill_after_each(host: &mut Host, arm: &Arm, calls: &[Call]) {
    for call in calls {
        let took_effect = async || arm.requests(*call).iter().any(|it| !it.is_refused);
        until(&format!("{call:?} hangs"), took_effect).await;
        host.restart().await;
    }
}

#[tokio::test]
async fn a_deployment_comes_up_is_repaired_rolls_and_goes_although_replies_are_lost() {
    let world = World::new().await;
    let arm = Arm::start(Some(world.kubelets.clone())).await;
    let struck = scenarios::life_with_lost_replies(&world, &arm).await;
    assert!(struck.contains("Put(Nic)") && struck.contains("Token"), "{struck:?}");
}

#[tokio::test]
async fn a_deallocated_vm_is_replaced_and_its_parts_go() {
    let (world, arm) = azure().await;
    world.deployment("pool", "small", 1).await;
    let _host = world.host().flag("machine-health-timeout", "3s").start().await;
    let first = world.until_running(1).await.remove(0);
    assert_eq!(first["spec"]["providerID"], format!("azure:///westeurope/{}", name(&first)));

    arm.edit(arm::Kind::Vm, name(&first), |vm| vm.power = Some("deallocated".into()));
    world.until_gone(Kind::Machine, name(&first)).await;
    world.until_running(1).await;
    assert_eq!((arm.launches().len(), arm.names().len()), (2, 5));
}

#[tokio::test]
async fn a_host_killed_after_each_step_makes_one_vm_and_leaves_nothing() {
    use arm::Kind::{Disk, Nic, Vm};
    let (world, arm) = azure().await;
    let making = [Call::PutAgreement, Call::Put(Nic), Call::Put(Disk), Call::Put(Vm)];
    let deleting = [Call::Delete(Vm), Call::Delete(Disk), Call::Delete(Nic)];
    // An error lets the driver store that it saw something. Else the host would, rightly, wait out
    // the five minutes in which a launch may still arrive.
    arm.inject_times(1, Call::Delete(Vm), Fault::Refuse(internal_error()));
    for call in making.into_iter().chain(deleting) {
        arm.inject_times(1, call, Fault::HangReply(secs(3600)));
    }

    world.deployment("pool", "small", 1).await;
    let mut host = world.start_host().await;
    kill_after_each(&mut host, &arm, &making).await;
    let machine = world.until_running(1).await.remove(0);
    assert_eq!(making.map(|call| arm.requests(call).len()), [1; 4]);

    forget_delete_options(&arm, name(&machine));
    world.delete(Kind::MachineDeployment, "pool").await;
    kill_after_each(&mut host, &arm, &deleting).await;
    until_nothing_is_left(&world, &arm).await;
    assert_eq!(arm.launches(), [name(&machine)]);
}

#[tokio::test]
async fn a_machine_refused_for_quota_five_times_has_one_nic_and_leaves_none() {
    // It has no provider ID, so another test's Ready Node might be its own and would hold it.
    let (world, arm) = azure_in(World::private().await).await;
    arm.configure(|settings| settings.vm_quota = 0);
    let machine = world.machine("refused", "small").await;
    let mut host = world.start_host().await;
    world
        .until_object(Kind::Machine, &machine, "lacks capacity", |machine| {
            machine["status"]["lastOperation"]["errorCode"] == "ResourceExhausted"
        })
        .await;
    for refusals in 2..=5 {
        // A new host has no backoff to wait out.
        host.restart().await;
        until("it is refused", async || arm.requests(Call::Put(arm::Kind::Vm)).len() >= refusals)
            .await;
        assert_eq!(arm.all(arm::Kind::Nic).len(), 1);
    }
    world.delete(Kind::Machine, &machine).await;
    until_nothing_is_left(&world, &arm).await;
}

#[tokio::test]
async fn a_deletion_waits_while_the_class_names_another_group() {
    let (world, arm) = azure().await;
    let machine = world.machine("moved", "small").await;
    let mut host = world.start_host().await;
    world.until_running(1).await;
    host.kill().await;

    let move_to = async |group: &str| {
        world
            .patch(Kind::MachineClass, "small", json!({"providerSpec": {"resourceGroup": group}}))
            .await;
    };
    move_to("elsewhere").await;
    world.delete(Kind::Machine, &machine).await;
    host.restart().await;
    let says_why = |machine: &Value| {
        text(&machine["status"]["lastOperation"]["description"]).contains("resourceGroup")
    };
    world.until_object(Kind::Machine, &machine, "says why", says_why).await;
    move_to(arm::GROUP).await;
    until_nothing_is_left(&world, &arm).await;
}

#[tokio::test]
async fn a_launch_that_finds_no_capacity_later_is_replaced_and_swept() {
    let (world, arm) = azure().await;
    arm.fail_later(Call::Put(arm::Kind::Vm), 1, no_capacity());
    world.deployment("pool", "small", 1).await;
    let _host = world.start_host().await;
    let machine = world.until_running(1).await.remove(0);
    assert_eq!(arm.launches()[1..], [name(&machine)]);
    assert!(arm.names().iter().all(|part| part.starts_with(name(&machine))), "{:?}", arm.names());
}

#[tokio::test]
async fn an_orphan_on_page_four_goes_but_not_while_page_three_fails() {
    let (world, arm) = azure().await;
    arm.configure(|settings| settings.page_size = 1);
    world.deployment("pool", "small", 1).await;
    let mut host = world.host().flag("machine-safety-orphan-vms-period", "1s").start().await;
    let machine = world.until_running(1).await.remove(0);

    host.kill().await;
    arm.inject(|call: &simulator::Call| call.page == 3, Fault::Refuse(internal_error()));
    // One sorts before the failing page and one after it.
    for orphan in ["a-orphan", "z-orphan"] {
        let storage = json!({"osDisk": {"name": format!("{orphan}-os-disk")}});
        let vm = json!({"tags": Arm::tags(CLUSTER), "properties": {"storageProfile": storage}});
        arm.plant(arm::Kind::Vm, orphan, vm);
        arm.edit(arm::Kind::Vm, orphan, |vm| {
            vm.created -= secs(3600);
            vm.power = Some("stopped".into());
        });
    }
    host.restart().await;
    let failures = || arm.requests(Call::Query).iter().filter(|query| query.is_refused).count();
    until("three listings have failed", async || failures() >= 3).await;
    holds("nothing goes", secs(2), async || arm.all(arm::Kind::Vm).len() == 3).await;

    arm.mend();
    until("the orphans and their disks are gone", async || arm.names().len() == 5).await;
    assert!(arm.names().iter().all(|part| part.starts_with(name(&machine))));
}
