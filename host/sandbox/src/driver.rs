//! What lives as long as one component is loaded.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::call::Prepared;
use crate::types::Description;
use crate::{Call, CallError, FaultKind, Grants, HostPattern, Limits};

/// Roomy, as the limits that the driver will run under are not known yet.
const DESCRIBE_LIMITS: Limits = Limits { memory: 256 << 20, timeout: Duration::from_secs(10) };
const MAX_NAME_BYTES: usize = 63;
const MAX_HOSTS: usize = 256;
pub(crate) const MISFIT: &str = "the component does not fit the interface rootstock:driver@1.0.0";

/// A compiled component that fits the interface. Clones share it.
#[derive(Clone, derive_more::Debug)]
#[debug("{} {} ({})", _0.description.provider, _0.description.version, _0.digest)]
pub struct Driver(pub(crate) Arc<Described>);

pub(crate) struct Described {
    prepared: Prepared,
    digest: String,
    description: Description,
    wanted_hosts: Vec<HostPattern>,
}

impl Driver {
    pub(crate) async fn describe(prepared: Prepared, digest: String) -> Result<Self> {
        let grants = Grants { limits: DESCRIBE_LIMITS, ..Grants::default() };
        let unfit = |why: String| anyhow!("the component cannot describe itself: {why}");
        let described = Call::new(&prepared, &grants).describe().await;
        let description = described.map_err(|error| match error {
            CallError::Fault(it) if it.kind == FaultKind::Mismatch => anyhow!("{MISFIT}: {it}"),
            error => unfit(error.to_string()),
        })?;
        let wanted_hosts = check(&description).map_err(unfit)?;
        Ok(Self(Arc::new(Described { prepared, digest, description, wanted_hosts })))
    }

    /// Of the unpacked component, as `sha256:...`.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    pub fn description(&self) -> &Description {
        &self.0.description
    }

    /// The origins that the driver asks for. Asking grants nothing.
    pub fn wanted_hosts(&self) -> Vec<HostPattern> {
        self.0.wanted_hosts.clone()
    }

    /// The names of the interfaces that the component imports.
    pub fn imports(&self) -> Vec<String> {
        let linked = &self.0.prepared.exports.linked;
        let shape = linked.component().component_type();
        shape.imports(linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn exports(&self) -> Vec<String> {
        let linked = &self.0.prepared.exports.linked;
        let shape = linked.component().component_type();
        shape.exports(linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn lists_notices(&self) -> bool {
        self.0.prepared.exports.notices.is_some()
    }

    pub fn sets_tags(&self) -> bool {
        self.0.prepared.exports.tags.is_some()
    }

    /// Prepares one call, which runs in a fresh instance.
    pub fn call<'a>(&'a self, grants: &'a Grants) -> Call<'a> {
        Call::new(&self.0.prepared, grants)
    }
}

/// A description ends up in labels, tables and terminals.
fn check(description: &Description) -> Result<Vec<HostPattern>, String> {
    for (field, text) in [("provider", &description.provider), ("version", &description.version)] {
        let plain = |c: char| (c.is_ascii_graphic() || c == ' ') && !matches!(c, '"' | '\\');
        if text.is_empty() || text.len() > MAX_NAME_BYTES || !text.chars().all(plain) {
            return Err(format!(
                "its {field} must be 1 to {MAX_NAME_BYTES} printable ASCII characters, \
                 without quotes or backslashes"
            ));
        }
    }
    if description.hosts.len() > MAX_HOSTS {
        return Err(format!("it asks for more than {MAX_HOSTS} hosts"));
    }
    let parse = |host: &String| host.parse().map_err(|error| format!("among its hosts, {error}"));
    description.hosts.iter().map(parse).collect()
}
