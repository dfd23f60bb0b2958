//! What every scheme comes to: a way to get a token, and the places that it is for.

use http::HeaderName;
use rootstock_guest_sdk::{Result, Role};
use url::Url;
use wasmtime_wasi::async_trait;

use super::keys::Keys;
use super::places::Places;
use super::token::Token;
use super::wire::{Assertion, Wire};

#[async_trait]
pub(super) trait Login: Send + Sync {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token>;
}

/// Without a login, no request is authenticated.
#[derive(Default)]
pub(super) struct Plan {
    pub login: Option<Box<dyn Login>>,
    pub places: Places,
}

impl Plan {
    /// For the API that the class names, at the class's own endpoint or the operator's if there is one.
    pub fn for_api(
        keys: &mut Keys,
        endpoint: Option<&Url>,
        login: Box<dyn Login>,
        token_services: Vec<Url>,
    ) -> Self {
        let declared = || {
            let api = keys.api()?;
            let url = keys.variable(&api.url_variable).unwrap_or_else(|| api.url.clone());
            keys.url(&format!("env.{}", api.url_variable), &url)
        };
        let apis =
            Vec::from_iter(endpoint.cloned().or_else(declared).map(|url| (url, String::new())));
        Self { login: Some(login), places: Places { apis, token_services, sts: None } }
    }
}

pub(super) fn token_file(keys: &mut Keys) -> Assertion {
    Assertion::File { key: keys.name(Role::TokenFile), path: keys.require(Role::TokenFile) }
}

struct StaticHeader {
    name: HeaderName,
    prefix: String,
    token: String,
}

pub(super) fn static_header(
    keys: &mut Keys,
    endpoint: Option<&Url>,
    name: &str,
    prefix: &str,
) -> Option<Plan> {
    keys.pod_identity(&[]);
    let token = keys.require_for_header(Role::Token);
    let login = StaticHeader { name: name.parse().ok()?, prefix: prefix.to_owned(), token };
    Some(Plan::for_api(keys, endpoint, Box::new(login), Vec::new()))
}

#[async_trait]
impl Login for StaticHeader {
    async fn sign_in(&self, _: &Wire<'_>) -> Result<Token> {
        Ok(Token::header(self.name.clone(), &self.prefix, &self.token))
    }
}
