//! A bootstrap token and a certificate request, made as for a Machine and then deleted.

use std::pin::Pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, PostParams};
use kube::config::AuthInfo;
use kube::{Api, Client, Config};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use rootstock_drivers::install::plain;
use serde_json::{from_value, json};

use crate::console::stop_signal;

const POLL: Duration = Duration::from_millis(250);
/// The least that a certificate may have. It also bounds a token that a killed command leaves.
const LIFETIME: Duration = Duration::from_mins(10);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Probe {
    pub token_id: String,
    pub admin: Client,
    pub with_token: Client,
    pub anonymous: Client,
    token_secret: String,
    /// False once another's token has turned out to have this ID.
    owns_token: bool,
    patience: Duration,
    stop: Pin<Box<dyn Future<Output = ()>>>,
}

impl Probe {
    /// Sends nothing.
    pub fn new(config: Config, patience: Duration) -> Result<Self> {
        let mut random = [0; 11];
        getrandom::fill(&mut random).map_err(|error| anyhow!("no random numbers: {error}"))?;
        let [token_id, token_secret] = [&random[..3], &random[3..]].map(hex::encode);
        let client = |token: Option<String>| {
            let mut config = config.clone();
            config.auth_info = AuthInfo { token: token.map(Into::into), ..AuthInfo::default() };
            Client::try_from(config)
        };
        Ok(Self {
            with_token: client(Some(format!("{token_id}.{token_secret}")))?,
            anonymous: client(None)?,
            admin: Client::try_from(config)?,
            token_id,
            token_secret,
            owns_token: true,
            patience,
            stop: Box::pin(stop_signal()?),
        })
    }

    pub async fn make_token(&mut self, groups: &[String]) -> Result<()> {
        let secret = from_value(json!({
            "metadata": {"name": self.secret_name()},
            "type": "bootstrap.kubernetes.io/token",
            "stringData": {
                "description": "Made by rootstock doctor to try a join.",
                "token-id": self.token_id,
                "token-secret": self.token_secret,
                "expiration": format!("{:.0}", Timestamp::now() + LIFETIME),
                "usage-bootstrap-authentication": "true",
                "usage-bootstrap-signing": "true",
                "auth-extra-groups": groups.join(","),
            },
        }))?;
        let made = self.secrets().create(&PostParams::default(), &secret).await;
        self.owns_token = made.as_ref().err().and_then(status_code) != Some(409);
        made.map(drop).map_err(plain)
    }

    /// What a kubelet asks for. Its key is dropped here, so nobody can use the certificate.
    pub fn certificate_request(&self) -> Result<CertificateSigningRequest> {
        let mut name = DistinguishedName::new();
        name.push(DnType::OrganizationName, "system:nodes");
        name.push(DnType::CommonName, format!("system:node:{}", self.request_name()));
        let mut subject = CertificateParams::default();
        subject.distinguished_name = name;
        let pem = subject.serialize_request(&KeyPair::generate()?)?.pem()?;
        Ok(from_value(json!({
            "metadata": {"name": self.request_name()},
            "spec": {
                "request": k8s_openapi::ByteString(pem.into()),
                "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
                "usages": ["digital signature", "client auth"],
                "expirationSeconds": LIFETIME.as_secs(),
            },
        }))?)
    }

    pub fn request_name(&self) -> String {
        format!("rootstock-doctor-{}", self.token_id)
    }

    /// Asks until the answer is final or patience ends, and gives the last answer. Ctrl-C ends it
    /// only between two requests, so that nothing is made after the clean-up.
    pub async fn poll<T>(
        &mut self,
        ask: impl AsyncFn() -> T,
        is_final: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            let answer = ask().await;
            if is_final(&answer) || started.elapsed() >= self.patience {
                return Ok(answer);
            }
            if tokio::time::timeout(POLL, &mut self.stop).await.is_ok() {
                return Err(Interrupted.into());
            }
        }
    }

    pub async fn clean_up(self) -> Result<()> {
        if !self.owns_token {
            return Ok(());
        }
        let (secret, request, now) =
            (self.secret_name(), self.request_name(), DeleteParams::default());
        let gone = |deleted: kube::Result<()>| match deleted {
            Err(error) if status_code(&error) != Some(404) => Err(plain(error)),
            _ => Ok(()),
        };
        let requests = Api::<CertificateSigningRequest>::all(self.admin.clone());
        let token = gone(self.secrets().delete(&secret, &now).await.map(drop));
        let certificate = gone(requests.delete(&request, &now).await.map(drop));
        token.with_context(|| format!("cannot delete Secret {secret} in kube-system"))?;
        certificate.with_context(|| format!("cannot delete CertificateSigningRequest {request}"))
    }

    fn secret_name(&self) -> String {
        format!("bootstrap-token-{}", self.token_id)
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.admin.clone(), "kube-system")
    }
}

pub fn status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}
