//! Requests to an API server. Names stay text in every path and query.

use bytes::Bytes;
use http::{Method, Uri};
use rootstock_lifecycle::{ApiError, Kind};
use serde_json::Value;

/// The objects of one resource, in one namespace or in all.
#[derive(Clone)]
pub(crate) struct Collection {
    pub resource: &'static str,
    path: String,
    selector: Option<(&'static str, String)>,
}

impl Collection {
    /// An empty namespace means all, or a resource that has none.
    pub fn new(api_version: &str, resource: &'static str, namespace: &str) -> Self {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let path = match namespace {
            "" => format!("/{root}/{api_version}/{resource}"),
            _ => format!("/{root}/{api_version}/namespaces/{}/{resource}", escape(namespace)),
        };
        Self { resource, path, selector: None }
    }

    pub fn of(kind: Kind, namespace: &str) -> Self {
        Self::new(kind.api_version(), kind.plural(), namespace)
    }

    pub fn with_field(self, field: &str, value: &str) -> Self {
        let value = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self { selector: Some(("fieldSelector", format!("{field}={value}"))), ..self }
    }

    pub fn with_label(self, key: &str) -> Self {
        Self { selector: Some(("labelSelector", key.to_owned())), ..self }
    }

    pub fn query(&self, pairs: &[(&str, &str)]) -> Request {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()));
        query.extend_pairs(&self.selector);
        self.request(Method::GET, format!("{}?{}", self.path, query.finish()))
    }

    pub fn create(&self, object: &Value) -> Request {
        self.request(Method::POST, self.path.clone()).with_body(object)
    }

    /// Refuses a name that would address something else: an empty one is the whole collection.
    pub fn member(&self, method: Method, name: &str) -> Result<Request, ApiError> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            let message = format!("no {} can be named {name:?}", self.resource);
            return Err(ApiError::new(404, message));
        }
        Ok(self.request(method, format!("{}/{}", self.path, escape(name))))
    }

    fn request(&self, method: Method, uri: String) -> Request {
        Request { method, uri, body: Bytes::new(), is_dry_run: false }
    }
}

pub(crate) struct Request {
    method: Method,
    uri: String,
    body: Bytes,
    is_dry_run: bool,
}

impl Request {
    pub fn subresource(mut self, name: &'static str) -> Self {
        self.uri.extend(["/", name]);
        self
    }

    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    pub fn with_body(self, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..self }
    }

    pub(super) fn into_http(self) -> http::Result<http::Request<kube::client::Body>> {
        let content_type = match self.method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        // Unknown fields are dropped either way. Finding them costs the server a slower decoder,
        // for warnings that nobody reads.
        let uri = match self.method {
            _ if self.is_dry_run => self.uri + "?dryRun=All",
            Method::PATCH | Method::POST => self.uri + "?fieldValidation=Ignore",
            _ => self.uri,
        };
        http::Request::builder()
            .method(self.method)
            .uri(uri)
            .header(http::header::ACCEPT, "application/json")
            .header(http::header::CONTENT_TYPE, content_type)
            .body(self.body.into())
    }
}

pub(super) fn is_watch(uri: &Uri) -> bool {
    uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"))
}

/// The plural in a path, such as `pods`.
pub(super) fn resource(uri: &Uri) -> &str {
    let prefix = if uri.path().starts_with("/apis/") { 4 } else { 3 };
    let mut segments = uri.path().split('/').skip(prefix);
    let first = segments.next().unwrap_or_default();
    segments.nth(1).filter(|_| first == "namespaces").unwrap_or(first)
}

fn escape(segment: &str) -> String {
    form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
}
