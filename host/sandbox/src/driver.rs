//! What lives as long as one component is loaded.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rootstock_guest_sdk::{Access, Role, Scheme};

use crate::access::{Keeper, is_held};
use crate::redact::one_line;
use crate::run::{Declared, Prepared};
use crate::types::Description;
use crate::{Call, CallError, FaultKind, Grants, HostPattern, Limits};

/// Roomy, as the limits that the driver will run under are not known yet.
const DESCRIBE_LIMITS: Limits = Limits { memory: 256 << 20, timeout: Duration::from_secs(10) };
const MAX_NAME_BYTES: usize = 63;
const MAX_HOSTS: usize = 256;
pub(crate) const MISFIT: &str = "the component does not fit the interface rootstock:driver@1.0.0";

/// A compiled component that fits the interface, perhaps with an overlay over it. Clones share it.
#[derive(Clone, derive_more::Debug)]
#[debug("{} {} ({})", own.description.provider, own.description.version, own.digest)]
pub struct Driver {
    pub(crate) own: Arc<Described>,
    pub(crate) overlay: Option<Arc<Described>>,
}

pub(crate) struct Described {
    prepared: Arc<Prepared>,
    digest: String,
    description: Description,
    wanted_hosts: Vec<HostPattern>,
}

impl Driver {
    pub(crate) async fn describe(prepared: Arc<Prepared>, digest: String) -> Result<Self> {
        let grants = Grants { limits: DESCRIBE_LIMITS, ..Grants::default() };
        let unfit = |why: String| anyhow!("the component cannot describe itself: {why}");
        let described = Call::new(&prepared, None, &grants).describe().await;
        let description = described.map_err(|error| match error {
            CallError::Fault(it) if it.kind == FaultKind::Mismatch => anyhow!("{MISFIT}: {it}"),
            error => unfit(error.to_string()),
        })?;
        let wanted_hosts = check(&description).map_err(unfit)?;
        let said =
            |key: &str| description.extensions.iter().find(|it| it.0 == key).map_or("", |it| &it.1);
        let keeper = Keeper::declared(said("access")).map_err(|why| unfit(one_line(&why)))?;
        prepared.declared.get_or_init(|| Declared { keeper, http2: said("http2") == "true" });
        Ok(Self {
            own: Arc::new(Described { prepared, digest, description, wanted_hosts }),
            overlay: None,
        })
    }

    /// Whether this component needs a driver below it.
    pub fn is_overlay(&self) -> bool {
        self.own.prepared.exports.is_overlay
    }

    /// This driver with its calls passing through `overlay`. What it says of itself stays its own.
    pub fn under(&self, overlay: &Self) -> Result<Self> {
        let [own, other] = [self, overlay].map(|it| &it.description().provider);
        ensure!(
            overlay.is_overlay() && !self.is_overlay(),
            "only an overlay can lie over a driver"
        );
        ensure!(
            own.eq_ignore_ascii_case(other),
            "the overlay is for provider {other:?}, not for {own:?}"
        );
        Ok(Self { own: self.own.clone(), overlay: Some(overlay.own.clone()) })
    }

    pub fn overlay(&self) -> Option<Self> {
        Some(Self { own: self.overlay.clone()?, overlay: None })
    }

    /// The scheme by which the host authenticates for it. None if it gets the Secret.
    pub fn scheme(&self) -> Option<&'static str> {
        Some(match self.access().filter(|access| is_held(access))?.scheme {
            Scheme::SigV4 { .. } => "SigV4",
            Scheme::OAuth2 => "OAuth 2",
            Scheme::Google => "Google's credentials file",
            Scheme::Keystone { .. } => "Keystone",
            Scheme::Header { .. } | Scheme::Own => "a static header",
        })
    }

    /// Whether a class's Secret can name the cloud to reach.
    pub fn takes_endpoint(&self) -> bool {
        self.access().is_some_and(|access| access.keys.contains_key(&Role::Endpoint))
    }

    fn access(&self) -> Option<&Access> {
        Some(&self.own.prepared.declared.get()?.keeper.access)
    }

    fn layers(&self) -> impl Iterator<Item = &Prepared> {
        [&self.own].into_iter().chain(&self.overlay).map(|it| &*it.prepared)
    }

    /// Of the unpacked component, as `sha256:...`.
    pub fn digest(&self) -> &str {
        &self.own.digest
    }

    pub fn description(&self) -> &Description {
        &self.own.description
    }

    /// The origins that the driver asks for. Asking grants nothing.
    pub fn wanted_hosts(&self) -> Vec<HostPattern> {
        self.own.wanted_hosts.clone()
    }

    /// The names of the interfaces that the component imports.
    pub fn imports(&self) -> Vec<String> {
        let linked = &self.own.prepared.exports.linked;
        let shape = linked.component().component_type();
        shape.imports(linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn exports(&self) -> Vec<String> {
        let linked = &self.own.prepared.exports.linked;
        let shape = linked.component().component_type();
        shape.exports(linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn lists_notices(&self) -> bool {
        self.layers().any(|it| it.exports.notices.is_some())
    }

    pub fn sets_tags(&self) -> bool {
        self.layers().any(|it| it.exports.tags.is_some())
    }

    /// Prepares one call, which runs in a fresh instance of the driver.
    pub fn call<'a>(&'a self, grants: &'a Grants) -> Call<'a> {
        Call::new(&self.own.prepared, self.overlay.as_ref().map(|it| &it.prepared), grants)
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
