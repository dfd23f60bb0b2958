//! Credentials for SigV4: keys, a web identity, or the pod's own.

use std::path::PathBuf;

use reqwest::{Method, RequestBuilder};
use rootstock_guest_sdk::clouds::aws::{self, STS_VERSION, THROTTLED};
use rootstock_guest_sdk::{Code, Error, Result, Role};
use serde::Deserialize;
use url::Url;
use wasmtime_wasi::async_trait;

use super::keys::Keys;
use super::login::{Login, Plan, token_file};
use super::places::Places;
use super::token::Token;
use super::wire::{Assertion, Wire, no_token};
use crate::PodIdentity::{EksPodIdentity, InstanceProfile, Irsa};

struct Aws {
    region: String,
    sts: Url,
    source: Source,
}

enum Source {
    Keys { id: String, secret: String, session: Option<String> },
    WebIdentity { role: String, assertion: Assertion },
    Container { url: String, authorization: Assertion },
    Instance { service: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Issued {
    access_key_id: String,
    secret_access_key: String,
    #[serde(alias = "Token")]
    session_token: String,
    expiration: String,
}

/// None without a sound region, which is the driver's to report.
pub(super) fn plan(keys: &mut Keys, endpoint: Option<&Url>, services: &[String]) -> Option<Plan> {
    let source = source(keys);
    let region = keys.selection.clone().filter(|region| aws::region_fault(region).is_none())?;
    let mut url = |service: &str| {
        let usual = aws::url(&|name| keys.variable(name), service, &region);
        endpoint.cloned().or_else(|| keys.url("env.AWS_ENDPOINT_URL", &usual))
    };
    let sts = url("sts")?;
    let apis =
        services.iter().filter_map(|service| Some((url(service)?, service.clone()))).collect();
    let places = Places { apis, token_services: Vec::new(), sts: Some(sts.clone()) };
    Some(Plan { login: Some(Box::new(Aws { region, sts, source })), places })
}

fn source(keys: &mut Keys) -> Source {
    let pod_file =
        |keys: &mut Keys, name| Assertion::PodFile(PathBuf::from(keys.pod_variable(name)));
    match keys.pod_identity(&[Irsa, EksPodIdentity, InstanceProfile]) {
        Some(Irsa) => Source::WebIdentity {
            role: keys
                .text(Role::RoleArn)
                .map_or_else(|| keys.pod_variable("AWS_ROLE_ARN"), str::to_owned),
            assertion: pod_file(keys, "AWS_WEB_IDENTITY_TOKEN_FILE"),
        },
        Some(identity) => {
            if keys.has(Role::RoleArn) {
                keys.fault(Role::RoleArn, "would not be assumed with this podIdentity");
            }
            if identity == InstanceProfile {
                let service = keys.grants.pod.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
                let service = service.unwrap_or("http://169.254.169.254").trim_end_matches('/');
                return Source::Instance { service: service.to_owned() };
            }
            Source::Container {
                url: keys.pod_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
                authorization: pod_file(keys, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
            }
        }
        None if keys.names(Role::TokenFile) => {
            let assertion = token_file(keys);
            Source::WebIdentity { role: keys.require(Role::RoleArn), assertion }
        }
        None => Source::Keys {
            id: keys.require_for_header(Role::KeyId),
            secret: keys.require(Role::SecretKey),
            session: keys
                .has(Role::SessionToken)
                .then(|| keys.require_for_header(Role::SessionToken)),
        },
    }
}

#[async_trait]
impl Login for Aws {
    async fn sign_in(&self, wire: &Wire<'_>) -> Result<Token> {
        let issued: Issued = match &self.source {
            Source::Keys { id, secret, session } => {
                return Ok(Token::aws(&self.region, id, secret, session.as_deref()));
            }
            Source::WebIdentity { role, assertion } => self.assume(wire, role, assertion).await?,
            Source::Container { url, authorization } => {
                let request = wire.to_pod(Method::GET, url)?;
                wire.send(request.header("authorization", wire.read(authorization)?))
                    .await?
                    .json()?
            }
            Source::Instance { service } => instance_profile(wire, service).await?,
        };
        let Issued { access_key_id: id, secret_access_key: secret, session_token, expiration } =
            issued;
        Ok(Token::aws(&self.region, id.trim(), secret.trim(), Some(session_token.trim()))
            .until(&expiration))
    }
}

impl Aws {
    async fn assume(&self, wire: &Wire<'_>, role: &str, assertion: &Assertion) -> Result<Issued> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(rename = "AssumeRoleWithWebIdentityResult")]
            result: Assumed,
        }
        #[derive(Deserialize)]
        struct Assumed {
            #[serde(rename = "Credentials")]
            issued: Issued,
        }
        let form = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", STS_VERSION),
            ("RoleArn", role),
            ("RoleSessionName", "rootstock"),
            ("WebIdentityToken", &wire.read(assertion)?),
        ];
        let reply = wire.post_form(&self.sts, &form).await.map_err(by_code_of_sts)?;
        let document: Document =
            quick_xml::de::from_reader(&*reply.body).map_err(|_| no_token())?;
        Ok(document.result.issued)
    }
}

/// STS gives all of these the status of a refusal.
fn by_code_of_sts(error: Error) -> Error {
    let says = |code: &&str| error.message.contains(&format!("<Code>{code}</Code>"));
    if THROTTLED.iter().any(says) {
        Error::throttled(error.message)
    } else if says(&"AccessDenied") {
        error.with_code(Code::PermissionDenied)
    } else if says(&"IDPCommunicationError") {
        error.with_code(Code::Unavailable)
    } else {
        error
    }
}

async fn instance_profile(wire: &Wire<'_>, service: &str) -> Result<Issued> {
    let text = async |request: RequestBuilder| {
        Ok::<_, Error>(String::from_utf8_lossy(&wire.send(request).await?.body).trim().to_owned())
    };
    let session = wire.to_pod(Method::PUT, &format!("{service}/latest/api/token"))?;
    let session =
        wire.hide(&text(session.header("x-aws-ec2-metadata-token-ttl-seconds", "60")).await?);
    let get = |role: &str| {
        let url = format!("{service}/latest/meta-data/iam/security-credentials/{role}");
        Ok::<_, Error>(wire.to_pod(Method::GET, &url)?.header("x-aws-ec2-metadata-token", &session))
    };
    let role = text(get("")?).await?;
    wire.send(get(&role)?).await?.json()
}
