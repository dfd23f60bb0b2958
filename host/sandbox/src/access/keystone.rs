//! OpenStack's Keystone, whose reply also says where the services are.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use http::HeaderName;
use parking_lot::Mutex;
use rootstock_guest_sdk::clouds::openstack::is_version;
use rootstock_guest_sdk::{Code, Error, Result, Role};
use serde_json::{Value, json};
use url::Url;
use wasmtime_wasi::async_trait;

use super::keys::Keys;
use super::login::{Login, Plan};
use super::places::Places;
use super::token::Token;
use super::wire::{Reply, Wire, no_token};

/// Keystone locks out a user who keeps failing, so a refusal stands for a time that doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);
const PROJECT_DOMAIN: [(Role, &str); 2] = [(Role::DomainName, "name"), (Role::DomainId, "id")];
const USER_DOMAIN: [(Role, &str); 2] = [(Role::UserDomainName, "name"), (Role::UserDomainId, "id")];
const IDENTIFYING: [Role; 11] = [
    Role::Username,
    Role::Password,
    Role::CredentialId,
    Role::CredentialName,
    Role::CredentialSecret,
    Role::UserDomainName,
    Role::UserDomainId,
    Role::DomainName,
    Role::DomainId,
    Role::ProjectName,
    Role::ProjectId,
];

struct Keystone {
    url: Url,
    account: Arc<Account>,
    region: Option<String>,
    services: Vec<String>,
    /// The Secret's keys that an error names.
    endpoint_key: String,
    ca_key: String,
    credential_keys: String,
}

type Account = tokio::sync::Mutex<Attempts>;

struct Attempts {
    /// One for each domain that the user may be in. The one that worked last is first.
    requests: Vec<Value>,
    refusal: Option<(Instant, Error)>,
    pause: Duration,
}

pub(super) fn plan(keys: &mut Keys, endpoint: Option<&Url>, services: &[String]) -> Option<Plan> {
    keys.pod_identity(&[]);
    keys.require(Role::Endpoint);
    // Gardener's provider looks for the user in the project's domain, whatever else a Secret says.
    let mut domains = vec![&USER_DOMAIN, &PROJECT_DOMAIN];
    domains.retain(|choices| choices.iter().any(|(role, _)| keys.has(*role)));
    domains.extend(domains.is_empty().then_some(&PROJECT_DOMAIN));
    let mut requests: Vec<_> =
        domains.into_iter().map(|domain| json!({"auth": authentication(keys, domain)})).collect();
    requests.dedup();

    let root = without_version(endpoint?);
    let url = Url::parse(&format!("{root}/v3/auth/tokens")).ok()?;
    let named = IDENTIFYING.into_iter().filter(|role| keys.has(*role)).map(|role| keys.name(role));
    let login = Keystone {
        account: shared_account(&url, requests),
        url,
        region: keys.selection.clone(),
        services: services.to_vec(),
        endpoint_key: keys.name(Role::Endpoint),
        ca_key: keys.name(Role::Ca),
        credential_keys: Vec::from_iter(named).join(", "),
    };
    let places = Places { token_services: vec![root.parse().ok()?], ..Places::default() };
    Some(Plan { login: Some(Box::new(login)), places })
}

fn without_version(endpoint: &Url) -> String {
    let path = endpoint.path().split('/').take_while(|segment| !is_version(segment));
    let path = Vec::from_iter(path).join("/");
    endpoint.origin().ascii_serialization() + path.trim_end_matches('/')
}

/// Each class signs in for itself, but a refusal counts for all that have the same credentials.
fn shared_account(url: &Url, requests: Vec<Value>) -> Arc<Account> {
    static ACCOUNTS: LazyLock<Mutex<HashMap<String, Weak<Account>>>> =
        LazyLock::new(Mutex::default);
    let key = crate::digest(json!([url.as_str(), requests]).to_string().as_bytes());
    let mut accounts = ACCOUNTS.lock();
    accounts.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let account = Arc::new(Attempts { requests, refusal: None, pause: FIRST_PAUSE }.into());
        accounts.retain(|_, account| account.strong_count() > 0);
        accounts.insert(key, Arc::downgrade(&account));
        account
    })
}

fn authentication(keys: &mut Keys, user_domain: &[(Role, &str)]) -> Value {
    let user = |keys: &mut Keys| json!({"name": keys.require(Role::Username), "domain": first(keys, user_domain)});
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
        project["domain"] = first(keys, &PROJECT_DOMAIN);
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
        let reply = self.ask(wire).await?;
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
    async fn ask(&self, wire: &Wire<'_>) -> Result<Reply> {
        let attempts = &mut *self.account.lock().await;
        if let Some((_, error)) = attempts.refusal.as_ref().filter(|it| Instant::now() < it.0) {
            return Err(error.clone());
        }
        let mut refusal = no_token();
        for (index, request) in attempts.requests.iter().enumerate() {
            match wire.send(wire.post(&self.url)?.json(request)).await {
                Ok(reply) => {
                    attempts.requests.swap(0, index);
                    attempts.pause = FIRST_PAUSE;
                    return Ok(reply);
                }
                Err(error) if error.message.starts_with("HTTP 401") => refusal = error,
                Err(error) => return Err(self.blame(error)),
            }
        }
        let error = refusal.context(format!("check the Secret's {}", self.credential_keys));
        attempts.refusal = Some((Instant::now() + attempts.pause, error.clone()));
        attempts.pause = LONGEST_PAUSE.min(attempts.pause * 2);
        Err(error)
    }

    /// Names the key that may be the cause.
    fn blame(&self, error: Error) -> Error {
        let is_unanswered = error.message.starts_with("no reply");
        if is_unanswered && error.message.contains("invalid peer certificate") {
            error.context(format!("check secret.{}", self.ca_key))
        } else if is_unanswered || error.code == Code::Unauthenticated {
            error.context(format!("check secret.{}", self.endpoint_key))
        } else {
            error
        }
    }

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
