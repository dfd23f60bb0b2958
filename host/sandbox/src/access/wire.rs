//! The host's own requests to token services. No driver sees them or their replies.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use reqwest::{Client, Method, RequestBuilder};
use rootstock_guest_sdk::encoding::form;
use rootstock_guest_sdk::{Code, Error, Response, Result};
use serde::de::DeserializeOwned;
use url::Url;

use crate::{Clients, Grants, HostPattern, token_file};

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 4 << 20;

/// Where the token is that is traded for another.
pub(super) enum Assertion {
    Given(String),
    /// Named by this key of the Secret, and so read only below a granted folder.
    File {
        key: String,
        path: String,
    },
    PodFile(PathBuf),
}

pub(super) struct Wire<'a> {
    clients: &'a Clients,
    grants: &'a Grants,
    own: Option<&'a HostPattern>,
    /// What a refusal might echo.
    sent: Mutex<Vec<String>>,
}

pub(super) struct Reply {
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl<'a> Wire<'a> {
    pub fn new(clients: &'a Clients, grants: &'a Grants, own: Option<&'a HostPattern>) -> Self {
        Self { clients, grants, own, sent: Mutex::default() }
    }

    /// Read afresh, as these rotate.
    pub fn read(&self, assertion: &Assertion) -> Result<String> {
        let bytes = match assertion {
            Assertion::Given(token) => Ok(token.clone().into_bytes()),
            Assertion::File { key, path } => {
                token_file::read_path(key, path, &self.grants.read_dirs)
            }
            Assertion::PodFile(path) => std::fs::read(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display())),
        };
        let refuse = |why: String| Error::new(Code::Unauthenticated, why);
        match str::from_utf8(&bytes.map_err(refuse)?).map(str::trim) {
            Ok("") | Err(_) => Err(refuse("the token file is empty or is not text".into())),
            Ok(token) => Ok(self.hide(token)),
        }
    }

    pub fn hide(&self, secret: &str) -> String {
        self.sent.lock().push(secret.to_owned());
        secret.to_owned()
    }

    /// A token service needs a grant like any other host.
    pub fn post(&self, url: &Url) -> Result<RequestBuilder> {
        let denied = |why: String| Error::new(Code::PermissionDenied, why);
        if !self.grants.hosts.iter().chain(self.own).any(|grant| grant.allows(url)) {
            let origin = url.origin().ascii_serialization();
            return Err(denied(format!("{origin} is not among the driver's allowHosts")));
        }
        self.clients.request(Method::POST, url.clone()).map_err(|error| denied(error.to_string()))
    }

    pub async fn post_form(&self, url: &Url, pairs: &[(&str, &str)]) -> Result<Reply> {
        let request = self.post(url)?.header("content-type", "application/x-www-form-urlencoded");
        self.send(request.body(form(pairs.iter().copied()))).await
    }

    /// The one way to a metadata service, for an identity that the operator has allowed.
    pub fn to_pod(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        let client = client.build().map_err(|error| Error::internal(error.to_string()))?;
        Ok(client.request(method, url))
    }

    /// Gives a successful reply.
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let response = request.timeout(PATIENCE).send().await.map_err(|error| {
            let origin =
                error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
            Error::unavailable(format!("no reply from {origin}: {cause}"))
        })?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(|_| Error::unavailable("the reply broke off"))?.to_bytes();
        if head.status.is_success() {
            return Ok(Reply { headers: head.headers, body });
        }
        let text = String::from_utf8_lossy(&body).into_owned();
        let forms = |secret: &String| [secret.clone(), form([("", secret)])[1..].to_owned()];
        let text = self
            .sent
            .lock()
            .iter()
            .flat_map(forms)
            .fold(text, |text, it| text.replace(&it, "[redacted]"));
        let wait =
            head.headers.get("retry-after").and_then(|it| it.to_str().ok()).unwrap_or_default();
        let wait = Some(wait).filter(|it| it.parse::<u64>().is_ok()).unwrap_or_default();
        let error =
            Response::new(head.status.as_u16(), text).with_header("retry-after", wait).error();
        Err(if error.code == Code::Unavailable {
            error
        } else {
            error.with_code(Code::Unauthenticated)
        })
    }
}

impl Reply {
    /// No error quotes it, as it may hold a token.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| no_token())
    }
}

pub(super) fn no_token() -> Error {
    Error::internal("the reply holds no token")
}
