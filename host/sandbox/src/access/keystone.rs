//! OpenStack's Keystone, whose reply also says where the services are.

use http::HeaderName;
use rootstock_guest_sdk::{Result, Role};
use serde_json::{Value, json};
use url::Url;
use wasmtime_wasi::async_trait;

use super::keys::Keys;
use super::login::{Login, Plan};
use super::places::Places;
use super::token::Token;
use super::wire::{Wire, no_token};

struct Keystone {
    url: Url,
    request: Value,
    region: Option<String>,
    services: Vec<String>,
}

pub(super) fn plan(keys: &mut Keys, endpoint: Option<&Url>, services: &[String]) -> Option<Plan> {
    keys.pod_identity(&[]);
    keys.require(Role::Endpoint);
    let request = json!({"auth": authentication(keys)});
    let root = endpoint?.as_str().trim_end_matches('/').trim_end_matches("/v3");
    let url = Url::parse(&format!("{root}/v3/auth/tokens")).ok()?;
    let login =
        Keystone { url, request, region: keys.selection.clone(), services: services.to_vec() };
    let places = Places { token_services: vec![root.parse().ok()?], ..Places::default() };
    Some(Plan { login: Some(Box::new(login)), places })
}

fn authentication(keys: &mut Keys) -> Value {
    const USER_DOMAIN: [(Role, &str); 4] = [
        (Role::DomainName, "name"),
        (Role::UserDomainName, "name"),
        (Role::UserDomainId, "id"),
        (Role::DomainId, "id"),
    ];
    let user = |keys: &mut Keys| json!({"name": keys.require(Role::Username), "domain": first(keys, &USER_DOMAIN)});
    if keys.has(Role::CredentialSecret) {
        if keys.has(Role::Password) {
            keys.fault(
                Role::Password,
                &format!("cannot be set beside {}", keys.name(Role::CredentialSecret)),
            );
        }
        let mut credential =
            first(keys, &[(Role::CredentialId, "id"), (Role::CredentialName, "name")]);
        if credential.get("name").is_some() {
            credential["user"] = user(keys);
        }
        credential["secret"] = keys.require(Role::CredentialSecret).into();
        // It has its project already, and Keystone refuses a scope.
        return json!({"identity": {"methods": ["application_credential"], "application_credential": credential}});
    }
    let (mut user, mut project) =
        (user(keys), first(keys, &[(Role::ProjectName, "name"), (Role::ProjectId, "id")]));
    user["password"] = keys.require(Role::Password).into();
    if project.get("name").is_some() {
        project["domain"] = first(keys, &[(Role::DomainName, "name"), (Role::DomainId, "id")]);
    }
    json!({"identity": {"methods": ["password"], "password": {"user": user}}, "scope": {"project": project}})
}

/// An object with the first of these that is set. One is required.
fn first(keys: &mut Keys, choices: &[(Role, &str)]) -> Value {
    let (role, member) = choices.iter().find(|(role, _)| keys.has(*role)).unwrap_or(&choices[0]);
    json!({*member: keys.require(*role)})
}

#[async_trait]
impl Login for Keystone {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        let reply = wire.send(wire.post(&self.url)?.json(&self.request)).await?;
        let subject = reply.headers.get("x-subject-token").and_then(|it| it.to_str().ok());
        let facts = reply.json::<Value>()?["token"].take();
        let mut token = Token::header(
            HeaderName::from_static("x-auth-token"),
            "",
            subject.ok_or_else(no_token)?,
        )
        .until(facts["expires_at"].as_str().unwrap_or_default());
        token.project_id = facts["project"]["id"].as_str().map(str::to_owned);
        let find =
            |service: &String| Some((self.find(&facts["catalog"], service)?, service.clone()));
        token.catalog = self.services.iter().filter_map(find).collect();
        Ok(token)
    }
}

impl Keystone {
    fn find(&self, catalog: &Value, service: &str) -> Option<Url> {
        let entries = catalog.as_array()?.iter().filter(|entry| entry["type"] == service);
        let is_in_region = |it: &Value| {
            self.region
                .as_deref()
                .is_none_or(|region| it["region"] == region || it["region_id"] == region)
        };
        let mut endpoints = entries.filter_map(|entry| entry["endpoints"].as_array()).flatten();
        endpoints.find(|it| it["interface"] == "public" && is_in_region(it))?["url"]
            .as_str()?
            .parse()
            .ok()
    }
}
