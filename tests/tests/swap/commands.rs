//! `rootstock driver list`, `inspect`, `install` and `rollback`.

use rootstock_sandbox::digest;

use crate::support::*;

#[tokio::test]
async fn inspect_and_a_dry_run_need_no_cluster() {
    let world = World::new().await;
    let component = version("3.1.4");
    world.write("driver.wasm.gz", gzip(&component));
    let offline = async |arguments: &[&str]| {
        let mut command = world.command(binary(), &[&["driver"], arguments].concat());
        command.env("KUBECONFIG", "missing");
        run(command).await
    };

    let shown = offline(&["inspect", "driver.wasm.gz"]).await.success();
    for fact in ["3.1.4", &digest(&component), "https://*.hostile.invalid", "wasi:http/types"] {
        assert_has(&shown, fact);
    }
    assert_fails(offline(&["inspect", "missing.wasm"]).await, "No such file");
    assert_fails(offline(&["install", "typo", "--dry-run"]).await, "No such file");
    assert_fails(offline(&["list"]).await, "kubeconfig");

    let flags = ["--dry-run", "--allow-requested-hosts", "--env", "A=no: #1", "--env", "B=007"];
    let manifest = offline(&[&["install", "driver.wasm.gz"], &flags[..]].concat()).await.success();
    world.write("manifest.yaml", manifest);
    world.tool("kubectl", &["apply", "-f", "manifest.yaml"]).await.success();
    assert_eq!(listed(&world).await["state"], "Pending");
    let _host = world.start_host().await;
    world.class("small", "fake", json!({"act": "environment", "in": "validate"}), &[]).await;
    let machine = world.machine("a", "small").await;
    until_says(&world, &machine, r#"[(\"A\", \"no: #1\"), (\"B\", \"007\")]"#).await;
}

#[tokio::test]
async fn install_checks_keeps_the_grants_and_waits_and_rollback_undoes_it() {
    let world = World::new().await;
    let host = world.start_host().await;
    let rollback = async |flags: &[&str]| {
        world.rootstock(&[&["driver", "rollback", "fake"], flags].concat()).await
    };
    assert_eq!(listed(&world).await["source"], "built-in");
    assert_fails(rollback(&[]).await, "no revision is kept");
    world.class("large", "fake", json!({"size": "huge"}), &[]).await;

    let (url, variable) = (world.cloud.url(), format!("FAKE_CLOUD_URL={}", world.cloud.url()));
    let first = install(&world, &version("1"), &["--allow-host", &url, "--env", &variable]).await;
    assert_has(&first.stderr, "https://*.hostile.invalid  NOT granted");
    assert_has(&first.success(), "fake 1 serves");

    let strict = hostile(json!({"flaw": "strict"}));
    assert_fails(install(&world, &strict, &[]).await, "rejects MachineClass large");
    assert_eq!(listed(&world).await["state"], "Serving");

    install(&world, &version("2"), &[]).await.success();
    assert_eq!(host.metric("rootstock_driver_info", &[("version", "2")]).await, Some(1.0));
    world.machine("a", "large").await;
    world.until_running(1).await;

    assert_has(&rollback(&[]).await.success(), "fake 1 serves");

    // With a refused ConfigMap, rolling back restores what serves.
    world
        .patch(Kind::ConfigMap, "driver-fake", json!({"binaryData": {"driver.wasm.gz": "AAAA"}}))
        .await;
    until_listed(&world, "refused", |row| row["state"] == "Refused").await;
    let table = world.rootstock(&["driver", "list"]).await.success();
    assert_has(&table, "ConfigMap driver-fake is refused: not a WebAssembly component");
    assert_has(&rollback(&[]).await.success(), "fake 1 serves");

    assert_fails(rollback(&["--to", "99"]).await, "revision 99 is not kept");
    assert_has(&rollback(&["--to", "1"]).await.success(), "built-in driver");
    assert!(!world.exists(Kind::ConfigMap, "driver-fake").await);
}

#[tokio::test]
async fn allowing_a_host_keeps_those_of_the_built_in_driver() {
    let world = World::new().await;
    let flags = ["--allow-host", "http://127.0.0.1:1", "--no-wait"];
    let output = install(&world, &component_bytes("fake"), &flags).await;
    assert_has(&output.stderr, "  granted");
    assert!(!output.stderr.contains("NOT granted"), "{output:?}");
    output.success();
    let map = world.get(Kind::ConfigMap, "driver-fake").await;
    assert_has(text(&map["data"]["driver.yaml"]), "http://127.0.0.1:1");
}

#[tokio::test]
async fn install_says_when_no_controller_answers() {
    let world = World::new().await;
    let flags = ["--allow-requested-hosts", "--timeout=1s"];
    assert_fails(install(&world, &version("1"), &flags).await, "no controller has taken up");
    install(&world, &version("1"), &["--no-wait"]).await.success();
}

#[tokio::test]
async fn drivers_of_every_size_are_installed_or_refused_with_the_way_out() {
    let world = World::new().await;
    let registry = Registry::start(&world, false).await;
    let host = world.start_host().await;
    for (size, compressible) in [(400_000, false), (2_000_000, true)] {
        let component = padded(version("1"), size, compressible);
        install(&world, &component, &["--allow-requested-hosts"]).await.success();
        until_serves(&host, &component).await;
    }
    for size in [2_000_000, 20_000_000] {
        let component = padded(version("1"), size, false);
        assert_fails(install(&world, &component, &[]).await, "rootstock driver push FILE REF");
        let reference = registry.push(&world, &component, "large").await;
        world.rootstock(&["driver", "install", &reference]).await.success();
        until_serves(&host, &component).await;
    }
}
