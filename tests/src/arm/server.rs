//! Between HTTP and the simulator's requests and replies.

use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde_json::Value;

use super::call::{Call, Request};
use super::cloud::Cloud;

pub(super) async fn handle(
    State(cloud): State<Arc<Mutex<Cloud>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = read(&method, &uri, &headers, &body);
    let Some(reply) = cloud.lock().unwrap().serve(request) else {
        return std::future::pending().await;
    };
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    match reply.body {
        Value::Null => response.body(Body::empty()),
        json => response.header("content-type", "application/json").body(json.to_string().into()),
    }
    .unwrap()
}

fn read(method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Request {
    let header = |name: &str| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let segments: Vec<String> = uri.path().split('/').skip(1).map(decode_segment).collect();
    let content_type = header("content-type");
    let body = if content_type.starts_with("application/x-www-form-urlencoded") {
        form_urlencoded::parse(body).into_owned().collect()
    } else if content_type.starts_with("application/json") {
        serde_json::from_slice(body).unwrap_or_default()
    } else {
        Value::Null
    };
    Request {
        call: Call::of(method.as_str(), &segments),
        segments,
        query: form_urlencoded::parse(uri.query().unwrap_or("").as_bytes()).into_owned().collect(),
        body,
        only_create: header("if-none-match") == "*",
        bearer: header("authorization").strip_prefix("Bearer ").map(String::from),
        status: 0,
    }
}

fn decode_segment(segment: &str) -> String {
    // These mean themselves in a path, but not in a form.
    let field = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(field.as_bytes()).map(|(text, _)| text).collect()
}
