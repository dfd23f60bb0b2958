//! `driver.yaml`: what the operator grants a driver.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use rootstock_sandbox::HostPattern;
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct DriverSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<String>,
    /// None grants what the provider's built-in driver asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_hosts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "LimitSettings::is_empty")]
    pub limits: LimitSettings,
    /// Makes it a canary, which serves these MachineClasses alone.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "even_if_blank")]
    pub classes: Option<Vec<String>>,
    /// The digest of a component that may serve without a trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_trial: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// A bare `classes:` was meant as a canary, and must not serve every class.
fn even_if_blank<'a, D: serde::Deserializer<'a>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

impl LimitSettings {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl DriverSettings {
    pub fn parse(yaml: &str) -> anyhow::Result<Self> {
        ensure!(yaml.len() <= MAX_BYTES, "it is larger than {} KiB", MAX_BYTES >> 10);
        let settings: Option<Self> = serde_saphyr::from_str(yaml.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!("{}", error.without_snippet()))?;
        let settings = settings.unwrap_or_default();
        settings.check()?;
        Ok(settings)
    }

    pub fn check(&self) -> anyhow::Result<()> {
        self.hosts()?;
        self.memory()?;
        self.timeout()?;
        if let Some(image) = &self.image {
            super::registry::parse_reference(image).context("image")?;
        }
        for (name, value) in &self.env {
            let plain = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            ensure!(plain, "env: {name:?} cannot be an environment variable");
        }
        if let Some(name) = &self.pull_secret {
            ensure!(is_object_name(name), "pullSecret: {name:?} is not the name of a Secret");
        }
        ensure!(
            self.classes != Some(Vec::new()),
            "classes: it names none; leave it out to serve all"
        );
        if let Some(name) = self.classes.iter().flatten().find(|name| !is_object_name(name)) {
            bail!("classes: {name:?} is not the name of a MachineClass");
        }
        let is_digest = |it: &String| {
            it.strip_prefix("sha256:")
                .and_then(|it| hex::decode(it).ok())
                .is_some_and(|it| it.len() == 32)
        };
        ensure!(
            self.skip_trial.as_ref().is_none_or(is_digest),
            "skipTrial: it must be the component's whole digest, as `rootstock driver inspect` shows it"
        );
        Ok(())
    }

    pub fn sets_grants(&self) -> bool {
        self.allow_hosts.is_some() || !self.env.is_empty() || !self.limits.is_empty()
    }

    pub fn take_grants(&mut self, from: Self) {
        (self.allow_hosts, self.env, self.limits) = (from.allow_hosts, from.env, from.limits);
    }

    pub fn hosts(&self) -> anyhow::Result<Option<Vec<HostPattern>>> {
        let parse = |hosts: &Vec<String>| hosts.iter().map(|host| host.parse()).collect();
        let hosts: Option<Result<_, _>> = self.allow_hosts.as_ref().map(parse);
        hosts.transpose().context("allowHosts")
    }

    pub fn memory(&self) -> anyhow::Result<Option<usize>> {
        self.limits.memory.as_deref().map(parse_memory).transpose().context("limits.memory")
    }

    pub fn timeout(&self) -> anyhow::Result<Option<Duration>> {
        self.limits.timeout.as_deref().map(parse_timeout).transpose().context("limits.timeout")
    }
}

/// Whether Kubernetes could have an object of this name, which is then safe in a path.
pub fn is_object_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
}

/// A whole Kubernetes quantity, such as `64Mi`.
pub fn parse_memory(text: &str) -> anyhow::Result<usize> {
    let whole = rootstock_api::quantity::thousandths(text).filter(|amount| amount % 1000 == 0);
    let bytes = whole.and_then(|amount| usize::try_from(amount / 1000).ok());
    bytes.filter(|bytes| *bytes > 0).with_context(|| format!("{text:?} is not a size such as 64Mi"))
}

pub fn parse_timeout(text: &str) -> anyhow::Result<Duration> {
    let timeout = rootstock_api::duration::parse(text)?;
    ensure!(!timeout.is_zero(), "a timeout must be more than zero");
    Ok(timeout)
}
