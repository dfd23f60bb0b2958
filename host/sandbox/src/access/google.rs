//! Google's credentials file: a JWT bearer grant (RFC 7523), or a token exchange (RFC 8693).

use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rootstock_guest_sdk::{Error, Result, Role};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use url::Url;
use wasmtime_wasi::async_trait;

use super::keys::Keys;
use super::login::{Login, Plan, token_file};
use super::oauth::{Metadata, access_token, bearer};
use super::token::Token;
use super::wire::{Assertion, Wire, no_token};
use crate::PodIdentity::GoogleMetadataServer;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
/// Older key files name these, which are other doors to the same service.
const FORMER_TOKEN_URLS: [&str; 2] =
    ["https://accounts.google.com/o/oauth2/token", "https://www.googleapis.com/oauth2/v4/token"];

struct JwtBearer {
    url: Url,
    scope: String,
    account: String,
    key_id: String,
    key: RsaKeyPair,
}

struct Exchange {
    url: Url,
    scope: String,
    audience: String,
    subject: Assertion,
    subject_type: String,
    impersonation: Option<Url>,
}

/// Names the Secret's key in each failure, as the file also says where to sign in.
struct FromFile {
    path: String,
    login: Box<dyn Login>,
}

pub(super) fn plan(keys: &mut Keys, endpoint: Option<&Url>) -> Option<Plan> {
    if keys.pod_identity(&[GoogleMetadataServer]).is_some() {
        let host =
            keys.grants.pod.variable("GCE_METADATA_HOST").unwrap_or("metadata.google.internal");
        let url =
            format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
        let login = Metadata { url, header: ("metadata-flavor", "Google") };
        return Some(Plan::for_api(keys, endpoint, Box::new(login), Vec::new()));
    }
    let file: Value = serde_json::from_str(&keys.require(Role::Json)).unwrap_or_default();
    let member =
        |name: &str| file[name].as_str().map(str::to_owned).filter(|text| !text.is_empty());
    let require = |keys: &mut Keys, name: &str| {
        member(name).or_else(|| {
            keys.fault(Role::Json, &format!("must be a JSON object with {name}"));
            None
        })
    };
    let (path, scope) = (format!("secret.{}", keys.name(Role::Json)), keys.api()?.scope.clone());
    let (login, services): (Box<dyn Login>, _) = match &*require(keys, "type")? {
        "service_account" => {
            if member("universe_domain").is_some_and(|domain| domain != "googleapis.com") {
                keys.fault(Role::Json, "its universe_domain must be googleapis.com");
            }
            let url = member("token_uri").filter(|url| !FORMER_TOKEN_URLS.contains(&&**url));
            let url = keys.url(&path, url.as_deref().unwrap_or(TOKEN_URL))?;
            let (account, pem) = (require(keys, "client_email")?, require(keys, "private_key")?);
            let Some(key) = rsa_key(&pem) else {
                keys.fault(Role::Json, "its private_key is not an RSA key in PEM form");
                return None;
            };
            let key_id = member("private_key_id").unwrap_or_default();
            (Box::new(JwtBearer { url: url.clone(), scope, account, key_id, key }), vec![url])
        }
        "external_account" => {
            let url = require(keys, "token_url").and_then(|url| keys.url(&path, &url))?;
            let impersonation =
                member("service_account_impersonation_url").and_then(|it| keys.url(&path, &it));
            let subject = match keys.has(Role::TokenFile) && !keys.has(Role::Token) {
                true => token_file(keys),
                false => Assertion::Given(keys.require(Role::Token)),
            };
            let services = [url.clone()].into_iter().chain(impersonation.clone()).collect();
            let (audience, subject_type) =
                (require(keys, "audience")?, require(keys, "subject_token_type")?);
            (
                Box::new(Exchange { url, scope, audience, subject, subject_type, impersonation }),
                services,
            )
        }
        _ => {
            keys.fault(Role::Json, "its type must be service_account or external_account");
            return None;
        }
    };
    Some(Plan::for_api(keys, endpoint, Box::new(FromFile { path, login }), services))
}

fn rsa_key(pem: &str) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        key => RsaKeyPair::from_pkcs8(key.secret_der()).ok(),
    }
}

#[async_trait]
impl Login for FromFile {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        self.login.sign_in(wire).await.map_err(|error| error.context(&self.path))
    }
}

#[async_trait]
impl Login for JwtBearer {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let head = json!({"alg": "RS256", "typ": "JWT", "kid": self.key_id});
        let claims = json!({"iss": self.account, "scope": self.scope, "aud": TOKEN_URL, "iat": now, "exp": now + 3600});
        let text = [head, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        (self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature))
            .map_err(|_| Error::internal("the private_key cannot sign"))?;
        let assertion = format!("{text}.{}", wire.hide(&URL_SAFE_NO_PAD.encode(signature)));
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", &assertion),
        ];
        bearer(&wire.post_form(&self.url, &form).await?)
    }
}

#[async_trait]
impl Login for Exchange {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("audience", &self.audience),
            ("scope", &self.scope),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("subject_token", &wire.read(&self.subject)?),
            ("subject_token_type", &self.subject_type),
        ];
        let reply = wire.post_form(&self.url, &form).await?;
        let Some(url) = &self.impersonation else { return bearer(&reply) };
        let request = wire.post(url)?.bearer_auth(wire.hide(&access_token(&reply)?.0));
        let reply: Value =
            wire.send(request.json(&json!({"scope": [self.scope]}))).await?.json()?;
        let token = Token::bearer(reply["accessToken"].as_str().ok_or_else(no_token)?);
        Ok(token.until(reply["expireTime"].as_str().unwrap_or_default()))
    }
}
