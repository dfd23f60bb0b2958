//! The way from an HTTP request to its handler, and back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use parking_lot::Mutex;
use rootstock_devcluster::simulator::{Call, Refusal, Simulator};
use serde_json::{Value, json};

use super::keystone::{Keystone, unauthorized};
use super::project::{PROJECT, Project};
use super::request::{Outcome, Reply, Request, bad_request, reply};

pub(super) struct Services {
    pub keystone: Keystone,
    pub project: Project,
    pub other_project: Project,
    pub requests: Vec<Request>,
    /// Of the latest request.
    pub page: usize,
}

pub(super) async fn answer(
    State((simulator, services)): State<(Simulator, Arc<Mutex<Services>>)>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = Request::read(&method, &uri, &headers, &body);
    let mut call = Call::new(request.operation(), &request.name);
    call.page = {
        let page = &mut services.lock().page;
        *page = if request.values("marker").is_empty() { 1 } else { *page + 1 };
        *page
    };
    let is_neutron = request.root.starts_with("network");
    let perform = move |lag: Result<Duration, Refusal>| {
        let services = &mut *services.lock();
        let outcome = lag.and_then(|lag| services.perform(&request, lag));
        services.requests.push(Request { is_refused: outcome.is_err(), ..request });
        outcome.map(write)
    };
    simulator.serve(call, perform, |refusal| refuse(refusal, is_neutron)).await
}

impl Services {
    fn perform(&mut self, request: &Request, lag: Duration) -> Outcome {
        if request.root == "identity/v3" && request.name == "POST /auth/tokens" {
            return self.keystone.sign_in(&request.body["auth"]);
        }
        let service = request.root.split('/').next().unwrap_or_default();
        if !["compute", "network", "image", "volume"].contains(&service) {
            return Err(no_route());
        }
        let token = request.token.as_ref().and_then(|token| self.keystone.tokens.get(token));
        let project_id = *token.ok_or_else(unauthorized)?;
        let project =
            if project_id == PROJECT { &mut self.project } else { &mut self.other_project };
        project.settle();
        let root = request.root.strip_suffix(project_id).unwrap_or(&request.root);
        let (id, body) = (request.ids.first().map_or("", String::as_str), &request.body);
        match (root, &*request.name) {
            ("compute/v2.1", "GET /flavors/detail") => offered(project, "flavors", request),
            ("compute/v2.1", "GET /servers/detail") => project.list_servers(request, lag),
            ("compute/v2.1", "GET /servers/ID") => project.get_server(id),
            ("compute/v2.1", "POST /servers") => made(202, "server", project.launch(body)?),
            ("compute/v2.1", "DELETE /servers/ID") => project.delete_server(id, false),
            ("compute/v2.1", "POST /servers/ID/action")
                if *body == json!({"forceDelete": null}) =>
            {
                project.delete_server(id, true)
            }
            ("compute/v2.1", "POST /servers/ID/metadata" | "DELETE /servers/ID/metadata/ID") => {
                project.change_server_metadata(request)
            }
            ("image/v2", "GET /images") => images(project, request),
            ("network/v2.0", "GET /networks") => offered(project, "networks", request),
            ("network/v2.0", "GET /security-groups") => {
                offered(project, "security_groups", request)
            }
            ("network/v2.0", "GET /subnets/ID") => project.get_subnet(id),
            ("network/v2.0", "GET /ports") => project.list_ports(request),
            ("network/v2.0", "POST /ports") => made(201, "port", project.make_port(&body["port"])?),
            ("network/v2.0", "PUT /ports/ID") => project.update_port(request),
            ("network/v2.0", "PUT /ports/ID/tags") => project.tag_port(request),
            ("network/v2.0", "DELETE /ports/ID") => project.delete_port(request),
            ("volume/v3/", "GET /volumes/detail") => project.list_volumes(request),
            ("volume/v3/", "POST /volumes") => {
                made(202, "volume", project.make_volume(&body["volume"])?)
            }
            ("volume/v3/", "DELETE /volumes/ID") => project.delete_volume(id),
            ("volume/v3/", "GET /attachments" | "DELETE /attachments/ID") => {
                project.attachments(request)
            }
            ("volume/v3/", name) if name.ends_with(" /volumes/ID/metadata") => {
                project.volume_metadata(request)
            }
            _ => Err(no_route()),
        }
    }
}

fn no_route() -> Refusal {
    Refusal::new(404, "", "The resource could not be found.")
}

fn made(status: u16, kind: &str, id: String) -> Outcome {
    reply(status, json!({kind: {"id": id}}))
}

fn offered(project: &Project, collection: &str, request: &Request) -> Outcome {
    let all = project.settings.offered[collection].iter();
    let admits = request.filter(&["name"]);
    let found = all.filter(|item| admits(item)).cloned().collect();
    request.page(collection, found, project.settings.page_size)
}

/// Glance reads what precedes a colon as an operator.
fn images(project: &Project, request: &Request) -> Outcome {
    let mut request = request.clone();
    for (_, name) in request.query.iter_mut().filter(|(key, _)| key == "name") {
        *name = match name.split_once(':') {
            None => name.clone(),
            Some(("eq", rest)) => rest.to_owned(),
            Some(_) => return Err(bad_request("Unable to filter on a unknown operator.")),
        };
    }
    offered(project, "images", &request)
}

/// A refusal without a code is a gateway's, and no JSON.
fn refuse(Refusal { status, code, message, retry_after }: Refusal, is_neutron: bool) -> Response {
    let body = match (&*code, is_neutron) {
        ("", _) => message,
        (_, true) => json!({"NeutronError": {"type": code, "message": message}}).to_string(),
        (_, false) => json!({code: {"code": status, "message": message}}).to_string(),
    };
    let head = Response::builder().status(status);
    let head = retry_after.into_iter().fold(head, |head, wait| head.header("retry-after", wait));
    head.body(body.into()).unwrap()
}

fn write(Reply { status, body, token }: Reply) -> Response {
    let head = Response::builder().status(status);
    let head = token.into_iter().fold(head, |head, token| head.header("x-subject-token", token));
    match body {
        Value::Null => head.body(Body::empty()),
        json => head.header("content-type", "application/json").body(json.to_string().into()),
    }
    .unwrap()
}
