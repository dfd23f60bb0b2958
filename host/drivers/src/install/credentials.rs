//! Registry credentials in Docker's `config.json` format, which pull Secrets share.

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

pub struct Credentials {
    pub username: String,
    pub password: String,
}

impl Credentials {
    /// The entry for `registry`, and never another registry's.
    pub fn from_docker_config(json: &[u8], registry: &str) -> anyhow::Result<Option<Self>> {
        let config: Value = serde_json::from_slice(json).ok().context("it is not JSON")?;
        let mut entries = config["auths"].as_object().into_iter().flatten();
        let Some((_, entry)) = entries.find(|(key, _)| host(key) == host(registry)) else {
            return Ok(None);
        };
        let joined = entry["auth"].as_str().and_then(|auth| STANDARD.decode(auth).ok());
        let joined = String::from_utf8(joined.unwrap_or_default()).unwrap_or_default();
        let pair =
            joined.split_once(':').or(entry["username"].as_str().zip(entry["password"].as_str()));
        Ok(pair.map(|(username, password)| Self {
            username: username.to_owned(),
            password: password.to_owned(),
        }))
    }
}

/// Keys come as bare hosts and as URLs.
fn host(key: &str) -> String {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    let host = rest.split('/').next().unwrap_or_default().to_lowercase();
    if host == "index.docker.io" { "docker.io".into() } else { host }
}
