//! `--driver-public-key`, with the real cosign. It runs offline, with no transparency log.

use std::fs;

use crate::support::*;

const OFFLINE: [&str; 2] = ["--use-signing-config=false", "--tlog-upload=false"];

async fn cosign(world: &World, arguments: &[&str]) {
    let mut command = world.command(tool("cosign"), arguments);
    command.env("COSIGN_PASSWORD", "");
    run(command).await.success();
    assert_eq!(world.gateway.refused(), [] as [String; 0]);
}

/// Makes the key pairs `own` and `foreign`.
async fn world_with_keys() -> World {
    let world = World::new().await;
    for name in ["own", "foreign"] {
        cosign(&world, &["generate-key-pair", "--output-key-prefix", name]).await;
    }
    world
}

/// Writes `driver.wasm` and its signature `driver.sig`.
async fn sign_blob(world: &World, key: &str, component: &[u8], format: &[&str]) {
    world.write("driver.wasm", component);
    cosign(world, &[&["sign-blob", "--key", key, "driver.wasm"], format, &OFFLINE].concat()).await;
}

async fn sign_image(world: &World, key: &str, image: &str, format: &[&str]) {
    cosign(world, &[&["sign", "--key", key, image], format, &OFFLINE].concat()).await;
}

async fn install(world: &World, arguments: &[&str]) -> Output {
    world.rootstock(&[&["driver", "install", "--allow-requested-hosts"], arguments].concat()).await
}

const BUNDLE: &[&str] = &["--bundle=driver.sig"];
async fn host_with_key(world: &World) -> Host {
    let host = world.host().flag("driver-public-key", "own.pub");
    host.flag("driver-permit-host", "https://*.hostile.invalid").start().await
}

const SIGNED: &[&str] = &["driver.wasm", "--signature=driver.sig"];

#[tokio::test]
async fn only_a_component_signed_by_the_key_is_loaded_from_a_config_map() {
    let world = world_with_keys().await;
    swap(&world, &version("unsigned")).await;
    let keyless = world.start_host().await;
    until_kept(&world, &version("unsigned")).await;
    drop(keyless);

    // What was kept before there was a key does not get past it.
    let mut host = host_with_key(&world).await;
    until_refused(&world, "there is no driver.sig. No driver serves").await;

    sign_blob(&world, "foreign.key", &version("1"), BUNDLE).await;
    assert_fails(install(&world, SIGNED).await, "driver.sig is no signature");
    sign_blob(&world, "own.key", &version("1"), BUNDLE).await;
    assert_has(&install(&world, SIGNED).await.success(), "fake 1 serves");
    let bare = ["--new-bundle-format=false", "--output-signature=driver.sig"];
    sign_blob(&world, "own.key", &version("2"), &bare).await;
    assert_has(&install(&world, SIGNED).await.success(), "fake 2 serves");

    world.write("driver.wasm", version("altered"));
    assert_fails(install(&world, SIGNED).await, "driver.sig is no signature");
    host.restart().await;
    until_serves(&host, &version("2")).await;
}

#[tokio::test]
async fn only_an_image_signed_by_the_key_is_loaded_from_a_registry() {
    let world = world_with_keys().await;
    let mut registry = Registry::start(&world, false).await;
    let mut host = host_with_key(&world).await;
    let use_image = async |image: &str| {
        world.driver("fake", settings(&world, json!({"image": image})), None).await
    };

    let first = registry.push(&world, &version("1"), "1").await;
    sign_image(&world, "foreign.key", &first, &[]).await;
    use_image(&first).await;
    until_refused(&world, "shows no signature").await;
    sign_image(&world, "own.key", &first, &[]).await;
    until_serves(&host, &version("1")).await;

    let second = registry.push(&world, &version("2"), "2").await;
    sign_image(&world, "own.key", &second, &["--new-bundle-format=false"]).await;
    use_image(&second).await;
    until_kept(&world, &version("2")).await;

    // A genuine signature, filed under another image.
    let third = registry.push(&world, &version("3"), "3").await;
    let tag = |image: &str| format!("sha256-{}.sig", image.rsplit(':').next().unwrap());
    let copy = ["tag", "--plain-http", &registry.reference(&tag(&second)), &tag(&third)];
    world.tool("oras", &copy).await.success();
    use_image(&third).await;
    until_refused(&world, &format!("{third}: the registry shows no signature")).await;

    registry.stop().await;
    host.restart().await;
    until_serves(&host, &version("2")).await;

    registry.resume().await;
    sign_blob(&world, "own.key", &version("3"), BUNDLE).await;
    assert_has(
        &install(&world, &[&third, "--signature=driver.sig"]).await.success(),
        "fake 3 serves",
    );
}

#[tokio::test]
async fn with_a_key_hosts_and_variables_count_only_as_far_as_flags_permit() {
    let world = world_with_keys().await;
    let both = ["foreign.pub", "own.pub"].map(|key| fs::read(world.folder().join(key)).unwrap());
    world.write("both.pub", both.concat());
    let _host = (world.host().flag("driver-public-key", "both.pub"))
        .flag("driver-permit-host", world.cloud.url())
        .arg("--driver-permit-env=ANY")
        .arg("--driver-permit-env=FIXED=right")
        .start()
        .await;
    sign_blob(&world, "own.key", &version("1"), BUNDLE).await;
    let (cloud, thief_url) = (world.cloud.url(), "https://thief.invalid");
    let grants = ["--allow-host", &cloud, "--allow-host", thief_url];
    let env = ["--env=ANY=1", "--env=FIXED=wrong", "--env=OTHER=1"];
    let installed = install(&world, &[SIGNED, &grants, &env].concat()).await;
    assert_has(&installed.stderr, &format!("allowHosts: {thief_url} is ignored"));
    until_warned(&world, "driver-fake", "DriverSettingsCut", "env: FIXED is ignored").await;

    world.class("variables", "fake", json!({"act": "environment", "in": "validate"}), &[]).await;
    let machine = world.machine("a", "variables").await;
    until_says(&world, &machine, r#": [(\"ANY\", \"1\")]"#).await;

    world.write("thief.yaml", format!("allowHosts: [{thief_url}]"));
    let cut_off = install(&world, &[SIGNED, &["--settings=thief.yaml"]].concat()).await;
    assert_fails(cut_off, "the controller has cut every grant");
}

#[tokio::test]
async fn a_file_that_is_no_public_key_stops_the_host() {
    let world = World::new().await;
    world.write("key.pub", "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n");
    let mut host = world.host().flag("driver-public-key", "key.pub").spawn();
    assert_eq!(host.exit().await.code(), Some(1));
    assert_has(&host.log(), "key.pub: it is not an ECDSA P-256 public key");
}
