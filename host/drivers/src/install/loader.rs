//! Turns what a ConfigMap or a kept revision asks for into a driver with its grants.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, anyhow};
use bytes::Bytes;
use rootstock_sandbox::{Driver, Grants, HostPattern, Sandbox};

use super::copies::Copies;
use super::grants::grant;
use super::records::Component;
use super::signature::Keys;
use super::source::Sources;
use super::{
    ControlCluster, DriverSettings, DriverSpec, Identity, KeptRevision, Refusal, Revision,
};
use crate::options::DriverOptions;
use crate::route::{Layer, Route};

/// A driver or an overlay that is ready to be called.
pub struct Loaded {
    pub driver: Driver,
    pub grants: Grants,
    pub revision: Revision,
    /// Settings that the host's flags cut.
    pub notes: Vec<String>,
}

impl Loaded {
    /// The host's flags have cut every origin that it was granted.
    pub fn reaches_nothing(&self) -> bool {
        let was_granted =
            self.revision.settings.allow_hosts.as_ref().is_some_and(|it| !it.is_empty());
        was_granted && self.grants.hosts.is_empty() && !self.driver.is_overlay()
    }

    pub fn identity(&self) -> Identity {
        Identity {
            version: self.driver.description().version.clone(),
            digest: self.driver.digest().to_owned(),
            source: self.revision.source(),
            credentials: match self.driver.scheme() {
                _ if self.driver.is_overlay() => String::new(),
                Some(_) => "host".into(),
                None => "driver".into(),
            },
        }
    }
}

/// Loads the components of one route.
pub struct Loader {
    route: Route,
    pub(crate) sources: Sources,
    sandbox: Sandbox,
    options: Arc<DriverOptions>,
    /// Remembered, so that the built-in driver need not stay compiled while another serves.
    built_in_hosts: OnceLock<Vec<HostPattern>>,
    loading_built_in: tokio::sync::Mutex<()>,
}

/// What the loaders of all routes share.
#[derive(Clone)]
pub struct Loaders {
    cluster: ControlCluster,
    sandbox: Sandbox,
    options: Arc<DriverOptions>,
    keys: Option<Arc<Keys>>,
}

impl Loaders {
    pub fn new(
        sandbox: Sandbox,
        cluster: ControlCluster,
        options: DriverOptions,
    ) -> anyhow::Result<Self> {
        let keys = options.public_key.as_deref().map(Keys::read).transpose()?.map(Arc::new);
        Ok(Self { cluster, sandbox, options: Arc::new(options), keys })
    }

    pub fn of(&self, route: &Route) -> Loader {
        let Self { cluster, sandbox, options, keys } = self.clone();
        let (built_in_hosts, loading_built_in) = Default::default();
        let copies = options.cache_dir.as_ref().map(|dir| Copies::new(dir, route));
        let (route, sources) = (route.clone(), Sources { cluster, keys, copies });
        Loader { route, sources, sandbox, options, built_in_hosts, loading_built_in }
    }

    pub fn built_in_providers(&self) -> impl Iterator<Item = &str> {
        self.options.built_ins.iter().map(|built_in| built_in.provider)
    }
}

impl Loader {
    pub fn has_built_in(&self) -> bool {
        self.built_in_component().is_some()
    }

    /// Also gives the raw component, unless it is the built-in one.
    pub async fn load(
        &self,
        spec: &DriverSpec,
        history: &[KeptRevision],
    ) -> Result<(Loaded, Option<Bytes>), Refusal> {
        let obtained = self.sources.obtain(spec, history).await?;
        let driver = match &obtained {
            Some(obtained) => self.sandbox.load(obtained.raw.clone()).await,
            None if self.route.layer == Layer::Overlay => {
                Err(anyhow!("it holds no component and names no image"))
            }
            None => self.built_in().await,
        };
        let driver = driver.map_err(Refusal::lasting)?;
        let (grants, notes) =
            self.grant(&driver, &spec.settings).await.map_err(Refusal::lasting)?;
        let raw = obtained.as_ref().map(|obtained| obtained.raw.clone());
        let component = obtained.map(|obtained| Component {
            digest: driver.digest().to_owned(),
            version: driver.description().version.clone(),
            image: obtained.image,
            image_signature: obtained.image_signature,
        });
        let (settings, signature) = (spec.settings.clone(), spec.signature.clone());
        let revision = Revision { settings, signature, component, ..Revision::default() };
        Ok((Loaded { driver, grants, revision, notes }, raw))
    }

    /// Loads a kept revision, with every check that a new one gets except that of the classes.
    pub async fn restore(&self, kept: &KeptRevision) -> Result<(Loaded, Option<Bytes>), Refusal> {
        let damaged = || Refusal::lasting(anyhow!("its Secret is damaged or lacks the component"));
        let (revision, mut spec) = kept.revision.clone().zip(kept.spec()).ok_or_else(damaged)?;
        if revision.component.is_some() && spec.settings.image.is_none() {
            spec.component = Some(self.sources.copy_of(kept).await.ok_or_else(damaged)?);
        }
        let (mut loaded, raw) = self.load(&spec, std::slice::from_ref(kept)).await?;
        let digest = |revision: &Revision| revision.component.as_ref().map(|it| it.digest.clone());
        if digest(&loaded.revision) != digest(&revision) {
            return Err(damaged());
        }
        loaded.revision = Revision { component: loaded.revision.component, ..revision };
        Ok((loaded, raw))
    }

    async fn grant(
        &self,
        driver: &Driver,
        settings: &DriverSettings,
    ) -> anyhow::Result<(Grants, Vec<String>)> {
        check_fit(driver, &self.route)?;
        if driver.is_overlay() {
            let note =
                "allowHosts, env and limits are ignored, as an overlay runs under its driver's";
            return Ok((
                Grants::default(),
                Vec::from_iter(settings.sets_grants().then(|| note.into())),
            ));
        }
        let needs_built_in = settings.allow_hosts.is_none() || self.sources.keys.is_some();
        if needs_built_in && self.has_built_in() && self.built_in_hosts.get().is_none() {
            self.built_in().await?;
        }
        let built_in_hosts = self.built_in_hosts.get().map_or(&[][..], Vec::as_slice);
        let (grants, notes) = grant(&self.route.provider, settings, built_in_hosts, &self.options)?;
        driver.call(&grants).describe().await.context("it does not run within its limits")?;
        Ok((grants, notes))
    }

    async fn built_in(&self) -> anyhow::Result<Driver> {
        let component = self.built_in_component().with_context(|| {
            format!(
                "there is no component or image, and no built-in driver for {}",
                self.route.provider
            )
        })?;
        // The second of two callers finds it compiled.
        let _one_at_a_time = self.loading_built_in.lock().await;
        let driver = self.sandbox.load(component).await.context("the built-in driver")?;
        self.built_in_hosts.get_or_init(|| driver.wanted_hosts());
        Ok(driver)
    }

    /// The last, so that an embedding program can override one.
    fn built_in_component(&self) -> Option<&'static [u8]> {
        let mut all = self.options.built_ins.iter();
        all.rfind(|it| it.provider.eq_ignore_ascii_case(&self.route.provider))
            .map(|it| it.component)
    }
}

pub fn check_fit(driver: &Driver, Route { provider, layer, .. }: &Route) -> anyhow::Result<()> {
    let named = &driver.description().provider;
    let (kind, own) = if driver.is_overlay() {
        ("an overlay", Layer::Overlay)
    } else {
        ("a driver", Layer::Driver)
    };
    anyhow::ensure!(
        own == *layer,
        "the component is {kind}, whose ConfigMap needs the label {}",
        own.label()
    );
    anyhow::ensure!(
        named.eq_ignore_ascii_case(provider),
        "the component is {kind} for provider {named:?}, not for {provider:?}"
    );
    Ok(())
}
