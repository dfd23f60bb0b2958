//! A driver that serves some classes alone.

use rootstock_sandbox::digest;

use crate::support::*;

async fn apply_canary(world: &World, name: &str, yaml: &str, component: &[u8]) {
    let mut map = manifests::driver_config_map("fake", &json!({}), Some(component));
    (map["metadata"]["name"], map["data"]["driver.yaml"]) = (name.into(), yaml.into());
    world.apply(map).await;
}

#[tokio::test]
async fn a_canary_has_its_classes_under_the_general_grants_and_a_second_one_is_refused() {
    let world = World::new().await;
    let [general, first, second] = ["general", "first", "second"].map(version);
    swap(&world, &general).await;
    for class in ["a", "b"] {
        world.fake_class(class, json!({})).await;
    }
    let mut host = world.start_host().await;
    assert_eq!(launched_by(&world, "0", "a").await, format!("general {}", digest(&general)));

    assert_fails(
        install(&world, &first, &["--classes", "a,typo"]).await,
        "there is no MachineClass typo",
    );
    install(&world, &first, &["--classes", "a"]).await.success();
    for (yaml, cause) in [
        ("classes: b", "driver.yaml"),
        ("classes:", "it names none"),
        ("classes: [b, a]", "MachineClass a has a canary already, in ConfigMap driver-fake-a"),
    ] {
        apply_canary(&world, "a-rival", yaml, &second).await;
        until_warned(&world, "a-rival", "DriverRefused", cause).await;
    }
    for round in ["1", "2"] {
        assert_has(&launched_by(&world, &format!("a{round}"), "a").await, "first ");
        assert_has(&launched_by(&world, &format!("b{round}"), "b").await, "general ");
        host.restart().await;
    }
    assert_fails(world.rootstock(&["driver", "promote", "fake"]).await, "several canaries");
    assert_fails(
        world.rootstock(&["driver", "promote", "a-rival"]).await,
        "does not serve as it stands",
    );
    world.rootstock(&["driver", "rollback", "a-rival"]).await.success();

    world.rootstock(&["driver", "promote", "fake"]).await.success();
    assert_has(&launched_by(&world, "b3", "b").await, "first ");
    assert_eq!(world.list(Kind::ConfigMap).await.len(), 1);
}

#[tokio::test]
async fn a_refused_first_install_is_rolled_back_and_one_that_reaches_nothing_fails() {
    let world = World::new().await;
    let _host = world.start_host().await;
    let component = hostile(json!({"provider": "new"}));
    assert_fails(install(&world, &component, &[]).await, "it is granted no host");

    world.driver("new", json!({}), Some(b"garbage")).await;
    until_warned(&world, "driver-new", "DriverRefused", "not a WebAssembly component").await;
    world.rootstock(&["driver", "rollback", "new"]).await.success();
    assert!(!world.exists(Kind::ConfigMap, "driver-new").await);
    assert_has(
        &world.rootstock(&["driver", "inspect", "aws"]).await.success(),
        "held by the host (SigV4)",
    );
}

/// As format version 1 has them.
#[tokio::test]
async fn a_revision_without_a_writer_or_classes_serves() {
    use base64::prelude::*;
    let (world, component) = (World::new().await, version("old"));
    let labels = json!({"rootstock.dev/provider": "fake", "rootstock.dev/host-namespace": world.namespace, "rootstock.dev/revision": "1"});
    let revision = json!({"configMap": "driver-fake", "fingerprint": "f", "settings": world.cloud.driver_settings(), "signature": null,
        "component": {"digest": digest(&component), "version": "old", "image": null, "imageSignature": null}});
    world
        .apply(json!({"apiVersion": "v1", "kind": "Secret", "type": "rootstock.dev/driver-revision",
            "metadata": {"name": "rootstock-driver-fake-1", "labels": labels},
            "data": {"revision.json": BASE64_STANDARD.encode(revision.to_string()), "driver.wasm.gz": BASE64_STANDARD.encode(gzip(&component))}}))
        .await;
    swap(&world, b"garbage").await;
    world.fake_class("small", json!({})).await;
    let _host = world.start_host().await;
    assert_has(&launched_by(&world, "a", "small").await, "old ");
}
