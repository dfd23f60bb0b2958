//! The gate that a driver's requests pass.

use std::sync::Arc;

use futures::StreamExt;
use rootstock_sandbox::{
    CallError, FaultKind, Grants, HostPattern, Network, Sandbox, is_forbidden_address,
};

use crate::support::*;

#[test]
fn link_local_and_metadata_addresses_are_forbidden_in_every_spelling() {
    let forbidden = |text: &str| is_forbidden_address(text.parse().unwrap());
    for address in [
        "169.254.0.1",
        "::ffff:169.254.7.7",
        "64:ff9b::a9fe:707",
        "fe80::1",
        "febf::1",
        "fd00:ec2::254",
    ] {
        assert!(forbidden(address), "{address}");
    }
    for address in ["127.0.0.1", "10.0.0.1", "169.255.0.1", "::1", "fd00::1", "64:ff9b::c000:201"] {
        assert!(!forbidden(address), "{address}");
    }
}

#[test]
fn a_star_stands_for_exactly_one_label() {
    let pattern = |text: &str| text.parse::<HostPattern>().unwrap();
    let grant = pattern("https://api.*.cloud.test");
    for (origin, covered) in [
        ("https://api.west.cloud.test", true),
        ("https://API.West.cloud.test:443/", true),
        ("https://api.cloud.test", false),
        ("https://api.a.b.cloud.test", false),
        ("https://api.west.cloud.test.thief.test", false),
        ("https://api.west.cloud.test:8443", false),
        ("http://api.west.cloud.test", false),
        ("https://*.*.cloud.test", false),
    ] {
        assert_eq!(grant.covers(&pattern(origin)), covered, "{origin}");
    }
    assert!(!pattern("http://*.*.*.*").covers(&pattern("http://192.0.2.1")));
    for text in [
        "",
        "*",
        "cloud.test",
        "ftp://a.test",
        "https://a*.test",
        "https://a.test/v1",
        "https://u@a.test",
    ] {
        assert!(text.parse::<HostPattern>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn no_way_leads_to_an_ungranted_host() {
    let (granted, other) = (Server::start().await, Server::start().await);
    let grants = granting(&granted.url(""));
    let other_address = format!("127.0.0.1:{}", other.port);
    for (act, target, expected) in [
        ("get", granted.url("/"), "status 200"),
        ("get", other.url("/"), "is not among the driver's allowHosts"),
        ("get", granted.url(&format!("@{other_address}/")), "may name no user"),
        ("get", granted.url(&format!("/to/{}", other.port)), "status 307"),
        ("get", granted.url("/a/%2E%2e/"), ".. segment"),
        ("connect", other_address, "Err("),
    ] {
        assert_has(&said(&grants, &acting(act, &target)).await, expected);
    }
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn validation_has_no_network() {
    let server = Server::start().await;
    let class = class(json!({"act": "get", "in": "validate", "target": server.url("/")}), &[]);
    let validation = driver().await.call(&granting(&server.url(""))).validate_class(&class).await;
    assert_has(&validation.unwrap().errors[0].message, "HttpRequestDenied");
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn no_request_leaves_once_the_fence_has_closed() {
    let server = Arc::new(Server::start().await);
    let (grants, class) = (granting(&server.url("")), acting("get-twice", &server.url("/")));
    let call =
        async |fence| match driver().await.call(&grants).fence(fence).list_machines(&class).await {
            Err(CallError::Fault(fault)) => (fault.kind, fault.request_sent),
            other => panic!("{other:?}"),
        };
    assert_eq!(call(Arc::new(|| false)).await, (FaultKind::Fenced, false));
    assert_eq!(server.connections(), 0);

    let watched = server.clone();
    assert_eq!(call(Arc::new(move || watched.connections() == 0)).await, (FaultKind::Fenced, true));
    assert_eq!(server.connections(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn five_thousand_calls_share_a_small_pool() {
    let server = Server::start().await;
    let (grants, class) = (granting(&server.url("")), acting("get", &server.url("/")));
    let calls = futures::stream::iter(0..5000).map(|_| said(&grants, &class)).buffer_unordered(8);
    calls.for_each(async |message| assert_eq!(message, "status 200, 5 bytes")).await;
    assert!(server.connections() <= 48, "{} connections", server.connections());
}

/// The gateway is a proxy, behind which the cloud has a certificate of a private CA.
#[tokio::test]
async fn a_private_ca_and_a_proxy_work_once_configured_and_are_named_before() {
    let world = World::new().await;
    let cloud = "https://fake-cloud.invalid";
    let get = async |proxy: String, roots: &str| {
        let network = Network { proxy: Some(proxy), extra_roots_pem: roots.into() };
        let driver = Sandbox::with_network(network).unwrap().load(version("1")).await.unwrap();
        let grants = Grants { hosts: vec![cloud.parse().unwrap()], ..Grants::default() };
        report(&driver, &grants, &acting("get", cloud)).await.message
    };
    let (gateway, no_proxy) = (&world.gateway, Server::start().await);
    let message = get(no_proxy.url("").replace("//", "//me:hush-hush@"), gateway.authority()).await;
    assert_has(&message, &format!("through the proxy {}", no_proxy.url("")));
    assert!(!message.contains("hush-hush"), "{message}");
    assert_has(&get(gateway.url(), "").await, "name it in SSL_CERT_FILE");
    assert_has(&get(gateway.url(), gateway.authority()).await, "status 404");
}
