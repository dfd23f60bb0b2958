//! Registries that misbehave, on loopback.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, RawQuery};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use rootstock_drivers::install::{Credentials, Repository};
use rootstock_sandbox::{Clients, Network, digest};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

async fn serve(routes: Router) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let task = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
    (address, AbortOnDropHandle::new(task))
}

async fn refusal(routes: Router) -> String {
    let (address, _server) = serve(routes).await;
    let login = Credentials { username: "operator".into(), password: "hunter2".into() };
    let repository = Repository::connect(&format!("{address}/d:1"), Some(login)).await.unwrap();
    format!("{:#}", repository.resolve().await.err().unwrap())
}

#[tokio::test]
async fn an_error_page_that_echoes_the_login_is_not_quoted() {
    let echo = async |headers: HeaderMap| match headers.get("authorization") {
        Some(login) => (StatusCode::BAD_GATEWAY, format!("{login:?}")).into_response(),
        None => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response(),
    };
    let said = refusal(Router::new().fallback(echo)).await;
    assert_eq!(said, "the registry answered 502 Bad Gateway");
}

#[tokio::test]
async fn an_endless_manifest_is_cut_off() {
    let endless = async || {
        Body::from_stream(futures::stream::repeat(Ok::<_, String>(Bytes::from(vec![b' '; 4096]))))
    };
    assert_has(&refusal(Router::new().fallback(endless)).await, "larger than 64 KiB");
}

#[tokio::test]
async fn a_redirect_does_not_take_the_login_along() {
    let tell = async |headers: HeaderMap| match headers.contains_key("authorization") {
        true => StatusCode::IM_A_TEAPOT,
        false => StatusCode::GONE,
    };
    let (other, _server) = serve(Router::new().fallback(tell)).await;
    let send_on = async move |headers: HeaderMap| match headers.get("authorization") {
        Some(_) => Redirect::temporary(&format!("http://{other}/")).into_response(),
        None => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response(),
    };
    assert_has(&refusal(Router::new().fallback(send_on)).await, "410 Gone");
}

/// The request is only built, and never sent.
#[test]
fn no_request_is_built_for_a_link_local_address() {
    let clients = Clients::new(Network::default()).unwrap();
    let build = |url: &str| clients.request(axum::http::Method::GET, url.parse().unwrap()).is_ok();
    assert_eq!([build("https://169.254.1.1/"), build("https://127.0.0.1/")], [false, true]);
}

#[tokio::test]
async fn a_signature_is_found_on_a_late_page_of_referrers() {
    let holder = digest(b"holder");
    let other = |n: usize| json!({"digest": digest(&n.to_le_bytes()), "artifactType": "sbom"});
    let first = json!({"manifests": Value::from_iter((0..50).map(other))}).to_string();
    let second = json!({"manifests": [{"digest": holder}]}).to_string();
    let referrers = async move |RawQuery(query): RawQuery| match query {
        None => ([("link", "<?last=50>; rel=\"next\"")], first).into_response(),
        Some(_) => second.into_response(),
    };
    let manifests = async move |Path(name): Path<String>| {
        let annotations = json!({"dev.cosignproject.cosign/signature": "the one"});
        let layer = json!({"digest": digest(b"blob"), "size": 4, "annotations": annotations});
        json!({"layers": Value::from_iter((name == "1" || name == holder).then_some(layer))})
            .to_string()
    };
    let routes = (Router::new().route("/v2/d/referrers/{digest}", get(referrers)))
        .route("/v2/d/manifests/{name}", get(manifests))
        .route("/v2/d/blobs/{digest}", get(async || "blob"));
    let (address, _server) = serve(routes).await;

    let repository = Repository::connect(&format!("{address}/d:1"), None).await.unwrap();
    let artifact = repository.resolve().await.unwrap();
    assert!(repository.signature(&artifact, |it| it.signature == "the one").await.is_some());
}
