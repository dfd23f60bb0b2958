//! Drivers in a real registry.

use std::fs;

use rootstock_sandbox::digest;

use crate::support::*;

async fn use_image(world: &World, image: &str) {
    world.driver("fake", settings(world, json!({"image": image})), None).await;
}

async fn oras(world: &World, arguments: &[&str]) -> String {
    world.tool("oras", &[arguments, &["--plain-http"]].concat()).await.success()
}

#[tokio::test]
async fn oras_pulls_what_rootstock_pushes_and_the_host_runs_what_oras_pushes() {
    let world = World::new().await;
    let registry = Registry::start(&world, false).await;
    let pinned = registry.push(&world, &gzip(&version("1")), "1").await;

    oras(&world, &["pull", &pinned, "-o", "pulled"]).await;
    assert!(fs::read(world.folder().join("pulled/driver.wasm")).unwrap() == version("1"));
    let manifest: Value = oras(&world, &["manifest", "fetch", &pinned]).await.parse().unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config: Value = oras(&world, &["manifest", "fetch-config", &pinned]).await.parse().unwrap();
    assert_eq!((text(&config["architecture"]), text(&config["os"])), ("wasm", "wasip2"));
    assert_eq!(config["layerDigests"], json!([digest(&version("1"))]));
    assert_eq!(config["component"]["exports"], json!(["rootstock:driver/machines@1.0.0"]));

    world.write("two.wasm", version("2"));
    world.write("config.json", config.to_string());
    let config = "--config=config.json:application/vnd.wasm.config.v0+json";
    oras(&world, &["push", &registry.reference("2"), config, "two.wasm:application/wasm"]).await;
    use_image(&world, &registry.reference("2")).await;
    let host = world.start_host().await;
    until_serves(&host, &version("2")).await;

    oras(&world, &["push", &registry.reference("pair"), "two.wasm", "config.json"]).await;
    use_image(&world, &registry.reference("pair")).await;
    until_refused(&world, "not a Wasm artifact").await;

    fs::write(registry.blob(&digest(&version("1"))), version("7")).unwrap();
    use_image(&world, &pinned).await;
    until_refused(&world, "digest").await;
    until_serves(&host, &version("2")).await;
}

#[tokio::test]
async fn neither_a_moved_tag_nor_an_outage_changes_the_serving_driver() {
    let world = World::new().await;
    let mut registry = Registry::start(&world, false).await;
    registry.push(&world, &version("1"), "stable").await;
    registry.push(&world, &version("2"), "next").await;
    use_image(&world, &registry.reference("stable")).await;
    let mut host = world.start_host().await;
    until_kept(&world, &version("1")).await;

    registry.push(&world, &version("moved"), "stable").await;
    host.restart().await;
    until_serves(&host, &version("1")).await;

    registry.stop().await;
    use_image(&world, &registry.reference("next")).await;
    until_refused(&world, "cannot reach the registry").await;
    host.restart().await;
    until_serves(&host, &version("1")).await;

    registry.resume().await;
    until_kept(&world, &version("2")).await;

    registry.stop().await;
    assert_has(&world.rootstock(&["driver", "rollback", "fake"]).await.success(), "fake 1 serves");
}

#[tokio::test]
async fn a_large_driver_outlasts_an_outage_in_the_cache_folder_or_its_machines_wait() {
    let world = World::new().await;
    let mut registry = Registry::start(&world, false).await;
    let large = padded(version("1"), 2_000_000, false);
    use_image(&world, &registry.push(&world, &large, "1").await).await;
    let mut host = world.host().flag("driver-cache-dir", "cache").start().await;
    until_kept(&world, &large).await;

    registry.stop().await;
    host.restart().await;
    until_serves(&host, &large).await;

    fs::remove_dir_all(world.folder().join("cache")).unwrap();
    host.restart().await;
    world.fake_class("small", json!({})).await;
    let machine = world.machine("a", "small").await;
    until_says(&world, &machine, "cannot reach the registry").await;
    assert_eq!(world.cloud.calls().len(), 0);

    registry.resume().await;
    world.until_running(1).await;
}

#[tokio::test]
async fn a_private_registry_needs_a_login_to_push_and_a_pull_secret_to_serve() {
    let world = World::new().await;
    let registry = Registry::start(&world, true).await;
    let reference = registry.reference("1");
    world.write("driver.wasm", version("1"));
    assert_fails(world.rootstock(&["driver", "push", "driver.wasm", &reference]).await, "denied");
    let login = ["login", &registry.host, "-u", Registry::USER, "-p", Registry::PASSWORD];
    oras(&world, &login).await;
    registry.push(&world, &version("1"), "1").await;

    let host = world.start_host().await;
    use_image(&world, &reference).await;
    until_refused(&world, "denied access").await;
    let create_secret = async |name: &str, server: &str| {
        let (user, password) = (Registry::USER, Registry::PASSWORD);
        let flags =
            ["--docker-server", server, "--docker-username", user, "--docker-password", password];
        let create = ["create", "secret", "docker-registry", name];
        world.tool("kubectl", &[&create[..], &flags].concat()).await.success();
    };
    let pull_with = |name| settings(&world, json!({"image": reference, "pullSecret": name}));
    create_secret("foreign", "registry.invalid").await;
    world.driver("fake", pull_with("foreign"), None).await;
    until_refused(&world, &format!("no user name and password for {}", registry.host)).await;

    world.driver("fake", pull_with("own"), None).await;
    until_refused(&world, "pullSecret own: it does not exist").await;
    create_secret("own", &registry.host).await;
    until_serves(&host, &version("1")).await;

    // `install` pulls with that Secret too.
    let next = registry.push(&world, &version("2"), "2").await;
    fs::remove_dir_all(world.folder().join(".docker")).unwrap();
    assert_has(&world.rootstock(&["driver", "install", &next]).await.success(), "fake 2 serves");
}
