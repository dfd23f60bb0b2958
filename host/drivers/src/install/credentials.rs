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
    /// The entry for `repository`, which is `REGISTRY/PATH`. As for the kubelet, a key may have `*` in
    /// its host, and of those that match, the one with the longest path counts.
    pub fn from_docker_config(json: &[u8], repository: &str) -> anyhow::Result<Option<Self>> {
        let config: Value = serde_json::from_slice(json).ok().context("it is not JSON")?;
        let (host, path) = split(repository);
        let entries =
            config["auths"].as_object().into_iter().flatten().map(|(key, it)| (split(key), it));
        let matching = entries
            .filter(|((hosts, prefix), _)| matches(hosts, &host) && path.starts_with(prefix));
        let best = matching.max_by_key(|((hosts, prefix), _)| (prefix.len(), *hosts == host));
        let Some((_, entry)) = best else { return Ok(None) };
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

/// Into host and path. Keys come bare, and as URLs whose path may begin with the API's version.
fn split(key: &str) -> (String, &str) {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
    let host = host.to_lowercase();
    (if host == "index.docker.io" { "docker.io".into() } else { host }, path)
}

fn matches(pattern: &str, host: &str) -> bool {
    let [(pattern, wanted_port), (host, port)] =
        [pattern, host].map(|it| it.split_once(':').unwrap_or((it, "")));
    let fits = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
        Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == label,
    };
    wanted_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(fits)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_login_with_the_longest_path_counts() {
        let keys =
            ["a.test", "a.test/team", "https://a.test/v2/team/aws", "*.b.test", "x.b.test:5000"];
        let entries = keys.map(|key| (key.to_owned(), json!({"username": key, "password": ""})));
        let config = json!({"auths": serde_json::Map::from_iter(entries)}).to_string();
        let cases = [
            ("a.test/other/aws", Some(keys[0])),
            ("a.test/team/azure", Some(keys[1])),
            ("a.test/team/aws", Some(keys[2])),
            ("x.b.test/aws", Some(keys[3])),
            ("x.b.test:5000/aws", Some(keys[4])),
            ("y.x.b.test/aws", None),
        ];
        for (repository, key) in cases {
            let login = Credentials::from_docker_config(config.as_bytes(), repository).unwrap();
            assert_eq!(login.as_ref().map(|it| &*it.username), key, "{repository}");
        }
    }
}
