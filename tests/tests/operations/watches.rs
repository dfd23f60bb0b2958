//! The cache stays true, or the host knows that it is not.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::{Json, Router};
use rootstock_tests::harness::*;

#[tokio::test]
async fn watches_that_go_silent_without_closing_are_reopened() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.deployment("pool", "small", 1).await;
    let proxy = world.proxy().await;
    let host = world.host().through(&proxy).flag("watch-timeout", "3s").start().await;
    world.until_running(1).await;

    let now = Instant::now();
    proxy.interfere(Interference::Silence, move |request| request.is_watch() && request.at < now);
    world.scale("pool", 2).await;
    world.until_running(2).await;
    host.until_logged("the watch has gone silent").await;
    assert_eq!(world.cloud.vms().len(), 2);
}

#[tokio::test]
async fn nothing_is_swept_while_a_watch_is_stale() {
    let world = World::new().await;
    world.fake_class("small", json!({})).await;
    world.mark_used("small").await;
    let proxy = world.proxy().await;
    let host = world.host().through(&proxy).flag("machine-safety-orphan-vms-period", "1s");
    let host = host.start().await;
    until("the sweep runs", async || world.cloud.count(Operation::List) > 0).await;

    let broken =
        proxy.interfere(Interference::Refuse(503), |request| request.path.ends_with("/nodes"));
    let stale = async || host.metric("rootstock_watch_stale", &[("resource", "nodes")]).await;
    until("the watch is reported stale", async || stale().await == Some(1.0)).await;
    world.cloud.plant("orphan", secs(3600));
    holds("the orphan lives", secs(4), async || world.cloud.live_vms().len() == 1).await;

    proxy.lift(broken);
    until("the orphan is swept", async || world.cloud.live_vms().is_empty()).await;
    assert_eq!(stale().await, Some(0.0));
}

#[tokio::test]
async fn objects_that_cannot_be_decoded_or_are_bulky_hinder_no_other() {
    let world = World::new().await;
    let too_deep = async |name: &str| {
        let spec = (0..300).fold(json!({}), |inner, _| json!({"in": inner}));
        world.class(name, "fake", spec, &[]).await;
    };
    too_deep("listed").await;
    // They fill more than one page, and all the room that a list has for Secrets' data.
    for index in 0..20 {
        let bulk = "x".repeat(if index < 2 { 1_000_000 } else { 1 });
        world.apply(manifests::secret(&format!("bulk-{index:02}"), &[("bulk", &bulk)])).await;
    }
    world.fake_class("small", json!({})).await;
    world.apply(manifests::secret("small", &[("padding", &"x".repeat(200_000))])).await;
    let host = world.start_host().await;
    host.until_logged("managing namespace").await;
    too_deep("watched").await;
    world.delete(Kind::MachineClass, "listed").await;

    world.class("later", "fake", json!({}), &[]).await;
    for class in ["small", "later"] {
        world.machine(class, class).await;
    }
    world.until_running(2).await;
    assert_eq!(
        host.metric("rootstock_watch_failures_total", &[("resource", "machineclasses")]).await,
        Some(0.0)
    );
}

#[tokio::test]
async fn a_cluster_restored_to_an_earlier_state_is_read_afresh() {
    let version = Arc::new(AtomicU64::new(1000));
    let listed = Arc::clone(&version);
    let empty_cluster = Router::new().fallback(async move |RawQuery(query): RawQuery| {
        if !query.is_some_and(|query| query.contains("limit=")) {
            return Err(StatusCode::GONE);
        }
        let version = listed.load(Ordering::Relaxed).to_string();
        Ok(Json(json!({"metadata": {"resourceVersion": version}, "items": []})))
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, empty_cluster).into_future());
    let world = World::new().await;
    let host = world.host().kubeconfig(&world.kubeconfig_for(&url, "any")).flag("half", "fleet");
    let host = host.start().await;
    let terms = || host.log().matches("managing namespace").count();
    until("lists are repeated", async || {
        host.metric("mcm_reflector_lists_total", &[]).await > Some(8.0)
    })
    .await;
    assert_eq!(terms(), 1);

    version.store(10, Ordering::Relaxed);
    until("the cache is built anew", async || terms() == 2).await;
}
