//! A refused ConfigMap leaves the last good driver in service.

use base64::prelude::*;

use crate::support::*;

#[tokio::test]
async fn each_refusal_names_its_cause_and_the_last_good_driver_serves_also_after_a_restart() {
    let world = World::new().await;
    let good = version("good");
    swap(&world, &good).await;
    world.fake_class("large", json!({"size": "huge"})).await;
    let mut host = world.start_host().await;
    until_kept(&world, &good).await;

    for (more, component, cause) in [
        (json!({}), b"garbage".to_vec(), "not a WebAssembly component"),
        (json!({}), gzip_bomb(), "larger than 64 MiB"),
        (json!({}), hostile(json!({"provider": "other"})), r#"for provider "other""#),
        (json!({"allowedHosts": []}), good.clone(), "allowedHosts"),
        (json!({"allowHosts": ["cloud.test"]}), good.clone(), "must begin with https://"),
        (json!({"limits": {"memory": "much"}}), good.clone(), "limits.memory"),
        (json!({"limits": {"memory": "64Ki"}}), good.clone(), "within its limits"),
        (json!({"image": "127.0.0.1:1/a:1"}), good.clone(), "also names an image"),
        (json!({}), hostile(json!({"flaw": "strict"})), "rejects MachineClass large"),
    ] {
        world.driver("fake", settings(&world, more), Some(&component)).await;
        until_refused(&world, cause).await;
    }
    assert_eq!(host.metric("rootstock_driver_refused", &[("provider", "fake")]).await, Some(1.0));

    host.restart().await;

    world.machine("a", "large").await;
    world.until_running(1).await;
    until_serves(&host, &good).await;
    let row = until_listed(&world, "refused", |row| row["state"] == "Refused").await;
    assert_eq!(row["version"], "good");
    assert_has(text(&row["refusal"]), "providerSpec.size: no such size");

    // The cause lay in the class, so mending that is enough.
    world.fake_class("large", json!({"size": "big"})).await;
    until_serves(&host, &hostile(json!({"flaw": "strict"}))).await;
}

#[tokio::test]
async fn a_class_that_launches_without_one_of_its_secrets_is_checked_too() {
    let world = World::new().await;
    swap(&world, &version("good")).await;
    world.fake_class("large", json!({"size": "huge"})).await;
    world
        .patch(Kind::MachineClass, "large", json!({"credentialsSecretRef": {"name": "absent"}}))
        .await;
    let _host = world.start_host().await;
    world.machine("a", "large").await;
    world.until_running(1).await;

    swap(&world, &hostile(json!({"flaw": "strict"}))).await;

    until_refused(&world, "rejects MachineClass large").await;
}

#[tokio::test]
async fn the_built_in_driver_is_the_last_good_one_only_if_it_has_served() {
    let world = World::new().await;
    let apply_misnamed = async || {
        let mut map = manifests::driver_config_map("fake", &json!({}), None);
        map["data"] = json!({"driver.yml": "env: {}"});
        world.apply(map).await
    };
    // First on a host that has long found no ConfigMap, then on one that starts with it.
    let proxy = world.proxy().await;
    let mut host = world.host().through(&proxy).start().await;
    let status = |request: &ApiRequest| request.path.ends_with("/rootstock-driver-fake-status");
    until("the host has settled on the built-in driver", async || proxy.count(status) > 0).await;
    apply_misnamed().await;
    let row = until_listed(&world, "judged", |row| row["state"] != "Pending").await;
    assert_eq!(row["state"], "Unavailable");
    world.class("small", "fake", json!({}), &[]).await;
    until_says(&world, &world.machine("a", "small").await, "driver.yml").await;
    assert!(!world.exists(Kind::Secret, "rootstock-driver-fake-1").await);

    host.restart().await;
    until_says(&world, &world.machine("b", "small").await, "driver.yml").await;
    assert_eq!(world.cloud.calls().len(), 0);

    world.delete(Kind::ConfigMap, "driver-fake").await;
    world.until_running(2).await;
    apply_misnamed().await;
    until_listed(&world, "refused", |row| row["state"] == "Refused").await;

    host.restart().await;
    world.machine("c", "small").await;
    world.until_running(3).await;

    // A restored one has served, even before this process calls it.
    host.restart().await;
    swap(&world, b"garbage").await;
    let judged = |row: &Value| text(&row["refusal"]).contains("not a WebAssembly component");
    assert_eq!(until_listed(&world, "refused anew", judged).await["state"], "Refused");
}

#[tokio::test]
async fn a_kept_revision_that_was_altered_does_not_serve() {
    let world = World::new().await;
    swap(&world, &version("good")).await;
    world.fake_class("small", json!({})).await;
    let mut host = world.start_host().await;
    until_kept(&world, &version("good")).await;
    host.kill().await;
    swap(&world, b"garbage").await;
    let altered =
        json!({"data": {"driver.wasm.gz": BASE64_STANDARD.encode(gzip(&version("bad")))}});
    world.patch(Kind::Secret, "rootstock-driver-fake-1", altered).await;

    host.restart().await;

    let machine = world.machine("a", "small").await;
    until_says(&world, &machine, "nor can the last good driver be loaded").await;
    assert_eq!(world.cloud.calls().len(), 0);
}

#[tokio::test]
async fn of_two_config_maps_the_oldest_counts_and_both_are_told() {
    let world = World::new().await;
    swap(&world, &version("older")).await;
    let host = world.start_host().await;
    // Creation times count in seconds.
    tokio::time::sleep(secs(1)).await;
    let mut rival =
        manifests::driver_config_map("FAKE", &settings(&world, json!({})), Some(&version("newer")));
    rival["metadata"]["name"] = json!("a-rival");
    world.apply(rival).await;

    for name in ["a-rival", "driver-fake"] {
        until_warned(&world, name, "DriverConflict", "so a-rival is ignored").await;
    }
    until_serves(&host, &version("older")).await;
    assert_has(text(&listed(&world).await["notes"][0]), "a-rival is ignored");

    world.delete(Kind::ConfigMap, "driver-fake").await;
    until_serves(&host, &version("newer")).await;
}

#[tokio::test]
async fn only_the_driver_namespace_counts() {
    let world = World::new().await;
    let namespace = world.unique("drivers");
    world.make_namespace(&namespace).await;
    swap(&world, &version("ignored")).await;
    let host = world.host().flag("driver-namespace", &namespace).start().await;
    world.write("driver.wasm", version("trusted"));

    let install = [
        "driver",
        "install",
        "driver.wasm",
        "--allow-requested-hosts",
        "--driver-namespace",
        &namespace,
    ];
    world.rootstock(&install).await.success();

    until_serves(&host, &version("trusted")).await;
    assert!(!host.log().contains("ignored"), "{}", host.log());
    assert_eq!(world.list(Kind::Secret).await, [] as [Value; 0]);
}
