//! `rootstock driver install`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use rootstock_drivers::install::{
    Credentials, DriverSettings, DriverSpec, Repository, data_size, pack, parse_reference,
    settings_of,
};
use rootstock_drivers::{Layer, Route};
use rootstock_sandbox::{Driver, HostPattern, Sandbox};

use super::flags::parse_variable;
use super::preflight;
use super::push::stored_login;
use super::site::{Site, SiteFlags, TOO_LARGE, WaitFlags, config_map};
use crate::components::{built_in, load_file};

/// Client-side `kubectl apply` copies the object, in base64, into an annotation of 256 KiB.
const CLIENT_SIDE_APPLY_BYTES: usize = 190 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// A component's file, or its reference in a registry
    #[arg(value_name = "FILE|REF")]
    source: String,
    /// Make it a canary, which serves these MachineClasses alone
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    classes: Option<Vec<String>>,
    /// Let it serve without a trial on the live fleet
    #[arg(long)]
    skip_trial: bool,
    /// Grant the hosts that the driver asks for
    #[arg(long)]
    allow_requested_hosts: bool,
    /// Grant this origin; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_host: Vec<HostPattern>,
    /// Set a variable of the driver's environment; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// The Secret with which the controller pulls the reference
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<String>,
    /// What `cosign sign-blob` wrote for the unpacked component
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// Start from this driver.yaml, and not from the one in the cluster
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Print the ConfigMap, and do not contact the cluster
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    site: SiteFlags,
}

pub async fn execute(args: Args) -> anyhow::Result<()> {
    let site = if args.dry_run { None } else { Some(args.site.connect().await?) };
    let sandbox = Sandbox::new()?;
    let (driver, raw, image) = if is_file(&args.source) {
        let (driver, raw) = load_file(&sandbox, args.source.as_ref()).await?;
        (driver, raw, None)
    } else {
        let (raw, image) = pull(&args, site.as_ref())
            .await
            .with_context(|| format!("{} is no file, and cannot be pulled", args.source))?;
        (sandbox.load(raw.clone()).await.context(args.source.clone())?, raw, Some(image))
    };
    let from_file = args.settings.as_deref().map(read_settings).transpose()?;
    let classes = args.classes.clone().or_else(|| from_file.as_ref()?.classes.clone());
    let route = route_for(site.as_ref(), &driver, classes.as_deref())?;
    let read = |path| fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"));
    let spec = DriverSpec {
        component: image.is_none().then(|| pack(&raw).context(TOO_LARGE)).transpose()?,
        signature: args.signature.as_ref().map(read).transpose()?,
        settings: DriverSettings {
            classes,
            ..args.settings(site.as_ref(), &sandbox, &driver, &route, from_file, image).await?
        },
    };
    spec.settings.check()?;
    let Some(site) = site else { return print_manifest(&args, &driver, &route, &spec) };
    // The bytes are at hand, so the check need not pull them again.
    let settings = DriverSettings { image: None, ..spec.settings.clone() };
    let local = DriverSpec { component: Some(raw), settings, signature: None };
    let loaded =
        preflight::check(&site, sandbox, &route, &local).await.context("preflight failed")?;
    if has_own_grants(&route, &spec) {
        show_hosts(&driver, Some(&loaded.grants.hosts));
        let needs_none = driver.wanted_hosts().is_empty() || driver.takes_endpoint();
        ensure!(
            needs_none || !loaded.grants.hosts.is_empty(),
            "it is granted no host, and would reach no cloud"
        );
    }
    site.put(&route, &spec, &args.wait).await
}

fn has_own_grants(route: &Route, spec: &DriverSpec) -> bool {
    route.layer == Layer::Driver && (route.canary.is_none() || spec.settings.sets_grants())
}

/// A canary takes the place of the one that has some of its classes, or else gets a ConfigMap of its own.
fn route_for(
    site: Option<&Site>,
    driver: &Driver,
    classes: Option<&[String]>,
) -> anyhow::Result<Route> {
    let layer = if driver.is_overlay() { Layer::Overlay } else { Layer::Driver };
    let general = Route::general(&label_value(driver)?, layer);
    let Some(classes @ [first, ..]) = classes else { return Ok(general) };
    let overlaps = |(route, map): &(&Route, &ConfigMap)| {
        let named = settings_of(map).ok().and_then(|it| it.classes).unwrap_or_default();
        (&route.provider, route.layer) == (&general.provider, layer)
            && named.iter().any(|it| classes.contains(it))
    };
    let canaries =
        site.iter().flat_map(|site| site.canaries().filter_map(|it| Some((it, site.map(it)?))));
    match &Vec::from_iter(canaries.filter(overlaps).filter_map(|(route, _)| route.canary.clone()))[..]
    {
        [] => Ok(Route {
            canary: Some(format!("{layer}-{}-{first}", general.provider.replace('_', "-"))),
            ..general
        }),
        [name] => Ok(Route { canary: Some(name.clone()), ..general }),
        names => {
            bail!("these classes have canaries already, in ConfigMaps {}", names.join(" and "))
        }
    }
}

impl Args {
    /// What is not given stays as it is, so that an upgrade keeps its grants.
    async fn settings(
        &self,
        site: Option<&Site>,
        sandbox: &Sandbox,
        driver: &Driver,
        route: &Route,
        from_file: Option<DriverSettings>,
        image: Option<String>,
    ) -> anyhow::Result<DriverSettings> {
        let stored = |route: &Route| {
            let settings = site.and_then(|site| site.map(route)).map(settings_of).transpose();
            settings.map(Option::unwrap_or_default).context("replace it with --settings FILE")
        };
        let (mut settings, provider) =
            (from_file.map_or_else(|| stored(route), Ok)?, &route.provider);
        if self.allow_requested_hosts || !self.allow_host.is_empty() || !self.env.is_empty() {
            ensure!(
                !driver.is_overlay(),
                "an overlay runs under its driver's grants, so give them to the driver"
            );
            if route.canary.is_some() && !settings.sets_grants() {
                settings.take_grants(stored(&Route::general(provider, Layer::Driver))?);
            }
        }
        let digest = Some(driver.digest().to_owned());
        settings.skip_trial =
            digest.filter(|it| self.skip_trial || settings.skip_trial.as_ref() == Some(it));
        let requested = driver.wanted_hosts().into_iter().filter(|_| self.allow_requested_hosts);
        for host in requested.chain(self.allow_host.iter().cloned()).map(|it| it.to_string()) {
            let hosts = match &mut settings.allow_hosts {
                Some(hosts) => hosts,
                unset => unset.insert(built_in_hosts(sandbox, provider).await?),
            };
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        settings.env.extend(self.env.iter().cloned());
        ensure!(image.is_some() || self.pull_secret.is_none(), "--pull-secret needs a reference");
        settings.pull_secret =
            self.pull_secret.clone().or(settings.pull_secret).filter(|_| image.is_some());
        settings.image = image;
        Ok(settings)
    }
}

/// What an unset `allowHosts` grants.
async fn built_in_hosts(sandbox: &Sandbox, provider: &str) -> anyhow::Result<Vec<String>> {
    let Some(component) = built_in(provider) else { return Ok(Vec::new()) };
    let driver = sandbox.load(component).await.context("the built-in driver")?;
    Ok(driver.wanted_hosts().iter().map(ToString::to_string).collect())
}

/// A reference names its registry, so that a mistyped file name is never looked up on Docker Hub.
fn is_file(source: &str) -> bool {
    let names_registry = source.split_once('/').is_some_and(|(host, _)| {
        !host.starts_with('.') && (host.contains(['.', ':']) || host == "localhost")
    });
    let is_component = source.ends_with(".wasm") || source.ends_with(".wasm.gz");
    Path::new(source).is_file() || is_component || !names_registry
}

/// The component, and the reference with the digest added, so that what was checked is what serves.
async fn pull(args: &Args, site: Option<&Site>) -> anyhow::Result<(bytes::Bytes, String)> {
    let reference = parse_reference(&args.source)?;
    let login = match site {
        Some(site) => cluster_login(args, site).await?,
        None => None,
    };
    let login = if login.is_some() { login } else { stored_login(&args.source)? };
    let registry = Repository::connect(&args.source, login).await?;
    let artifact = registry.resolve().await?;
    let image = match (reference.digest(), artifact.pinned.rsplit_once('@')) {
        (None, Some((_, digest))) => format!("{}@{digest}", reference.whole()),
        _ => reference.whole(),
    };
    Ok((registry.pull(&artifact).await?, image))
}

/// The provider is not known before the pull, so any driver's pull Secret for this registry will do.
async fn cluster_login(args: &Args, site: &Site) -> anyhow::Result<Option<Credentials>> {
    let cluster = &site.cluster;
    if let Some(name) = &args.pull_secret {
        return cluster.pull_credentials(name, &args.source).await.map(Some);
    }
    let in_use = site.maps.values().filter_map(|maps| settings_of(maps.first()?).ok()?.pull_secret);
    for name in in_use {
        if let Ok(login) = cluster.pull_credentials(&name, &args.source).await {
            return Ok(Some(login));
        }
    }
    Ok(None)
}

fn print_manifest(
    args: &Args,
    driver: &Driver,
    route: &Route,
    spec: &DriverSpec,
) -> anyhow::Result<()> {
    let mut map = config_map(route, None, spec)?;
    map.metadata.namespace = args.site.named_namespace();
    if has_own_grants(route, spec) {
        let default = built_in(&route.provider).is_none().then(Vec::new);
        show_hosts(driver, spec.settings.hosts()?.or(default).as_deref());
    }
    if data_size(&map) > CLIENT_SIDE_APPLY_BYTES {
        eprintln!("note: a ConfigMap of this size needs kubectl apply --server-side");
    }
    print!("{}", serde_saphyr::to_string(&map)?);
    Ok(())
}

/// `granted` is None if it is whatever the controller's built-in driver gets.
fn show_hosts(driver: &Driver, granted: Option<&[HostPattern]>) {
    let wanted = driver.wanted_hosts();
    eprintln!("{driver:?} asks for{}", if wanted.is_empty() { " no host" } else { ":" });
    let covered = |host| granted.map(|granted| granted.iter().any(|grant| grant.covers(host)));
    for host in &wanted {
        let verdict = match covered(host) {
            Some(true) => "granted",
            Some(false) => "NOT granted",
            None => "granted if the built-in driver asks for it",
        };
        eprintln!("  {host}  {verdict}");
    }
    if wanted.iter().any(|host| covered(host) == Some(false)) {
        eprintln!("To grant more, add --allow-host ORIGIN or --allow-requested-hosts.");
    }
}

fn label_value(driver: &Driver) -> anyhow::Result<String> {
    let provider = driver.description().provider.to_lowercase();
    let inner = provider.trim_matches(['-', '_', '.']);
    let plain = inner.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    ensure!(plain && inner == provider, "the provider's name {provider:?} cannot be a label value");
    Ok(provider)
}

fn read_settings(path: &Path) -> anyhow::Result<DriverSettings> {
    let read = || DriverSettings::parse(&fs::read_to_string(path)?);
    read().with_context(|| format!("cannot use {}", path.display()))
}
