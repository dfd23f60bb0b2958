//! Requests to one repository of a registry. Each, also one to a token service or after a redirect,
//! passes the same guard as a driver's. No error quotes a reply, which may echo the login.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use oci_spec::distribution::Reference;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use rootstock_sandbox::{Clients, Network};
use serde_json::Value;
use tokio::time::timeout;

use super::Credentials;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_HOPS: usize = 10;
const MAX_TOKEN_BYTES: usize = 1 << 20;
const DENIED: &str = "the registry denied access; check the credentials";
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json";

pub struct RegistryClient {
    clients: Clients,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    repository: String,
    login: Option<Credentials>,
    access: Mutex<Access>,
}

#[derive(Clone)]
enum Access {
    Anonymous,
    Login,
    Token(String),
}

impl RegistryClient {
    /// Plain HTTP is for a registry on this very machine, if that does not speak TLS.
    pub async fn connect(reference: &Reference, login: Option<Credentials>) -> Result<Self> {
        let (registry, repository) = (reference.resolve_registry(), reference.repository());
        let mut base = Url::parse(&format!("https://{registry}/v2/{repository}/"))?;
        let clients = Clients::new(Network::default())?;
        let is_local = base.host_str().is_some_and(|host| {
            host == "localhost" || host.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
        });
        if is_local {
            let probe = clients.request(Method::GET, base.join("/v2/")?)?.send();
            if !matches!(timeout(Duration::from_secs(10), probe).await, Ok(Ok(_))) {
                base = Url::parse(&format!("http://{registry}/v2/{repository}/"))?;
            }
        }
        Ok(Self {
            clients,
            base,
            repository: repository.to_owned(),
            login,
            access: Access::Anonymous.into(),
        })
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(self.base.join(&format!("./{path}"))?)
    }

    pub async fn get(&self, url: Url) -> Result<Response> {
        self.send(Method::GET, url, "", Bytes::new()).await
    }

    /// Gives a successful reply. The login and tokens go to the registry's own origin alone.
    pub async fn send(
        &self,
        method: Method,
        mut url: Url,
        media_type: &str,
        body: Bytes,
    ) -> Result<Response> {
        let mut was_challenged = false;
        for _ in 0..MAX_HOPS {
            let is_own = url.origin() == self.base.origin();
            let mut request = self.request(method.clone(), &url)?.header(ACCEPT, MANIFESTS);
            if method != Method::GET {
                request = request
                    .header(CONTENT_TYPE, media_type)
                    .header("content-length", body.len())
                    .body(body.clone());
            }
            let access = if is_own { self.access.lock().clone() } else { Access::Anonymous };
            let response = self.exchange(self.with(access, request), &url).await?;
            match response.status() {
                status if status.is_success() => return Ok(response),
                status if status.is_redirection() => url = location(&response)?,
                StatusCode::UNAUTHORIZED if is_own && !was_challenged => {
                    let access = self.answer_challenge(&response, &method).await?;
                    (*self.access.lock(), was_challenged) = (access, true);
                }
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!(DENIED),
                StatusCode::NOT_FOUND => bail!("the registry does not have it (404 Not Found)"),
                status => bail!("the registry answered {status}"),
            }
        }
        bail!("the registry redirects more than {MAX_HOPS} times")
    }

    async fn answer_challenge(&self, refusal: &Response, method: &Method) -> Result<Access> {
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter();
        let bearer = headers
            .filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok())
            .flatten()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let Some(bearer) = bearer else { return Ok(Access::Login) };
        let param = |name: &str| {
            bearer
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = param("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut url = realm.context("the registry names no token service")?;
        let actions = if method == Method::GET { "pull" } else { "pull,push" };
        url.query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:{actions}", self.repository))
            .extend_pairs(param("service").map(|service| ("service", service)));
        let request = self.with(Access::Login, self.request(Method::GET, &url)?);
        let response = self.exchange(request, &url).await?;
        ensure!(!response.status().is_client_error(), DENIED);
        ensure!(
            response.status().is_success(),
            "the registry's token service answered {}",
            response.status()
        );
        let reply =
            read(response, MAX_TOKEN_BYTES, "the registry's token is larger than 1 MiB").await?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let token = reply["token"].as_str().or(reply["access_token"].as_str());
        Ok(Access::Token(token.context("the registry's token service gave no token")?.to_owned()))
    }

    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let is_safe = url.scheme() == "https" || url.scheme() == self.base.scheme();
        ensure!(
            is_safe,
            "the registry leads to {}, which has no TLS",
            url.origin().ascii_serialization()
        );
        self.clients.request(method, url.clone())
    }

    fn with(&self, access: Access, request: RequestBuilder) -> RequestBuilder {
        match (access, &self.login) {
            (Access::Token(token), _) => request.bearer_auth(token),
            (Access::Login, Some(login)) => {
                request.basic_auth(&login.username, Some(&login.password))
            }
            _ => request,
        }
    }

    async fn exchange(&self, request: RequestBuilder, url: &Url) -> Result<Response> {
        let cause = match timeout(PATIENCE, request.send()).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => anyhow!(error.without_url()).root_cause().to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        bail!("cannot reach the registry at {}: {cause}", self.clients.route(url))
    }
}

pub fn location(response: &Response) -> Result<Url> {
    let location = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
    location.and_then(|it| response.url().join(it).ok()).context("the registry names no location")
}

/// Stops reading at `limit`, with the error `too_large`.
pub async fn read(mut response: Response, limit: usize, too_large: &'static str) -> Result<Bytes> {
    let mut content = Vec::new();
    while let Some(chunk) = (timeout(PATIENCE, response.chunk()).await.ok().and_then(Result::ok))
        .context("the registry's reply breaks off")?
    {
        ensure!(content.len() + chunk.len() <= limit, too_large);
        content.extend_from_slice(&chunk);
    }
    Ok(content.into())
}
