//! A request, its kind, and the parts of a reply that the services have in common.

use axum::http::{HeaderMap, Method, Uri};
use rootstock_devcluster::simulator::{Operation, Refusal};
use serde_json::{Value, json};

use crate::harness::text;

pub(super) type Outcome = Result<Reply, Refusal>;

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `PUT /ports/ID/tags`.
    pub name: String,
    pub query: Vec<(String, String)>,
    pub body: Value,
    pub if_match: Option<String>,
    pub is_refused: bool,
    /// The service and its version, such as `network/v2.0`.
    pub(super) root: String,
    /// What stands in the places of `ID`.
    pub(super) ids: Vec<String>,
    pub(super) token: Option<String>,
    pub(super) microversion: Option<String>,
}

pub(super) struct Reply {
    pub status: u16,
    pub body: Value,
    pub token: Option<String>,
}

pub(super) fn reply(status: u16, body: Value) -> Outcome {
    Ok(Reply { status, body, token: None })
}

pub(super) fn bad_request(message: impl Into<String>) -> Refusal {
    Refusal::new(400, "badRequest", message)
}

pub(super) fn not_found(kind: &str, id: &str) -> Refusal {
    Refusal::new(404, "itemNotFound", format!("{kind} {id} could not be found."))
}

impl Request {
    pub(super) fn read(method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name).and_then(|it| it.to_str().ok()).map(String::from);
        let mut segments: Vec<String> = uri.path().split('/').skip(1).map(decode).collect();
        // Cinder has the project in its path.
        let depth = if segments[0] == "volume" { 3 } else { 2 };
        let root = Vec::from_iter(segments.drain(..depth.min(segments.len()))).join("/");
        let mut ids = Vec::new();
        for segment in segments.iter_mut().skip(1).step_by(2) {
            if !matches!(&**segment, "detail" | "tokens") {
                ids.push(std::mem::replace(segment, "ID".into()));
            }
        }
        let is_json = header("content-type").is_some_and(|it| it.starts_with("application/json"));
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self {
            name: format!("{method} /{}", segments.join("/")),
            query: query.into_owned().collect(),
            body: serde_json::from_slice(body).ok().filter(|_| is_json).unwrap_or_default(),
            if_match: header("if-match"),
            is_refused: false,
            root,
            ids,
            token: header("x-auth-token"),
            microversion: header("openstack-api-version"),
        }
    }

    pub(super) fn operation(&self) -> Operation {
        let is_search = self.values("name").is_empty() && self.values("device_id").is_empty();
        match &*self.name {
            "POST /auth/tokens" => Operation::SignIn,
            "POST /servers" | "POST /ports" | "POST /volumes" => Operation::Launch,
            "PUT /ports/ID" if self.body["port"]["device_id"].is_null() => Operation::Initialize,
            "GET /servers/detail" | "GET /volumes/detail" if is_search => Operation::List,
            "GET /ports" if is_search && self.values("network_id").is_empty() => Operation::List,
            name if name.starts_with("GET") => Operation::Describe,
            name if name.contains("/metadata") || name.ends_with("/tags") => Operation::Tag,
            _ => Operation::Terminate,
        }
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        self.query.iter().filter(|(key, _)| key == name).map(|(_, value)| &**value).collect()
    }

    /// Tells whether an item has one of the values that are asked for, in each of `fields`.
    pub(super) fn filter(&self, fields: &[&'static str]) -> impl Fn(&Value) -> bool {
        let asked = fields.iter().map(|field| (*field, self.values(field)));
        let asked = Vec::from_iter(asked.filter(|(_, values)| !values.is_empty()));
        move |item| asked.iter().all(|(field, values)| values.contains(&text(&item[field])))
    }

    /// A full page has a link to the next, on a host that only the cloud can reach.
    pub(super) fn page(&self, collection: &str, mut items: Vec<Value>, largest: usize) -> Outcome {
        if let Some(marker) = self.values("marker").pop() {
            let position = items.iter().position(|item| item["id"] == marker);
            items.drain(..=position.ok_or(bad_request(format!("marker [{marker}] not found")))?);
        }
        let asked = self.values("limit").pop().and_then(|limit| limit.parse().ok());
        let limit = asked.unwrap_or(largest).min(largest);
        items.truncate(limit);
        let last = items.last().filter(|_| items.len() == limit).and_then(|it| it["id"].as_str());
        let next = last.map(|id| format!("/{collection}?limit={limit}&marker={id}"));
        let fields = self.values("fields");
        for item in items.iter_mut().filter(|_| !fields.is_empty()) {
            item.as_object_mut().unwrap().retain(|field, _| fields.contains(&&**field));
        }
        let mut page = json!({collection: items});
        match next {
            Some(next) if collection == "images" => page["next"] = format!("/v2{next}").into(),
            Some(next) => {
                let link = json!({"rel": "next", "href": format!("http://internal.invalid{next}")});
                page[format!("{collection}_links")] = json!([link]);
            }
            None => {}
        }
        reply(200, page)
    }
}

/// Refuses an object that has a field besides `known`.
pub(super) fn check_fields(object: &Value, known: &str) -> Result<(), Refusal> {
    let mut fields = object.as_object().ok_or(bad_request("Malformed request body"))?.keys();
    let unknown = fields.find(|field| !known.split(' ').any(|it| it == *field));
    unknown.map_or(Ok(()), |field| Err(bad_request(format!("Unrecognized attribute '{field}'"))))
}

fn decode(segment: &str) -> String {
    // These mean themselves in a path, but not in a form.
    let field = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(field.as_bytes()).map(|(text, _)| text).collect()
}
