//! Late watches, refused writes, the freeze, preservation and the replacement back-off.

use crate::pool::*;

#[tokio::test]
async fn late_watches_and_lost_replies_make_one_set_and_no_machine_too_many() {
    let world = World::new().await;
    add_classes(&world).await;
    let proxy = world.proxy().await;
    let is_child =
        |request: &ApiRequest| ["machines", "machinesets"].contains(&&*request.resource());
    let late =
        proxy.interfere(Interference::Delay(secs(5)), move |it| it.is_watch() && is_child(it));
    proxy.interfere_next(3, Interference::LoseReply, move |it| it.method == "POST" && is_child(it));
    let _host = world.host().through(&proxy).start().await;
    world.deployment("pool", "small", 4).await;
    world.until_running(4).await;
    proxy.lift(late);

    converged(&world, "small", 4).await;
    assert_eq!((world.list(Kind::MachineSet).await.len(), world.cloud.vms().len()), (1, 4));
    assert_eq!(proxy.count(|it| it.method == "DELETE" && is_child(it)), 0);
}

#[tokio::test]
async fn a_set_that_is_overrun_and_cannot_shrink_freezes_says_why_and_thaws() {
    let world = World::new().await;
    add_classes(&world).await;
    world.deployment("pool", "small", 1).await;
    let proxy = world.proxy().await;
    let _host = world.host().through(&proxy).start().await;
    converged(&world, "small", 1).await;
    let refusal = proxy.interfere(Interference::Refuse(403), |it| {
        it.method == "DELETE" && it.resource() == "machines"
    });
    for index in 0..3 {
        let mut extra = manifests::machine(&world.unique(&format!("extra-{index}")), "small");
        extra["metadata"]["labels"] = set_of(&world, "small").await["metadata"]["labels"].clone();
        world.apply(extra).await;
    }
    until_pool(&world, "is frozen", |pool| {
        pool["metadata"]["labels"]["freeze"] == "True"
            && condition(pool, "Frozen")["reason"] == "OverShootingReplicaCount"
            && condition(pool, "ReplicaFailure")["reason"] == "FailedDelete"
    })
    .await;
    world.until_running(4).await;

    proxy.lift(refusal);
    converged(&world, "small", 1).await;
    until_pool(&world, "has thawed", |pool| {
        pool["metadata"]["labels"]["freeze"].is_null()
            && items(&pool["status"]["conditions"]).len() == 2
    })
    .await;
}

#[tokio::test]
async fn a_failed_machine_is_preserved_until_the_limit_drops() {
    let world = World::new().await;
    let spec =
        json!({"autoPreserveFailedMachineMax": 1, "template": {"spec": {"healthTimeout": "1s"}}});
    let (_host, machines) = start(&world, 2, spec).await;
    let (sick, node) = (name(&machines[0]), node_name(&machines[0]));
    world.set_node_condition(node, "KernelDeadlock", "True").await;
    let pool =
        until_pool(&world, "preserves it", |pool| pool["status"]["preservedFailedReplicas"] == 1)
            .await;
    assert!(pool["status"]["failedMachines"].is_null());
    assert_eq!(condition(&pool, "Available")["status"], "True");
    assert_eq!((world.cloud.vms().len(), world.cloud.live_vms().len()), (2, 2));

    edit(&world, json!({"autoPreserveFailedMachineMax": 0})).await;
    world.until_gone(Kind::Machine, sick).await;
    converged(&world, "small", 2).await;
}

#[tokio::test]
async fn replacements_of_vms_that_die_at_launch_back_off_and_status_says_so() {
    let world = World::new().await;
    world.fake_class("small", json!({"faults": {"neverJoins": true, "dieAfterSeconds": 0}})).await;
    world.deployment("pool", "small", 1).await;
    let _host = world.start_host().await;
    until("the set says why it waits", async || {
        let set = set_of(&world, "small").await;
        text(&set["status"]["lastOperation"]["description"]).contains("back off until")
            && set["status"]["failedMachines"][0]["lastOperation"]["type"] == "Create"
    })
    .await;
    assert!(world.cloud.vms().len() >= 2);

    world.fake_class("small", json!({"size": "small"})).await;
    converged(&world, "small", 1).await;
}
