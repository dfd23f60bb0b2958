//! Each way to steer a running fleet, once from end to end.

use rootstock_devcluster::cloud::Happening;

use crate::commands::*;
use crate::pool::*;

async fn attentive(world: &World, replicas: usize) -> (Host, Vec<Value>) {
    add_classes(world).await;
    world.deployment("pool", "small", replicas).await;
    let host = world.host().flag("cloud-check-period", "1s").flag("machine-health-timeout", "2s");
    (host.start().await, converged(world, "small", replicas).await)
}

async fn annotate(world: &World, kind: Kind, name: &str, key: &str, value: impl Into<Value>) {
    world.patch(kind, name, json!({"metadata": {"annotations": {key: value.into()}}})).await;
}

async fn steer(world: &World, key: &str, value: impl Into<Value>) {
    annotate(world, Kind::MachineDeployment, "pool", &format!("rootstock.dev/{key}"), value).await;
}

async fn all_live(world: &World, machines: &[Value]) {
    let is_live = |machine: &Value| world.cloud.vm(name(machine)).unwrap().is_live();
    holds("the VMs stay", secs(4), async || machines.iter().all(is_live)).await;
}

#[tokio::test]
async fn a_notice_is_answered_successor_first_and_its_story_outlasts_the_machine() {
    let world = World::new().await;
    let (host, old) = attentive(&world, 2).await;
    let (gauge, victim) = (Gauge::of_machines(&world, 2).await, name(&old[0]));
    world.cloud.undergo(Happening::Announce { vm: victim.into(), seconds: Some(3600) });
    world.until_gone(Kind::Machine, victim).await;
    assert_eq!(gauge.read(), Extremes { most: 3, least_available: 2 });

    let story = until_said(&world, &format!("explain {}", node_name(&old[0])), "Ended: ").await;
    let id = text(&old[0]["spec"]["providerID"]);
    assert_has(
        &story,
        &[&format!("Machine {victim} is gone"), "the cloud gave notice", "retired", id],
    );
    let log = host.log();
    let [line] = Vec::from_iter(log.lines().filter(|it| it.contains("ended: ")))[..] else {
        panic!("{log}")
    };
    assert_has(line, &["reason=notice", id, node_name(&old[0]), "age=", "driver=\"fake "]);
    assert_eq!(
        host.metric("rootstock_machines_ended_total", &[("reason", "notice")]).await,
        Some(1.0)
    );
}

#[tokio::test]
async fn a_rollout_keeps_to_its_window_and_is_called_a_rollout() {
    let world = World::new().await;
    let (host, old) = attentive(&world, 1).await;
    let hour = |ahead: u64| {
        let time = jiff::Timestamp::now() + secs(3600 * ahead);
        time.to_zoned(jiff::tz::TimeZone::fixed(jiff::tz::offset(9))).strftime("%H:%M").to_string()
    };
    steer(&world, "window", format!("{}-{} Asia/Tokyo", hour(1), hour(2))).await;
    world.roll("pool", "large").await;
    let tree = until_said(&world, "status pool", "waiting for the window to open").await;
    assert_has(&tree, &["Asia/Tokyo: closed until 20"]);
    all_live(&world, &old).await;

    steer(&world, "window", format!("{}-{} Asia/Tokyo", hour(23), hour(1))).await;
    converged(&world, "large", 1).await;
    host.until_logged("reason=rollout").await;
    until_said(&world, &format!("explain {}", name(&old[0])), "a rollout replaces it").await;
}

#[tokio::test]
async fn a_machine_is_replaced_for_its_age() {
    let world = World::new().await;
    add_classes(&world).await;
    world.deployment("pool", "small", 1).await;
    let host = world.host().flag("machine-creation-timeout", "20s").start().await;
    let old = converged(&world, "small", 1).await;
    steer(&world, "max-age", "10h").await;
    assert_has(
        &said(&world, "explain pool").await,
        &["Maximum age 10h", "is due for its age at 20"],
    );

    let gauge = Gauge::of_machines(&world, 1).await;
    steer(&world, "max-age", "20s").await;
    world.until_gone(Kind::Machine, name(&old[0])).await;
    assert_eq!(gauge.read().least_available, 1);
    host.until_logged("reason=age").await;
}

#[tokio::test]
async fn a_deletion_waits_for_each_hook() {
    let world = World::new().await;
    let (_host, machines) = attentive(&world, 1).await;
    let machine = name(&machines[0]);
    let hooks = ["pre-drain.hook.rootstock.dev/backup", "pre-terminate.hook.rootstock.dev/logs"];
    for hook in hooks {
        annotate(&world, Kind::Machine, machine, hook, "1h").await;
    }
    let pod = world.pod("work", node_name(&machines[0])).await;
    world.delete(Kind::Machine, machine).await;
    for (hook, has_pod) in hooks.into_iter().zip([true, false]) {
        until_said(&world, "status", &format!("waiting for the hook {hook}")).await;
        assert!(world.cloud.vm(machine).unwrap().is_live());
        assert_eq!(world.exists(Kind::Pod, name(&pod)).await, has_pod);
        let node = world.get(Kind::Node, node_name(&machines[0])).await;
        let label =
            &node["metadata"]["labels"]["node.kubernetes.io/exclude-from-external-load-balancers"];
        assert_eq!(label.is_null(), has_pod);
        annotate(&world, Kind::Machine, machine, hook, Value::Null).await;
    }
    world.until_gone(Kind::Machine, machine).await;
}

#[tokio::test]
async fn a_wide_outage_costs_no_vm_until_a_new_node_has_joined() {
    let world = World::new().await;
    let (_host, old) = attentive(&world, 3).await;
    let never_joins = |on: bool| json!({"providerSpec": {"faults": {"neverJoins": on}}});
    world.patch(Kind::MachineClass, "small", never_joins(true)).await;
    for machine in &old {
        world.kubelets.stop(node_name(machine));
    }
    until_said(&world, "status", "3 of 3 Nodes are silent").await;
    let all = world.until_machines("a successor is made", |all| all.len() == 4).await;
    all_live(&world, &old).await;

    world.patch(Kind::MachineClass, "small", never_joins(false)).await;
    let successor = all.iter().map(name).find(|it| !names(&old).contains(it)).unwrap();
    world.delete(Kind::Machine, successor).await;
    for machine in &old {
        world.until_gone(Kind::Machine, name(machine)).await;
    }
    world.until_running(3).await;
}

#[tokio::test]
async fn tags_follow_the_class_and_drift_is_shown_and_then_replaced() {
    let world = World::new().await;
    let (_host, old) = attentive(&world, 2).await;
    world
        .patch(Kind::MachineClass, "small", json!({"providerSpec": {"tags": {"team": "a"}}}))
        .await;
    until("the tags follow", async || {
        world.cloud.vms().iter().all(|vm| json!(vm.tags) == json!({"team": "a"}))
    })
    .await;
    assert_has(&said(&world, "status").await, &["2 up to date\n"]);

    world.cloud.undergo(Happening::Resize { vm: name(&old[0]).into(), size: "huge".into() });
    let tree = until_said(&world, "status", "1 up to date, 1 drifted").await;
    assert_has(&tree, &["Differs from its class in size"]);
    steer(&world, "on-drift", "replace").await;
    world.until_gone(Kind::Machine, name(&old[0])).await;
    assert!(names(&world.until_running(2).await).contains(&name(&old[1])));
}

#[tokio::test]
async fn a_class_without_capacity_falls_back() {
    let world = World::new().await;
    add_classes(&world).await;
    annotate(&world, Kind::MachineClass, "small", "rootstock.dev/fallback-classes", "absent,large")
        .await;
    world.cloud.undergo(Happening::RunOut { sizes: vec!["small".into()] });
    world.deployment("pool", "small", 2).await;
    let _host = world.start_host().await;
    let machines = converged(&world, "small", 2).await;
    assert!(machines.iter().all(|machine| machine["spec"]["class"]["name"] == "large"));
    assert_eq!(Vec::from_iter(world.cloud.vms().into_iter().map(|vm| vm.size)), ["large"; 2]);
    assert_has(&said(&world, "status").await, &["A fallback, as class small had no capacity"]);
    let names_it = |event: &Value| text(&event["message"]).contains("\"absent\" does not exist");
    until("the missing class is named", async || world.events("small").await.iter().any(names_it))
        .await;
}
