use super::*;

#[tokio::test]
async fn an_uninitialized_vm_is_deleted_although_status_fails_and_its_class_is_invalid() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let (machine, node) = running_machine(&world).await;
    world.cloud.set_initialized(&machine, false);
    world.cloud.inject(Operation::Describe, Fault::Refuse(fake_refusal(3, "refused")));
    world.patch(Kind::MachineClass, "small", json!({"providerSpec": {"size": 7}})).await;
    until_warned(&world, "small", "providerSpec.size").await;

    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.live_vms().is_empty());
    assert!(!world.exists(Kind::Node, &node).await);
}

#[tokio::test]
async fn a_machine_whose_initialization_failed_is_labelled_and_drained() {
    let world = World::new().await;
    world.fake_class("small", json!({"faults": {"failedInitializations": 1000}})).await;
    let _host = world.start_host().await;
    let machine = world.machine("m", "small").await;
    let stuck = world.until_phase(&machine, "CrashLoopBackOff").await;
    let vm = world.cloud.vm(&machine).unwrap();
    assert_eq!(stuck["spec"]["providerID"], vm.provider_id());
    assert_eq!(node_of(&stuck), vm.node_name);
    // Only a pod that tolerates the start-up taint may stay on such a Node.
    world.pod_that_tolerates("tenant", &vm.node_name, &[STARTUP_TAINT]).await;
    budget(&world, "guard", "tenant", 1, 0).await;

    world.delete(Kind::Machine, &machine).await;
    until_described(&world, &machine, "guard").await;
    assert_eq!(world.cloud.live_vms().len(), 1);
    budget(&world, "guard", "tenant", 2, 1).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(!world.exists(Kind::Pod, "tenant").await);
    assert!(!world.exists(Kind::Node, &vm.node_name).await);
    assert!(world.cloud.live_vms().is_empty());
    assert!(tokens_of(&world, &machine).await.is_empty());
}

#[tokio::test]
async fn a_half_made_vm_leaks_no_nic() {
    let world = World::new().await;
    let _host = world.start_host().await;
    world.fake_class("small", json!({"faults": {"failAfterNic": true}})).await;
    let machine = world.machine("m", "small").await;
    until("a NIC is left", async || world.cloud.leftovers().len() == 1).await;
    world.until_phase(&machine, "CrashLoopBackOff").await;

    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.leftovers().is_empty());
}

#[tokio::test]
async fn a_machine_deleted_while_its_launch_is_hidden_leaks_no_vm() {
    let world = World::new().await;
    let _host = world.host().flag("machine-witness-period", "1s").start().await;
    world.fake_class("small", json!({"faults": {"lostReplies": 1000, "lagSeconds": 6}})).await;
    let machine = world.machine("m", "small").await;
    let vm = until("a VM is launched", async || world.cloud.vm(&machine)).await;

    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.live_vms().is_empty());
    assert!(!world.exists(Kind::Node, &vm.node_name).await);
}

#[tokio::test]
async fn a_class_and_its_secret_outlive_their_last_machine() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let (machine, _) = running_machine(&world).await;
    world.delete(Kind::MachineClass, "small").await;
    world.delete(Kind::Secret, "small").await;
    let both_exist = async || {
        world.exists(Kind::MachineClass, "small").await && world.exists(Kind::Secret, "small").await
    };
    holds("both are held", secs(1), both_exist).await;

    world.delete(Kind::Machine, &machine).await;
    world.until_gone(Kind::Secret, "small").await;
    assert!(!world.exists(Kind::MachineClass, "small").await);
    assert!(world.cloud.live_vms().is_empty());
}

#[tokio::test]
async fn a_deletion_waits_for_a_class_that_was_removed_by_force() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let (machine, _) = running_machine(&world).await;
    world.delete(Kind::MachineClass, "small").await;
    world.patch(Kind::MachineClass, "small", json!({"metadata": {"finalizers": null}})).await;

    world.delete(Kind::Machine, &machine).await;
    until_described(&world, &machine, "MachineClass \"small\" not found").await;
    assert_eq!(world.cloud.live_vms().len(), 1);
    world.fake_class("small", json!({})).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.live_vms().is_empty());
}

#[tokio::test]
async fn deleting_a_node_deletes_its_machine() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let (machine, node) = running_machine(&world).await;
    world.delete(Kind::Node, &node).await;
    world.until_gone(Kind::Machine, &machine).await;
    assert!(world.cloud.live_vms().is_empty());
    assert!(!world.exists(Kind::Node, &node).await);
}
