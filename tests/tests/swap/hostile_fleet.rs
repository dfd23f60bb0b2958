//! A misbehaving driver in the running host.

use base64::prelude::*;

use crate::support::*;

async fn machine_that(world: &World, act: &str, spec: Value) -> String {
    world.class(act, "fake", spec, &[("password", "very-secret-key")]).await;
    world.machine(act, act).await
}

#[tokio::test]
async fn running_out_of_memory_after_the_launch_fails_that_call_and_the_retry_finds_the_vm() {
    let world = World::new().await;
    swap(&world, &version("1")).await;
    let host = world.start_host().await;

    machine_that(&world, "devour", json!({"act": "devour", "in": "first-launch"})).await;

    world.until_running(1).await;
    assert_eq!(world.cloud.vms().len(), 1);
    assert_eq!(host.metric("rootstock_driver_traps_total", &[("kind", "memory")]).await, Some(1.0));
    let unknown = [("provider", "fake"), ("operation", "create_machine"), ("error_code", "2")];
    assert_eq!(
        host.metric("mcm_cloud_api_driver_requests_failed_total", &unknown).await,
        Some(1.0)
    );
    let cloud = world.cloud.url();
    assert!(host.metric("mcm_cloud_api_requests_total", &[("service", &cloud)]).await >= Some(2.0));
}

#[tokio::test]
async fn calls_that_never_end_are_ended_while_the_lease_is_kept_and_other_machines_run() {
    let (world, server) = (World::new().await, Server::start().await);
    let hosts = json!([world.cloud.url(), server.url("")]);
    let more = json!({"allowHosts": hosts, "limits": {"timeout": "1h"}});
    world.driver("fake", settings(&world, more), Some(&version("1"))).await;
    let builder = world.host().flag("leader-elect", true).flag("driver-max-timeout", "4s");
    let mut host = builder.start().await;
    until_warned(&world, "driver-fake", "DriverSettingsCut", "cut to 4s").await;
    let lease = async || world.get(Kind::Lease, "machine-controller").await["spec"].take();
    let before = lease().await;

    let mut stuck = Vec::new();
    for act in ["spin", "sleep", "get"] {
        let spec = json!({"act": act, "in": "create", "target": server.url("/silent")});
        stuck.push(machine_that(&world, act, spec).await);
    }
    let sound = machine_that(&world, "sound", json!({})).await;

    for machine in &stuck {
        until_says(&world, machine, "gave no answer in 4s").await;
    }
    world.until_phase(&sound, "Running").await;
    let after = lease().await;
    assert_eq!(after["acquireTime"], before["acquireTime"]);
    assert_ne!(after["renewTime"], before["renewTime"]);
    assert!(host.is_running());
}

#[tokio::test]
async fn a_provider_whose_calls_hang_holds_up_no_other_and_none_of_its_successor() {
    let world = World::new().await;
    let slow = |version| hostile(json!({"provider": "slow", "version": version}));
    let server = Server::start().await;
    let hosts =
        json!({"allowHosts": [world.cloud.url(), server.url("")], "limits": {"timeout": "2m"}});
    world.driver("slow", settings(&world, hosts.clone()), Some(&slow("1"))).await;
    swap(&world, &version("1")).await;
    let spec = json!({"act": "get", "in": "create", "target": server.url("/silent")});
    world.class("hanging", "slow", spec, &[]).await;
    world.deployment("hanging", "hanging", 34).await;
    let _host = world.start_host().await;
    until("every slot is taken", async || server.connections() == 32).await;

    let other = machine_that(&world, "sound", json!({})).await;
    world.until_phase(&other, "Running").await;
    assert_eq!(server.connections(), 32);

    world.driver("slow", settings(&world, hosts), Some(&slow("2"))).await;
    until("the waiting calls go to the new driver", async || server.connections() >= 34).await;
}

#[tokio::test]
async fn secrets_floods_and_lies_reach_neither_log_nor_events_nor_status() {
    let world = World::new().await;
    swap(&world, &version("1")).await;
    let host = world.start_host().await;
    let echo = machine_that(&world, "echo", json!({"act": "echo", "in": "create"})).await;
    let invalid = machine_that(&world, "invalid", json!({"act": "echo", "in": "validate"})).await;
    let liar = machine_that(&world, "liar", json!({"lie": "done-without-vm"})).await;
    let talker = machine_that(&world, "talker", json!({"act": "chatter", "in": "create"})).await;

    until_says(&world, &echo, "echo [redacted]").await;
    until_says(&world, &invalid, "echo [redacted]").await;
    until_says(&world, &liar, "names no VM").await;
    world.until_phase(&talker, "Running").await;

    let objects = [world.list(Kind::Machine).await, world.list(Kind::Event).await];
    let shown = format!("{}{}", json!(objects), host.log());
    let tokens = world.api.in_namespace("kube-system").list(Kind::Secret).await.unwrap();
    let decode =
        |token: &Value| BASE64_STANDARD.decode(token["data"]["token-secret"].as_str()?).ok();
    let tokens: Vec<_> = tokens.iter().filter_map(decode).flat_map(String::from_utf8).collect();
    assert!(!tokens.is_empty());
    for secret in tokens.iter().map(String::as_str).chain(["very-secret-key"]) {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
    assert_has(&host.log(), "echo [redacted]");
    assert_eq!(host.log().matches("chatter ").count(), 100);
}

#[tokio::test]
async fn launches_that_hang_hold_up_no_launch_or_deletion_of_another_class() {
    let (world, server) = (World::new().await, Server::start().await);
    let more =
        json!({"allowHosts": [world.cloud.url(), server.url("")], "limits": {"timeout": "10m"}});
    world.driver("fake", settings(&world, more), Some(&version("1"))).await;
    let spec = json!({"act": "get", "in": "create", "target": server.url("/silent")});
    world.class("hanging", "fake", spec, &[]).await;
    world.deployment("hanging", "hanging", 40).await;
    let _host = world.host().flag("driver-max-timeout", "10m").start().await;
    until("every slot is taken", async || server.connections() == 32).await;

    let other = machine_that(&world, "sound", json!({})).await;
    world.until_phase(&other, "Running").await;
    world.delete(Kind::Machine, &other).await;
    world.until_gone(Kind::Machine, &other).await;
    assert_eq!(server.connections(), 32);
}

#[tokio::test]
async fn a_machine_that_spoils_its_batch_holds_up_no_other() {
    let world = World::new().await;
    swap(&world, &version("1")).await;
    world.class("small", "fake", json!({}), &[]).await;
    let names = ["a", "b", "poison", "c", "d"];
    for name in names {
        world.machine(name, "small").await;
    }
    // They begin together, so the first questions about them are put in one batch.
    let host = world.start_host().await;

    until_says(&world, &world.unique("poison"), "a poisoned Machine").await;
    until("the others are launched", async || world.cloud.vms().len() == names.len() - 1).await;
    let log = host.log();
    let hit = log.lines().filter(|line| line.contains("a poisoned Machine"));
    let subjects: Vec<_> = hit.filter_map(|line| line.split_once("subject=Machine/")).collect();
    assert!(!subjects.is_empty() && subjects.iter().all(|it| it.1.starts_with("poison")), "{log}");
}

#[tokio::test]
async fn drivers_run_within_3_gib_of_address_space() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 8).await;
    let binary = binary();
    let limited = ["-c", "ulimit -v 3145728 && exec \"$0\" run \"$@\"", binary.to_str().unwrap()];
    let _host = world.host().program("/bin/sh", &limited).start().await;
    world.until_running(8).await;
}
