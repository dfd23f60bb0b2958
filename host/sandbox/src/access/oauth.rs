//! OAuth 2 client credentials, and Azure's identities of a pod.

use std::time::Duration;

use reqwest::Method;
use rootstock_guest_sdk::encoding::escape;
use rootstock_guest_sdk::{Result, Role};
use serde_json::Value;
use url::Url;
use wasmtime_wasi::async_trait;

use super::keys::Keys;
use super::login::{Login, Plan, token_file};
use super::token::Token;
use super::wire::{Assertion, Reply, Wire, no_token};
use crate::PodIdentity::{AzureManagedIdentity, AzureWorkloadIdentity};

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

struct ClientCredentials {
    url: Url,
    client: String,
    scope: String,
    proof: Proof,
}

enum Proof {
    Secret(String),
    Assertion(Assertion),
}

/// A metadata service that answers as a token service does.
pub(super) struct Metadata {
    pub url: String,
    pub header: (&'static str, &'static str),
}

pub(super) fn plan(keys: &mut Keys, endpoint: Option<&Url>) -> Option<Plan> {
    let identity = keys.pod_identity(&[AzureWorkloadIdentity, AzureManagedIdentity]);
    if identity == Some(AzureManagedIdentity) {
        let login = managed_identity(keys)?;
        return Some(Plan::for_api(keys, endpoint, Box::new(login), Vec::new()));
    }
    let mut name = |role, variable| match identity {
        Some(_) if !keys.has(role) => keys.pod_variable(variable),
        _ if role == Role::Tenant && !keys.access.keys.contains_key(&role) => String::new(),
        _ => keys.require(role),
    };
    let (tenant, client) =
        (name(Role::Tenant, "AZURE_TENANT_ID"), name(Role::ClientId, "AZURE_CLIENT_ID"));
    let proof = match identity {
        Some(_) => Proof::Assertion(Assertion::PodFile(
            keys.pod_variable("AZURE_FEDERATED_TOKEN_FILE").into(),
        )),
        None => proof(keys),
    };
    let api = keys.api()?;
    let login = keys.variable(&api.login_variable).unwrap_or_else(|| api.login.clone());
    let url = login.trim().trim_end_matches('/').to_owned()
        + &api.token_path.replace("{tenant}", &escape(&tenant));
    let url = keys.url(&format!("env.{}", api.login_variable), &url)?;
    let login = ClientCredentials { url: url.clone(), client, scope: api.scope.clone(), proof };
    Some(Plan::for_api(keys, endpoint, Box::new(login), vec![url]))
}

fn proof(keys: &mut Keys) -> Proof {
    let has_choice = keys.access.keys.contains_key(&Role::TokenFile);
    if has_choice && keys.has(Role::ClientSecret) == keys.has(Role::TokenFile) {
        let [secret, file] = [Role::ClientSecret, Role::TokenFile].map(|role| keys.title(role));
        keys.fault(Role::ClientSecret, &format!("exactly one of {secret} and {file} must be set"));
    }
    match keys.has(Role::TokenFile) {
        true => Proof::Assertion(token_file(keys)),
        false => Proof::Secret(keys.require(Role::ClientSecret)),
    }
}

fn managed_identity(keys: &mut Keys) -> Option<Metadata> {
    let resource = escape(keys.api()?.scope.trim_end_matches(".default"));
    let client = keys
        .text(Role::ClientId)
        .map(|id| format!("&client_id={}", escape(id)))
        .unwrap_or_default();
    let service = keys.grants.pod.variable("AZURE_POD_IDENTITY_AUTHORITY_HOST");
    let service = service.unwrap_or("http://169.254.169.254").trim_end_matches('/');
    let url = format!(
        "{service}/metadata/identity/oauth2/token?api-version=2018-02-01&resource={resource}{client}"
    );
    Some(Metadata { url, header: ("metadata", "true") })
}

#[async_trait]
impl Login for ClientCredentials {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        let mut form = vec![("grant_type", "client_credentials"), ("client_id", &self.client)];
        form.extend(Some(("scope", &*self.scope)).filter(|(_, scope)| !scope.is_empty()));
        let assertion;
        match &self.proof {
            Proof::Secret(secret) => form.push(("client_secret", secret)),
            Proof::Assertion(source) => {
                assertion = wire.read(source)?;
                form.extend([
                    ("client_assertion", &*assertion),
                    ("client_assertion_type", JWT_ASSERTION),
                ]);
            }
        }
        bearer(&wire.post_form(&self.url, &form).await?)
    }
}

#[async_trait]
impl Login for Metadata {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        bearer(
            &wire
                .send(wire.to_pod(Method::GET, &self.url)?.header(self.header.0, self.header.1))
                .await?,
        )
    }
}

pub(super) fn bearer(reply: &Reply) -> Result<Token> {
    let (token, lifetime) = access_token(reply)?;
    Ok(Token::bearer(&token).lasting(lifetime))
}

pub(super) fn access_token(reply: &Reply) -> Result<(String, Duration)> {
    let reply: Value = reply.json()?;
    let token =
        reply["access_token"].as_str().filter(|token| !token.is_empty()).ok_or_else(no_token)?;
    // Azure's metadata service gives it as text.
    let lifetime = &reply["expires_in"];
    let seconds = lifetime.as_u64().or_else(|| lifetime.as_str()?.parse().ok());
    Ok((token.to_owned(), Duration::from_secs(seconds.unwrap_or_default())))
}
