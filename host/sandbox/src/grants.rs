//! What a call may reach and use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use url::{Host, Url};

use crate::pod::Pod;

/// The default grants nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub hosts: Vec<HostPattern>,
    pub env: BTreeMap<String, String>,
    /// Folders below which a class's Secret may name token files.
    pub read_dirs: Vec<PathBuf>,
    pub limits: Limits,
    pub pod: Pod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// In bytes, for all of an instance's memories together.
    pub memory: usize,
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 64 << 20, timeout: Duration::from_secs(60) }
    }
}

/// An origin such as `https://compute.*.example.com`, where `*` stands for one label.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}", _0.as_str().trim_end_matches('/'))]
pub struct HostPattern(Url);

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not an origin such as https://api.example.com: {cause}")]
pub struct PatternError {
    text: String,
    cause: String,
}

impl HostPattern {
    /// Whether all that `other` allows is allowed by this one.
    pub fn covers(&self, other: &Self) -> bool {
        self.allows(&other.0)
    }

    /// None if the URL's own host has a `*`, which would grant more than it names.
    pub(crate) fn origin_of(url: &Url) -> Option<Self> {
        let origin = url.origin().ascii_serialization();
        origin.parse().ok().filter(|_| !origin.contains('*'))
    }

    pub(crate) fn allows(&self, url: &Url) -> bool {
        let same_host = match (self.0.host(), url.host()) {
            (Some(Host::Domain(pattern)), Some(Host::Domain(name))) => labels_match(pattern, name),
            (pattern, address) => pattern == address,
        };
        same_host && self.0.scheme() == url.scheme() && self.0.port() == url.port()
    }
}

fn labels_match(pattern: &str, name: &str) -> bool {
    let (wanted, labels) = (pattern.split('.'), name.split('.'));
    wanted.clone().count() == labels.clone().count()
        && wanted.zip(labels).all(|(want, label)| want == label || want == "*" && !label.is_empty())
}

impl FromStr for HostPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let refuse = |cause: &str| {
            Err(PatternError { text: text.chars().take(200).collect(), cause: cause.to_owned() })
        };
        let url = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                return refuse("it must begin with https:// or http://");
            }
            Err(error) => return refuse(&error.to_string()),
        };
        if url.as_str().strip_suffix('/') != Some(&url.origin().ascii_serialization()) {
            return refuse("it may have no user, path or query");
        }
        let mut labels = url.host_str().unwrap_or_default().split('.');
        if labels.any(|label| label != "*" && label.contains('*')) {
            return refuse("a * must be a whole label");
        }
        Ok(Self(url))
    }
}
