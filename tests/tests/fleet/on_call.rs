//! The commands that steer a fleet.

use crate::commands::*;
use crate::pool::*;

async fn versions(world: &World) -> Vec<Value> {
    let mut objects = Vec::new();
    for kind in [Kind::MachineDeployment, Kind::MachineClass, Kind::Machine] {
        objects.extend(world.list(kind).await);
    }
    objects.iter().map(|it| it["metadata"]["resourceVersion"].clone()).collect()
}

#[tokio::test]
async fn machines_are_replaced_by_name_by_node_and_by_pool() {
    let world = World::new().await;
    let (_host, old) = start(&world, 2, json!({})).await;
    let gauge = Gauge::of_machines(&world, 2).await;
    let printed =
        said(&world, &format!("replace node/{} --reason=noisy", node_name(&old[0]))).await;
    assert_eq!(printed, format!("machine/{} will be replaced\n", name(&old[0])));
    assert_has(&said(&world, "rollout status pool").await, &["pool/pool is rolled out\n"]);
    until_said(&world, &format!("explain {}", name(&old[0])), "Cause: noisy").await;
    assert!(names(&world.until_running(2).await).contains(&name(&old[1])));

    assert_eq!(said(&world, "replace --pool pool").await.lines().count(), 2);
    said(&world, "rollout status mcd/pool").await;
    world.until_gone(Kind::Machine, name(&old[1])).await;
    assert_eq!((world.cloud.vms().len(), gauge.read().least_available), (5, 2));
}

#[tokio::test]
async fn a_hold_stops_everything_until_all_that_cover_a_machine_are_released() {
    let world = World::new().await;
    let (_host, old) = start(&world, 2, json!({})).await;
    said(&world, &format!("hold {} --reason=debugging", name(&old[1]))).await;
    let printed = said(&world, "hold --all --reason=incident").await;
    assert_has(&printed, &["pool/pool held\n", "class/small held\n"]);
    world.delete(Kind::Machine, name(&old[0])).await;
    let tree = until_said(&world, "status", "Terminating").await;
    assert_has(&tree, &["MachineDeployment pool is held (incident)", "is held (debugging)"]);

    let output = world.rootstock(&["release", "pool"]).await;
    assert_has(&output.stderr, &["MachineClass small is held (incident), which remains"]);
    holds("the VM stays", secs(3), async || world.cloud.vm(name(&old[0])).unwrap().is_live()).await;
    assert_has(&said(&world, "release --all").await, &["released; it was held (debugging)"]);
    world.until_gone(Kind::Machine, name(&old[0])).await;
}

#[tokio::test]
async fn a_stuck_rollout_fails_its_status_and_is_undone() {
    let world = World::new().await;
    let (_host, old) = start(&world, 1, json!({})).await;
    assert_has(&error_of(&world, &["rollout", "undo", "pool"]).await, &["no earlier revision"]);
    world.roll("pool", "broken").await;
    let late = world.rootstock(&["rollout", "status", "pool", "--timeout=1s"]).await;
    assert_eq!(
        (late.code, late.stderr.contains("not rolled out after 1s")),
        (Some(1), true),
        "{late:?}"
    );
    edit(&world, json!({"progressDeadlineSeconds": 2})).await;
    let stuck = world.rootstock(&["rollout", "status", "pool"]).await;
    assert_eq!(
        (stuck.code, stuck.stderr.contains("is stuck: ProgressDeadline")),
        (Some(1), true),
        "{stuck:?}"
    );
    assert_has(
        &said(&world, "explain pool").await,
        &["rootstock rollout undo pool", "its Node to join"],
    );
    assert_has(
        &said(&world, "rollout history pool").await,
        &["\n1  ", "small", "\n2 (current)", "broken"],
    );
    assert_has(&said(&world, "rollout history pool --revision 1").await, &["name: small"]);

    edit(&world, json!({"progressDeadlineSeconds": 600})).await;
    assert_eq!(said(&world, "rollout undo pool").await, "pool/pool rolled back to revision 1\n");
    said(&world, "rollout status pool").await;
    assert_eq!(names(&converged(&world, "small", 1).await), names(&old));
}

#[tokio::test]
async fn a_pool_is_paused_resumed_and_restarted() {
    let world = World::new().await;
    let (_host, old) = start(&world, 1, json!({})).await;
    said(&world, "rollout pause pool").await;
    assert_has(&error_of(&world, &["rollout", "restart", "pool"]).await, &["rollout resume pool"]);
    until_said(&world, "status", "Paused").await;
    said(&world, "rollout resume pool").await;
    said(&world, "rollout restart pool").await;
    said(&world, "rollout status pool").await;
    assert_ne!(names(&world.until_running(1).await), names(&old));
}

#[tokio::test]
async fn dry_runs_and_mistakes_write_nothing() {
    let world = World::new().await;
    let (mut host, old) = start(&world, 1, json!({})).await;
    host.terminate().await;
    world.fake_class("pool", json!({})).await;
    let lone = world.machine("lone", "small").await;
    let before = versions(&world).await;
    for line in ["replace --pool pool", "hold --all", "rollout restart pool", "rollout pause pool"]
    {
        for flag in ["--dry-run", "--dry-run=client"] {
            let printed = said(&world, &format!("{line} {flag}")).await;
            assert!(
                printed.lines().all(|line| line.ends_with(" (dry run)")) && !printed.is_empty()
            );
        }
    }
    let cases: [(&[&str], &str); 8] = [
        (&["replace", name(&old[0]), "absent"], "has no Machine absent"),
        (&["replace", name(&old[0]), &lone], "has no set"),
        (&["replace", "pool/pool"], "this takes a Machine, not a MachineDeployment"),
        (&["replace", name(&old[0]), "--reason", "no"], "is no reason"),
        (&["hold", "pool"], "write pool/pool or class/pool"),
        (&["hold", "--all", "-n", "absent"], "namespace absent does not exist"),
        (&["rollout", "undo", "pool", "--to-revision", "7"], "revision 7 is not kept"),
        (&["orphans", "-n", "absent"], "namespace absent does not exist"),
    ];
    for (arguments, cause) in cases {
        assert_has(&error_of(&world, arguments).await, &[cause]);
    }
    assert_eq!(versions(&world).await, before);
}

#[tokio::test]
async fn status_says_first_if_nobody_leads_and_shows_cordons_and_refused_drivers() {
    let (world, other) = (World::new().await, World::new().await);
    add_classes(&world).await;
    world.deployment("pool", "small", 1).await;
    other.deployment("theirs", "small", 1).await;
    assert!(said(&world, "status").await.starts_with("No controller holds the leases"));
    let everywhere = json_of(&world, &["status", "-A"]).await;
    let theirs = items(&everywhere).iter().find(|report| report["namespace"] == *other.namespace);
    assert_eq!(theirs.unwrap()["deployments"][0]["name"], "theirs");

    let _host = world.host().flag("leader-elect", true).start().await;
    let machines = converged(&world, "small", 1).await;
    world
        .patch(Kind::Node, node_name(&machines[0]), json!({"spec": {"unschedulable": true}}))
        .await;
    let tree = said(&world, "status").await;
    assert!(
        tree.starts_with("MachineDeployment pool") && tree.contains("Its Node is cordoned"),
        "{tree}"
    );

    world.driver("aws", json!({}), Some(b"no component")).await;
    until_said(&world, "status", "The driver for aws in ConfigMap").await;
}

#[tokio::test]
async fn orphans_lists_what_the_sweep_will_do_and_when() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.mark_used("small").await;
    assert_eq!(said(&world, "orphans").await, "The sweep has seen no VM without a Machine.\n");
    let stray = world.cloud.plant("stray", secs(60));
    let _host = world.host().flag("machine-safety-orphan-vms-period", "1s").start().await;
    assert_has(&until_said(&world, "orphans", &stray.id).await, &["small", "stray", "(in "]);
    let due = text(&json_of(&world, &["orphans"]).await[0]["removalFrom"])
        .parse::<jiff::Timestamp>()
        .unwrap();
    assert!(due.duration_since(stray.created_at + secs(600)).abs().as_secs() <= 1, "{due}");
}
