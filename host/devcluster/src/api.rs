//! A small JSON client for the local API server. It shares no code with the controller's, so that
//! tests judge the controller by what is really stored.

use std::time::Duration;

use anyhow::{Context, Result};
pub use reqwest::Method;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use crate::kind::Kind;

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

/// The API server's answer to a request that it did not carry out.
#[derive(Debug, thiserror::Error)]
#[error("{message} ({status})")]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Refusal {
    /// The HTTP status behind an error of [`Api`]; none if the server did not answer.
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>().map(|refusal| refusal.status)
    }
}

/// Starts a client with this project's TLS provider.
pub fn http_client() -> reqwest::ClientBuilder {
    // An error means that there is a provider already.
    #[allow(deprecated, reason = "the alternative, aws-lc, is a large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().http1_only()
}

/// An object's name, or "" if it has none.
pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// One user's client, with a current namespace.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    url: String,
    token: String,
    namespace: String,
}

impl Api {
    pub(crate) fn new(url: &str, authority_pem: &str, token: &str) -> Result<Self> {
        let authority = reqwest::Certificate::from_pem(authority_pem.as_bytes())?;
        let http = http_client().no_proxy().tls_certs_only([authority]).build()?;
        Ok(Self { http, url: url.into(), token: token.into(), namespace: "default".into() })
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// The path of one object.
    pub fn path(&self, kind: Kind, name: &str) -> String {
        format!("{}/{name}", kind.path(&self.namespace))
    }

    /// Creates or changes an object by server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let collection = self.collection_of(object)?;
        let path = format!("{collection}/{}?fieldManager=dev&force=true", name(object));
        self.exchange(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.send(Method::POST, &self.collection_of(object)?, Some(object)).await
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        found(self.send(Method::GET, &self.path(kind, name), None).await)
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<Value>> {
        let mut list = self.send(Method::GET, &kind.path(&self.namespace), None).await?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    /// A JSON merge patch. `name` may end in a subresource, as in `NAME/status`.
    pub async fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Result<Value> {
        self.exchange(Method::PATCH, &self.path(kind, name), MERGE_PATCH, Some(patch)).await
    }

    /// Like [`Self::patch`], but merges a built-in kind's lists, such as conditions, by key.
    pub async fn patch_lists(&self, kind: Kind, name: &str, patch: &Value) -> Result<Value> {
        self.exchange(Method::PATCH, &self.path(kind, name), STRATEGIC_PATCH, Some(patch)).await
    }

    /// Asks for deletion without waiting for it. An object that is already gone is no error.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        found(self.send(Method::DELETE, &self.path(kind, name), None).await).map(drop)
    }

    /// Any request. An answer that is not JSON comes back as a string.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        self.exchange(method, path, JSON, body).await
    }

    /// A request to this server without credentials or deadline.
    pub fn bare_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    /// Watches a collection until the server ends the watch. Objects that exist come as `ADDED`.
    pub async fn watch(&self, path: &str, mut on_event: impl FnMut(&str, &Value)) -> Result<()> {
        let request = self.bare_request(Method::GET, path).bearer_auth(&self.token);
        let request = request.query(&[("watch", "true"), ("resourceVersion", "0")]);
        let mut response = accepted(request.send().await?).await?;
        let mut pending = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            pending.extend_from_slice(&chunk);
            while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
                let event: Value = serde_json::from_slice(&pending[..end])?;
                pending.drain(..=end);
                on_event(event["type"].as_str().unwrap_or_default(), &event["object"]);
            }
        }
        Ok(())
    }

    fn collection_of(&self, object: &Value) -> Result<String> {
        let kind = object["kind"].as_str().and_then(Kind::named);
        let kind = kind.with_context(|| format!("unknown kind {}", object["kind"]))?;
        Ok(kind.path(object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace)))
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let mut request = self.bare_request(method.clone(), path).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.header("content-type", content_type).body(body.to_string());
        }
        let response = request.timeout(Duration::from_secs(90)).send().await?;
        let response = accepted(response).await.with_context(|| format!("{method} {path}"))?;
        let text = response.text().await?;
        Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }
}

async fn accepted(response: Response) -> Result<Response> {
    if response.status().is_success() {
        return Ok(response);
    }
    let status = response.status().as_u16();
    let text = response.text().await?;
    let details: Value = serde_json::from_str(&text).unwrap_or_default();
    let message = details["message"].as_str().unwrap_or(&text).to_owned();
    Err(Refusal { status, message }.into())
}

fn found(result: Result<Value>) -> Result<Option<Value>> {
    match result {
        Err(error) if Refusal::status_of(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}
