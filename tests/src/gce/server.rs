//! The way from an HTTP request to its handler, and back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{self, HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use rootstock_devcluster::simulator::{Call, Operation, Refusal, Simulator};
use serde_json::{Value, json};

use super::discovery::Method;
use super::listing::page_of;
use super::project::{PROJECT, Project, REGION};
use super::request::{
    EXCHANGE, IMPERSONATION, KEY_GRANT, METADATA_GRANT, METHODS, Request, UNDESCRIBED, invalid,
    not_found,
};
use super::selection::Selection;

const METADATA_PATH: &str = "/computeMetadata/v1/instance/service-accounts/default/token";

pub(super) async fn answer(
    State((simulator, project)): State<(Simulator, Arc<Mutex<Project>>)>,
    verb: http::Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (request, operation) = read(&verb, &uri, &headers, &body);
    let is_described = METHODS.iter().any(|(name, _)| *name == request.method);
    let described = is_described.then(|| Method::named(request.method));
    let mut call = Call::new(operation, request.method);
    call.page = page_of(&request).map_or(1, |(number, _)| number);
    let perform = move |lag: Result<Duration, Refusal>| {
        let project = &mut *project.lock();
        project.settle(Instant::now());
        project.requests.push(request.clone());
        let complain = |project: &mut Project, faults: &[String]| {
            project
                .faults
                .extend(faults.iter().map(|fault| format!("{}: {fault}", request.method)));
        };
        let faults = match described {
            Some(method) => method.request_faults(&request.path, &request.query, &request.body),
            None if UNDESCRIBED.contains(&request.method) => Vec::new(),
            None => vec![format!("{verb} {} is no method", uri.path())],
        };
        if !faults.is_empty() {
            complain(project, &faults);
            return Err(Refusal::new(400, "invalid", faults.join("; ")));
        }
        let mut reply = perform(project, &request, lag?)?;
        if let Some(selection) = Selection::parse(request.parameter("fields")) {
            selection.apply(&mut reply);
        }
        complain(project, &described.map(|method| method.reply_faults(&reply)).unwrap_or_default());
        Ok(Json(reply).into_response())
    };
    simulator.serve(call, perform, refuse).await
}

fn perform(project: &mut Project, request: &Request, lag: Duration) -> Result<Value, Refusal> {
    match request.method {
        KEY_GRANT => return project.grant_for_key(request),
        METADATA_GRANT => return Ok(project.grant()),
        EXCHANGE => return project.exchange(request),
        IMPERSONATION => return project.impersonate(request),
        _ => project.authenticate(request)?,
    }
    if request.parameter("project") != PROJECT {
        return Err(not_found(&format!("projects/{}", request.parameter("project"))));
    }
    if request.parameter("zone").rsplit_once('-').is_none_or(|(region, _)| region != REGION) {
        return Err(invalid("zone", "Unknown zone."));
    }
    if let Some(operation) = project.repeated(request)? {
        return Ok(operation);
    }
    match request.method.rsplit('.').next() {
        Some("insert") => project.insert(request),
        Some("list") => project.list(request, lag),
        Some("delete") => project.delete(request, lag),
        Some("setLabels") => project.set_labels(request),
        _ => project.find(&request.target(), lag),
    }
}

/// Google sends no `Retry-After`, and refills at each full minute. A throttle of the kit refills all
/// the time, and says so by that header.
fn refuse(Refusal { status, code, message, retry_after }: Refusal) -> Response {
    let body = match code.as_str() {
        "invalid_grant" => json!({"error": code, "error_description": message}),
        _ => {
            let entry = json!({"message": message, "domain": "global", "reason": code});
            json!({"error": {"code": status, "message": message, "errors": [entry]}})
        }
    };
    let wait = retry_after.map(|seconds| [("retry-after", seconds.to_string())]);
    (StatusCode::from_u16(status).expect("a status"), wait, Json(body)).into_response()
}

fn read(verb: &http::Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> (Request, Operation) {
    let header = |name: &str| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    let segments: Vec<String> = uri.path().split('/').skip(1).map(decode).collect();
    let found = METHODS.iter().find_map(|&(name, operation)| {
        Some((name, operation, Method::named(name).accepts(verb.as_str(), &segments)?))
    });
    let (method, operation, path) = found.unwrap_or_else(|| match (verb.as_str(), uri.path()) {
        ("POST", "/token") => (KEY_GRANT, Operation::SignIn, Default::default()),
        ("GET", METADATA_PATH) if header("metadata-flavor") == "Google" => {
            (METADATA_GRANT, Operation::SignIn, Default::default())
        }
        _ => ("", Operation::Describe, Default::default()),
    });
    let body = match header("content-type").split(';').next() {
        Some("application/x-www-form-urlencoded") => {
            form_urlencoded::parse(body).map(|(name, value)| (camel_case(&name), value)).collect()
        }
        Some("application/json") => serde_json::from_slice(body).unwrap_or_default(),
        _ => Value::Null,
    };
    let query =
        form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let bearer = header("authorization").strip_prefix("Bearer ").map(String::from);
    (Request { method, path, query, body, bearer }, operation)
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |all, (initial, rest)| all + &initial.to_uppercase() + rest)
}
