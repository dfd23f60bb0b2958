//! The driver, its grants and the class that a command of the workbench runs it with.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rootstock_api::{SecretBytes, keys};
use rootstock_drivers::interface::Invocation;
use rootstock_lifecycle::driver::{Class, Machine, Request};
use rootstock_sandbox::{Driver, Grants, HostPattern, Pod, PodIdentity, Sandbox, Tap};

use super::traffic;
use crate::components::{built_in, load_named};
use crate::driver::parse_variable;
use crate::validate::classes::{self, ClassManifest};
use crate::validate::report::Report;
use crate::validate::{self, objects};

#[derive(clap::Args)]
pub struct SubjectFlags {
    /// Manifests that hold one MachineClass of the driver's provider, and its Secrets
    #[arg(long = "class", value_name = "FILE", required = true)]
    classes: Vec<PathBuf>,
    /// The driver below an overlay [default: the provider's built-in one]
    #[arg(long, value_name = "FILE")]
    over: Option<PathBuf>,
    /// An origin that the driver may reach. May be repeated [default: those that it asks for]
    #[arg(long = "allow-host", value_name = "ORIGIN")]
    hosts: Vec<HostPattern>,
    /// Sets a variable of the driver's environment. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// A folder below which the Secret may name token files. May be repeated
    #[arg(long = "read-dir", value_name = "DIR")]
    read_dirs: Vec<PathBuf>,
    /// An identity of this machine that the Secret may ask for, as in --driver-pod-identity
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pod_identity: Vec<PodIdentity>,
    /// Show the HTTP requests and replies, with secrets hidden
    #[arg(long)]
    http: bool,
    /// Do not ask before changing anything in the cloud
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Clone)]
pub struct Subject {
    pub driver: Driver,
    pub grants: Grants,
    pub class: Class,
    /// What the next calls' requests pass through, the one nearest the driver first.
    taps: Vec<Tap>,
}

impl SubjectFlags {
    /// Without a `component`, the built-in driver of the class's provider. From now on its log is shown.
    pub async fn load(&self, component: Option<&Path>) -> Result<(Subject, ClassManifest)> {
        crate::run::show_driver_log();
        let mut report = Report::default();
        let mut classes = classes::read(&objects::read(&self.classes, &mut report), &mut report);
        report.stop_at_error()?;
        let first = classes.first().map(|it| Path::new(&it.class.provider));
        let driver =
            self.driver(component.or(first).context("--class holds no MachineClass")?).await?;
        let provider = &driver.description().provider;
        classes.retain(|manifest| manifest.class.provider.eq_ignore_ascii_case(provider));
        let [manifest] = <[_; 1]>::try_from(classes).or_else(|classes: Vec<ClassManifest>| {
            bail!(
                "--class must hold one MachineClass of provider {provider}, not {}",
                classes.len()
            )
        })?;
        ensure!(
            manifest.has_secrets,
            "{}: give its Secrets too, there or with another --class",
            manifest.origin
        );
        let grants = Grants {
            hosts: if self.hosts.is_empty() { driver.wanted_hosts() } else { self.hosts.clone() },
            env: self.env.iter().cloned().collect(),
            read_dirs: self.read_dirs.clone(),
            pod: Pod::allowing(self.pod_identity.clone()),
            ..Grants::default()
        };
        let taps = Vec::from_iter(self.http.then(|| traffic::shown(&manifest.class)));
        Ok((Subject { driver, grants, class: manifest.class.clone(), taps }, manifest))
    }

    async fn driver(&self, component: &Path) -> Result<Driver> {
        let sandbox = Sandbox::new()?;
        let (driver, _) = load_named(&sandbox, component).await?;
        let provider = &driver.description().provider;
        if !driver.is_overlay() {
            ensure!(
                self.over.is_none(),
                "--over is for an overlay, and {} is a driver",
                component.display()
            );
            return Ok(driver);
        }
        let below = match (&self.over, built_in(provider)) {
            (Some(file), _) => load_named(&sandbox, file).await?.0,
            (None, Some(component)) => sandbox.load(component).await?,
            (None, None) => bail!("no driver for {provider} is built in; name one with --over"),
        };
        below.under(&driver)
    }

    /// The question before anything is changed or billed.
    pub fn obtain_consent(&self) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        write!(io::stdout(), "Go on? [y/N] ")?;
        io::stdout().flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        ensure!(agreed, "nothing was made: answer y, or pass --yes");
        Ok(())
    }
}

impl Subject {
    /// Fails unless the controller would launch the class.
    pub async fn check(&self, manifest: &ClassManifest) -> Result<()> {
        let mut report = Report::default();
        validate::check(&self.driver, &self.grants, manifest, &mut report).await;
        report.stop_at_error()
    }

    pub fn add_tap(&mut self, tap: Tap) {
        self.taps.push(tap);
    }

    pub fn call(&self) -> Invocation<'_> {
        let chain = |outer: Tap, inner: Tap| -> Tap {
            std::sync::Arc::new(move |request, next| {
                let inner = inner.clone();
                outer(request, Box::new(move |request| inner(request, next)))
            })
        };
        Invocation::new(&self.driver, &self.grants, &self.class)
            .tap(self.taps.iter().cloned().reduce(chain))
    }

    /// Has user data with a bootstrap token that differs each time, and that no cluster knows.
    pub fn launch(&self, machine: Machine, known_absent: bool) -> Request {
        let template = self.class.secret.get(keys::USER_DATA).map_or(&[][..], |value| &value.0);
        let secret = format!("{:016x}", fastrand::u64(..));
        let user_data = SecretBytes(match str::from_utf8(template) {
            _ if machine.provider_id.is_some() => Vec::new(),
            Ok(text) => text
                .replace("<<MACHINE_NAME>>", &machine.name)
                .replace("<<BOOTSTRAP_TOKEN>>", &format!("abcdef.{secret}"))
                .into(),
            Err(_) => template.to_vec(),
        });
        let bootstrap_secret = SecretBytes(secret.into());
        Request::Create { machine, user_data, known_absent, bootstrap_secret }
    }
}
