//! Which proxy a request goes through. The variables are read as Go reads them, since the same pod
//! spec has served upstream.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result};
use ipnet::IpNet;
use url::{Host, Url};

use super::guard::{is_loopback, literal_address};

#[derive(Clone, Default)]
pub struct Proxies {
    https: Option<Url>,
    http: Option<Url>,
    exceptions: Vec<String>,
}

impl Proxies {
    /// `variable` gives the value of `HTTPS_PROXY` and its like.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let value = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .iter()
                .filter_map(|it| variable(it))
                .find(|it| !it.is_empty())
        };
        let proxy = |name: &str| {
            let parse = |text: String| {
                Url::parse(&if text.contains("://") { text } else { format!("http://{text}") })
            };
            value(name).map(parse).transpose().with_context(|| format!("{name} is not a URL"))
        };
        let exceptions = value("NO_PROXY").unwrap_or_default().to_lowercase();
        let exceptions = exceptions.split(',').map(|it| it.trim().to_owned()).collect();
        Ok(Self { https: proxy("HTTPS_PROXY")?, http: proxy("HTTP_PROXY")?, exceptions })
    }

    pub fn for_url(&self, url: &Url) -> Option<&Url> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        let is_direct = || is_loopback(url) || self.exceptions.iter().any(|it| covers(it, url));
        proxy.as_ref().filter(|_| !is_direct())
    }
}

fn covers(exception: &str, url: &Url) -> bool {
    let (address, port) = (literal_address(url), url.port_or_known_default());
    if let Ok(network) = exception.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    if let Ok(one) = exception.parse::<IpAddr>() {
        return address == Some(one);
    }
    if let Ok(one) = exception.parse::<SocketAddr>() {
        return (address, port) == (Some(one.ip()), Some(one.port()));
    }
    let Some(Host::Domain(name)) = url.host() else { return exception == "*" };
    let (domain, only_port) = exception.split_once(':').unwrap_or((exception, ""));
    let is_named = match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => name.ends_with(&format!(".{parent}")),
        None => {
            exception == "*"
                || name == domain
                || (!domain.is_empty() && name.ends_with(&format!(".{domain}")))
        }
    };
    is_named && (only_port.is_empty() || only_port.parse().ok() == port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_mean_what_they_mean_to_go() {
        let cases = [
            ("example.com", "https://example.com", true),
            ("example.com", "https://a.example.com", true),
            ("example.com", "https://anexample.com", false),
            (".example.com", "https://example.com", false),
            ("*.example.com", "https://a.b.example.com", true),
            ("a, EXAMPLE.com:443,", "https://example.com", true),
            ("example.com:8443", "https://example.com", false),
            ("192.0.2.0/24", "https://192.0.2.7:8443", true),
            ("192.0.2.7:443", "https://192.0.2.7:8443", false),
            ("[2001:db8::1]:443", "https://[2001:db8::1]", true),
            ("a,*", "https://192.0.2.7", true),
            ("", "https://localhost", true),
            ("", "https://example.com.", false),
        ];
        for (exceptions, url, is_direct) in cases {
            let proxies = Proxies::read(|name| match name {
                "https_proxy" => Some("proxy.test:3128".to_owned()),
                "NO_PROXY" => Some(exceptions.to_owned()),
                _ => None,
            });
            let proxies = proxies.unwrap();
            let proxy = proxies.for_url(&url.parse().unwrap()).map(Url::as_str);
            assert_eq!(
                proxy,
                (!is_direct).then_some("http://proxy.test:3128/"),
                "{exceptions} {url}"
            );
        }
    }
}
