//! A loopback server that answers as a test says, and a driver that tells all that it sees.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request};
use axum::http::{HeaderMap, StatusCode, Version};
use axum::serve::{Listener, ListenerExt};
use parking_lot::Mutex;
use rootstock_sandbox::types::{Class, Error};
use rootstock_sandbox::{Driver, Grants, Sandbox};
use rootstock_tests::harness::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::task::AbortOnDropHandle;

use super::{class, declaring, report};

#[derive(Clone, Debug)]
pub struct Seen {
    pub origin: String,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    pub version: Version,
    pub peer: SocketAddr,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }
}

/// Where the script gives no answer, it echoes the request's headers.
pub struct Scripted {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _task: AbortOnDropHandle<()>,
}

pub trait Script: Fn(&Seen) -> Option<(u16, String)> + Clone + Send + Sync + 'static {}
impl<T: Fn(&Seen) -> Option<(u16, String)> + Clone + Send + Sync + 'static> Script for T {}

pub const SUBJECT_TOKEN: &str = "minted-by-keystone";

impl Scripted {
    pub async fn start(script: impl Script) -> Self {
        Self::serve(TcpListener::bind("127.0.0.1:0").await.unwrap(), "http", script)
    }

    pub async fn with_tls(config: rustls::ServerConfig) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self::serve(Tls(listener, Arc::new(config).into()), "https", |_| None)
    }

    fn serve(
        listener: impl Listener<Addr = SocketAddr>,
        scheme: &str,
        script: impl Script,
    ) -> Self {
        let (url, seen) = (
            format!("{scheme}://{}", listener.local_addr().unwrap()),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let (origin, noted) = (url.clone(), seen.clone());
        let answer = move |ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request| async move {
            let (head, body) = request.into_parts();
            let body = String::from_utf8(axum::body::to_bytes(body, 1 << 20).await.unwrap().into())
                .unwrap();
            let path = head.uri.path_and_query().unwrap().to_string();
            let seen =
                Seen { origin, path, headers: head.headers, body, version: head.version, peer };
            let (status, body) =
                script(&seen).unwrap_or_else(|| (200, format!("{:?}", seen.headers)));
            noted.lock().push(seen);
            (StatusCode::from_u16(status).unwrap(), [("x-subject-token", SUBJECT_TOKEN)], body)
        };
        let routes = axum::Router::new()
            .fallback(answer)
            .into_make_service_with_connect_info::<SocketAddr>();
        let task =
            tokio::spawn(async { axum::serve(listener.tap_io(|_| {}), routes).await.unwrap() });
        Self { url, seen, _task: AbortOnDropHandle::new(task) }
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().expect("a request")
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

pub struct Curious {
    pub driver: Driver,
    pub grants: Grants,
    pub name: &'static str,
    pub secret: Vec<(&'static str, String)>,
}

impl Curious {
    pub async fn declaring(extensions: Value, granted: &[&Scripted]) -> Self {
        let driver = Sandbox::new().unwrap().load(declaring(extensions)).await.unwrap();
        let grants = Grants {
            hosts: granted.iter().map(|it| it.url.parse().unwrap()).collect(),
            ..Grants::default()
        };
        Self { driver, grants, name: "class", secret: Vec::new() }
    }

    pub fn hold(&mut self, secret: &[(&'static str, &str)]) -> &Self {
        self.secret = secret.iter().map(|(key, value)| (*key, value.to_string())).collect();
        self
    }

    /// The reply comes first among the error's provider IDs.
    pub async fn ask(&self, url: &str, body: Option<&str>) -> Error {
        let spec = json!({"act": "dump", "target": url, "body": body, "region": "west"});
        report(&self.driver, &self.grants, &self.class(spec)).await
    }

    /// All that it sees, which must have no value that begins with `hush` or `minted`.
    pub async fn dump(&self, url: &str, body: Option<&str>) -> String {
        let error = self.ask(url, body).await;
        let seen = format!("{} {}", error.provider_ids.join(" "), error.message);
        assert!(!seen.contains("hush") && !seen.contains("minted"), "{seen}");
        seen
    }

    pub async fn problems(&self) -> Vec<String> {
        let found = self
            .driver
            .call(&self.grants)
            .validate_class(&self.class(json!({"region": "west"})))
            .await;
        found.unwrap().errors.iter().map(|it| format!("{}: {}", it.path, it.message)).collect()
    }

    fn class(&self, spec: Value) -> Class {
        let secret = Vec::from_iter(self.secret.iter().map(|(key, value)| (*key, &**value)));
        Class { name: self.name.into(), ..class(spec, &secret) }
    }
}

pub const CLOSED: &str = "closes their token service to drivers";

pub fn oauth_token(_: &Seen) -> Option<(u16, String)> {
    Some((200, json!({"access_token": "minted/token", "expires_in": "3600"}).to_string()))
}

pub fn sts(seen: &Seen) -> Option<(u16, String)> {
    let credentials = "<Credentials><AccessKeyId>SESSION</AccessKeyId><SecretAccessKey>minted-key</SecretAccessKey>\
        <SessionToken>minted/session+=</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>";
    let reply = format!(
        "<R><AssumeRoleWithWebIdentityResult>{credentials}</AssumeRoleWithWebIdentityResult></R>"
    );
    seen.body.contains("WebIdentityToken").then_some((200, reply))
}

/// Both of its endpoints are `cloud`.
pub async fn on_aws(cloud: &Scripted) -> Curious {
    let keys = json!({"KeyId": ["id", "alias"], "SecretKey": ["key"], "SessionToken": ["session"], "TokenFile": ["file"], "RoleArn": ["role"]});
    let access =
        json!({"scheme": {"SigV4": {"services": ["ec2"]}}, "selector": "region", "keys": keys});
    let mut aws = Curious::declaring(json!({"access": access}), &[cloud]).await;
    aws.grants.env.insert("AWS_ENDPOINT_URL".into(), cloud.url.clone());
    aws
}

pub async fn on_oauth(login: &Scripted, api: &Scripted) -> Curious {
    let keys = json!({"Tenant": ["tenant"], "ClientId": ["client"], "ClientSecret": ["key"], "TokenFile": ["file"], "Endpoint": ["url"]});
    let apis = json!([{"url": api.url, "login": login.url, "tokenPath": "/{tenant}/token", "scope": "api/.default"}]);
    let access =
        json!({"scheme": "OAuth2", "keys": keys, "apis": apis, "shows": ["account", "key"]});
    Curious::declaring(json!({"access": access}), &[login, api]).await
}

pub async fn on_google(login: &Scripted, api: &Scripted) -> Curious {
    let (keys, apis) =
        (json!({"Json": ["json"], "Token": ["token"]}), json!([{"url": api.url, "scope": "all"}]));
    Curious::declaring(
        json!({"access": {"scheme": "Google", "keys": keys, "apis": apis}}),
        &[login, api],
    )
    .await
}
