//! The connection pools.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Context;
use reqwest::{Certificate, Client, ClientBuilder, Method, Proxy, RequestBuilder};
use url::Url;

use super::guard::{
    Forbidden, GuardedResolver, is_forbidden_address, is_loopback, literal_address,
};
use super::proxy::Proxies;
use super::tls::Tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Less than the minute after which load balancers commonly drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 48;

/// Additions to the system's roots and the environment's proxy.
#[derive(Clone, Debug, Default)]
pub struct Network {
    pub extra_roots_pem: Vec<u8>,
    /// A URL, used in place of `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
    pub proxy: Option<String>,
}

/// They follow no redirect, and dial no link-local or metadata address.
pub struct Clients {
    extra_roots: Vec<Certificate>,
    proxies: Proxies,
    /// For plain HTTP to this very machine, which no proxy could reach.
    local: Client,
    tls: Tls,
    /// Without and with HTTP/2. Built on first use, as the system's roots cost time and memory.
    remote: [OnceLock<Client>; 2],
}

impl Clients {
    pub fn new(network: Network) -> anyhow::Result<Self> {
        install_tls_provider();
        Ok(Self {
            extra_roots: Certificate::from_pem_bundle(&network.extra_roots_pem)
                .context("cannot read the extra root certificates")?,
            proxies: Proxies::read(|name| match &network.proxy {
                Some(proxy) => name.starts_with("HTTP").then(|| proxy.clone()),
                None => std::env::var(name).ok(),
            })?,
            local: local()?,
            tls: Tls::default(),
            remote: Default::default(),
        })
    }

    /// Pools that share no connection with these.
    pub(crate) fn apart(&self, tls: Tls) -> reqwest::Result<Self> {
        let (extra_roots, proxies) = (self.extra_roots.clone(), self.proxies.clone());
        Ok(Self { extra_roots, proxies, local: local()?, tls, remote: Default::default() })
    }

    /// For the host's own requests to places that others choose.
    pub fn request(&self, method: Method, url: Url) -> anyhow::Result<RequestBuilder> {
        if let Some(address) = literal_address(&url).filter(|it| is_forbidden_address(*it)) {
            return Err(Forbidden(address).into());
        }
        Ok(self.for_url(&url, false)?.request(method, url))
    }

    /// Its origin, and the proxy on the way there without its login.
    pub fn route(&self, url: &Url) -> String {
        let origin = |url: &Url| url.origin().ascii_serialization();
        match self.proxies.for_url(url) {
            Some(proxy) => format!("{} through the proxy {}", origin(url), origin(proxy)),
            None => origin(url),
        }
    }

    pub(crate) fn for_url(&self, url: &Url, http2: bool) -> anyhow::Result<&Client> {
        if url.scheme() == "http" && is_loopback(url) {
            return Ok(&self.local);
        }
        let remote = &self.remote[usize::from(http2)];
        if let Some(client) = remote.get() {
            return Ok(client);
        }
        let proxied = || {
            let proxies = self.proxies.clone();
            let builder = builder().proxy(Proxy::custom(move |url| proxies.for_url(url).cloned()));
            self.tls.apply(if http2 { builder } else { builder.http1_only() }, http2)
        };
        let client = match proxied()?.tls_certs_merge(self.extra_roots.clone()).build() {
            Ok(client) => client,
            // Plain HTTP works on a system that has no roots.
            Err(error) => {
                tracing::warn!("cannot load root certificates: {:#}", anyhow::Error::new(error));
                proxied()?.tls_certs_only([]).build()?
            }
        };
        Ok(remote.get_or_init(|| client))
    }
}

/// Makes ring the process's provider for rustls, unless the program has chosen one.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "the alternative, aws-lc, is a large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn local() -> reqwest::Result<Client> {
    builder().no_proxy().tls_certs_only([]).build()
}

fn builder() -> ClientBuilder {
    Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .dns_resolver(GuardedResolver)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .user_agent(concat!("rootstock/", env!("CARGO_PKG_VERSION")))
}
