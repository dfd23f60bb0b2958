//! The proxies around a host under test: a test that leans on a broken one would prove nothing.

use rootstock_tests::harness::*;

fn request(world: &World, proxy: &ApiProxy, method: Method, rest: &str) -> reqwest::RequestBuilder {
    let url = format!("{}{}{rest}", proxy.url(), Kind::Secret.path(&world.namespace));
    let client = http_client().no_proxy().tls_certs_only([]).build().unwrap();
    client.request(method, url).bearer_auth(world.plane.admin_token())
}

#[tokio::test]
async fn a_refused_write_is_not_made_and_one_with_a_lost_reply_is() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let create = async |name| {
        let create = request(&world, &proxy, Method::POST, "").json(&manifests::secret(name, &[]));
        create.send().await?.json::<Value>().await
    };
    proxy.interfere_next(1, Interference::Refuse(503), ApiRequest::is_write);
    proxy.interfere_next(1, Interference::LoseReply, ApiRequest::is_write);
    assert_eq!(create("refused").await.unwrap()["code"], 503);
    assert!(create("lost").await.is_err());
    assert_eq!(name(&create("passed").await.unwrap()), "passed");

    let stored = world.list(Kind::Secret).await;
    assert_eq!(stored.iter().map(name).collect::<Vec<_>>(), ["lost", "passed"]);
    let seen: Vec<_> = proxy.requests().iter().map(|seen| (seen.resource(), seen.status)).collect();
    assert_eq!(seen, [None, Some(201), Some(201)].map(|status| ("secrets".to_owned(), status)));
}

#[tokio::test]
async fn an_open_watch_can_be_silenced_and_broken() {
    let world = World::new().await;
    let proxy = world.proxy().await;
    let watch = request(&world, &proxy, Method::GET, "?watch=true&resourceVersion=0");
    let mut watch = watch.send().await.unwrap();
    let silence = proxy.interfere(Interference::Silence, ApiRequest::is_watch);
    world.apply(manifests::secret("late", &[])).await;
    assert!(tokio::time::timeout(secs(2), watch.chunk()).await.is_err());
    proxy.lift(silence);
    assert!(watch.chunk().await.unwrap().unwrap().starts_with(br#"{"type":"ADDED""#));

    proxy.interfere(Interference::Refuse(500), ApiRequest::is_watch);
    tokio::time::timeout(PATIENCE, watch.bytes()).await.expect("the watch ends").unwrap();
}

#[tokio::test]
async fn the_gateway_lets_a_driver_reach_the_fake_cloud_and_nothing_else() {
    let world = World::new().await;
    world.class("plain", "fake", json!({}), &[]).await;
    let machine = world.machine("m", "plain").await;
    let _host = world.start_host().await;
    world.until_phase(&machine, "Running").await;

    let url = "https://elsewhere.invalid";
    world.driver("fake", json!({"allowHosts": [url], "env": {"FAKE_CLOUD_URL": url}}), None).await;
    until("a call is turned away", async || {
        world.machine(&format!("m{}", fastrand::u32(..)), "plain").await;
        world.gateway.refused().contains(&"elsewhere.invalid:443".to_owned())
    })
    .await;
}
