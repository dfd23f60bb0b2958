//! The way from an HTTP request to its handler, and back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use jiff::Timestamp;
use parking_lot::Mutex;
use rootstock_devcluster::simulator::{self, Refusal, Simulator};
use serde_json::Value;

use super::account::{Account, GROUP, SUBSCRIPTION};
use super::call::{Call, Kind, Outcome, Reply, Request, not_found};
use super::graph;

pub(super) async fn answer(
    State((simulator, account)): State<(Simulator, Arc<Mutex<Account>>)>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = read(&method, &uri, &headers, &body);
    let mut call = simulator::Call::new(request.call.operation(), format!("{:?}", request.call));
    call.page = graph::page_number(&request).unwrap_or(1);
    let perform = move |lag| {
        let account = &mut *account.lock();
        account.settle();
        let outcome = admit(account, &request).and_then(|()| perform(account, &request, lag));
        account.requests.push(Request { is_refused: outcome.is_err(), ..request });
        outcome.map(write)
    };
    simulator.serve(call, perform, |refusal| write(refusal.into())).await
}

fn admit(account: &Account, request: &Request) -> Result<(), Refusal> {
    if request.call == Call::Token {
        return Ok(());
    }
    account.authenticate(request)?;
    if request.parameter("api-version").is_none() {
        return Err(Refusal::new(400, "MissingApiVersionParameter", "Give an api-version."));
    }
    let segment = |index: usize| request.segments.get(index).map_or("", String::as_str);
    if segment(0).eq_ignore_ascii_case("subscriptions") && segment(1) != SUBSCRIPTION {
        return Err(Refusal::new(404, "SubscriptionNotFound", "No such subscription."));
    }
    // Every group exists whose name begins like the usual one.
    if segment(2).eq_ignore_ascii_case("resourceGroups")
        && !segment(3).to_lowercase().starts_with(GROUP)
    {
        return Err(Refusal::new(404, "ResourceGroupNotFound", "No such resource group."));
    }
    Ok(())
}

fn perform(account: &mut Account, request: &Request, lag: Result<Duration, Refusal>) -> Outcome {
    let lag = match lag {
        Err(refusal) if request.call == Call::Put(Kind::Vm) && refusal.status != 429 => {
            return account.put_vm(request, Some(refusal));
        }
        other => other?,
    };
    match request.call {
        Call::Token => Ok(account.issue_token(request)),
        Call::Get(_) => {
            let found = account.find(&request.path());
            let resource = found
                .filter(|it| it.created + lag <= Timestamp::now())
                .ok_or(not_found(request.name()))?;
            Ok(Reply::new(200, resource.show(request.parameter("$expand") == Some("instanceView"))))
        }
        Call::Put(Kind::Vm) => account.put_vm(request, None),
        Call::Put(kind) => account.put_part(kind, request),
        Call::Delete(_) => account.delete(request),
        Call::Poll => account.poll(request),
        Call::GetImage => account.get_image(request),
        Call::ListImageVersions => Ok(account.list_image_versions(request)),
        Call::GetAgreement => Ok(account.get_agreement(request)),
        Call::PutAgreement => account.put_agreement(request),
        Call::Query | Call::QueryHealth => account.query(request, lag),
        Call::PatchTags => account.patch_tags(request),
        Call::Unknown => Err(Refusal::new(400, "InvalidResourceType", request.path())),
    }
}

fn write(reply: Reply) -> Response {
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
        call: Call::of(method.as_str(), &segments, &body),
        segments,
        query: form_urlencoded::parse(uri.query().unwrap_or("").as_bytes()).into_owned().collect(),
        body,
        only_create: header("if-none-match") == "*",
        bearer: header("authorization").strip_prefix("Bearer ").map(String::from),
        is_refused: false,
    }
}

fn decode_segment(segment: &str) -> String {
    // These mean themselves in a path, but not in a form.
    let field = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(field.as_bytes()).map(|(text, _)| text).collect()
}
