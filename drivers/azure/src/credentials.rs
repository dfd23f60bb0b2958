//! The Secret's keys, and their exchange for an access token.

use std::time::Duration;

use rootstock_guest_sdk::{
    Class, Code, Context, Error, Request, Response, Result, Validation, encoding::escape,
};
use serde_json::{Value, json};

use crate::json::text;

pub const SUBSCRIPTION: &[&str] = &["subscriptionID", "azureSubscriptionId"];
pub const TENANT: &[&str] = &["tenantID", "azureTenantId"];
pub const CLIENT: &[&str] = &["clientID", "azureClientId"];
const CLIENT_SECRET: &[&str] = &["clientSecret", "azureClientSecret"];
const TOKEN_FILE: &str = "workloadIdentityTokenFile";

pub fn validate(found: &mut Validation, class: &Class) {
    for keys in [SUBSCRIPTION, TENANT, CLIENT] {
        found.require_secret(class, keys);
    }
    let is_set = |key: &&str| class.secret.bytes(key).is_some_and(|it| !it.trim_ascii().is_empty());
    if CLIENT_SECRET.iter().any(is_set) && class.secret.first(CLIENT_SECRET).is_none() {
        return found.require_secret(class, CLIENT_SECRET);
    }
    found.check(
        class.secret.first(CLIENT_SECRET).is_some() != class.secret.text(TOKEN_FILE).is_some(),
        "secret.clientSecret",
        "exactly one of clientSecret (or azureClientSecret) and workloadIdentityTokenFile must be set",
    );
}

pub struct Credentials<'a> {
    token_url: String,
    scope: &'static str,
    client: &'a str,
    /// `None` for workload identity.
    secret: Option<&'a str>,
}

impl<'a> Credentials<'a> {
    pub fn new(class: &'a Class, login: &str, scope: &'static str) -> Result<Self> {
        let mut found = Validation::new();
        validate(&mut found, class);
        found.into_result()?;
        let tenant = escape(class.secret.require(TENANT)?);
        Ok(Self {
            token_url: format!("{login}/{tenant}/oauth2/v2.0/token"),
            scope,
            client: class.secret.require(CLIENT)?,
            secret: class.secret.first(CLIENT_SECRET),
        })
    }

    pub fn token(&self, context: &Context) -> Result<String> {
        context.credentials(&self.cache_key(), || self.exchange(context))
    }

    pub fn forget_token(&self, context: &Context) {
        context.cache_remove(&self.cache_key());
    }

    /// The host keeps a cache for each Secret, but one Secret can serve several clouds.
    fn cache_key(&self) -> String {
        json!(["token", self.token_url, self.scope, self.client]).to_string()
    }

    fn exchange(&self, context: &Context) -> Result<(String, Duration)> {
        let assertion;
        let mut form = vec![
            ("grant_type", "client_credentials"),
            ("client_id", self.client),
            ("scope", self.scope),
        ];
        if let Some(secret) = self.secret {
            form.push(("client_secret", secret));
        } else {
            assertion = context.read_token_file(TOKEN_FILE)?;
            form.push(("client_assertion", &assertion));
            form.push((
                "client_assertion_type",
                "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            ));
        }
        let response = context.send(&Request::post(&self.token_url).with_form(form));
        response.and_then(|response| read_token(&response)).map_err(|it| it.context("signing in"))
    }
}

fn read_token(response: &Response) -> Result<(String, Duration)> {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    match response.status {
        200 => {}
        408 | 429 | 500.. => return Err(response.error()),
        status => {
            let why = format!("{}: {}", text(&body, "/error"), text(&body, "/error_description"));
            return Err(Error::new(Code::Unauthenticated, format!("HTTP {status}: {why}")));
        }
    }
    let lifetime = body["expires_in"].as_u64().or_else(|| text(&body, "/expires_in").parse().ok());
    match text(&body, "/access_token") {
        "" => Err(Error::internal("the reply holds no access token")),
        token => Ok((token.to_owned(), Duration::from_secs(lifetime.unwrap_or_default()))),
    }
}
