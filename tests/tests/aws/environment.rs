//! The pod's `AWS_*` variables, which upstream obeys. The world's gateway ends all that is not for
//! loopback.

use rootstock_tests::cloud::Cloud;
use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::*;

#[tokio::test]
async fn an_endpoint_is_used_and_granted_until_the_config_map_names_another() {
    let world = World::new().await;
    let (of_pod, of_map) = (Ec2::start(None).await, Ec2::start(None).await);
    of_pod.class(&world, "small", json!({})).await;
    world.machine("first", "small").await;
    let mut host = world.host().env("AWS_ENDPOINT_URL", of_pod.url() + "/").start().await;
    until("it is launched", async || of_pod.instance_count() == 1).await;

    host.kill().await;
    world.driver("aws", of_map.driver_settings(), None).await;
    host.restart().await;
    until("the other is asked", async || !of_map.calls().is_empty()).await;
    assert_eq!(world.gateway.refused(), [""; 0]);
}

/// The gateway has a certificate for the fake cloud alone, so its driver stands in.
#[tokio::test]
async fn a_ca_bundle_is_trusted_or_else_named() {
    let world = World::new().await;
    world.class("small", "fake", json!({}), &[]).await;
    world.machine("m", "small").await;
    let host = world.host().without_env("SSL_CERT_FILE");
    let mut refusing = host.clone().env("AWS_CA_BUNDLE", "missing.pem").spawn();
    assert!(!refusing.exit().await.success());
    assert!(refusing.log().contains("AWS_CA_BUNDLE: cannot read missing.pem"));

    let bundle = world.write("bundle.pem", world.gateway.authority());
    let _host = host.env("AWS_CA_BUNDLE", bundle).start().await;
    until("it is launched", async || world.cloud.vms().len() == 1).await;
}
