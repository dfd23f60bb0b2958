//! How the host under test is started.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;

use rootstock_devcluster::process::free_port;

use super::files::built;
use super::host::Host;
use super::proxy::ApiProxy;
use super::world::World;

impl World {
    /// Prepares `rootstock run` for this world, as an administrator and without leader election.
    pub fn host(&self) -> HostBuilder<'_> {
        HostBuilder::new(self)
    }

    pub async fn start_host(&self) -> Host {
        self.host().start().await
    }
}

/// A command line and environment, from which any number of hosts can be started.
#[derive(Clone)]
pub struct HostBuilder<'a> {
    world: &'a World,
    program: PathBuf,
    arguments: Vec<OsString>,
    flags: BTreeMap<String, String>,
    environment: BTreeMap<OsString, OsString>,
}

impl<'a> HostBuilder<'a> {
    fn new(world: &'a World) -> Self {
        let (flags, environment) = Default::default();
        Self {
            world,
            program: built("rootstock"),
            arguments: vec!["run".into()],
            flags,
            environment,
        }
        .kubeconfig(&world.kubeconfig())
        .flag("namespace", &world.namespace)
        .flag("address", "127.0.0.1")
        .flag("leader-elect", false)
        .env("HTTPS_PROXY", world.gateway.url())
        .env("NO_PROXY", "127.0.0.1,localhost")
        .env("SSL_CERT_FILE", world.write("gateway.crt", world.gateway.authority()))
    }

    /// Sets or replaces `--NAME=VALUE`. Unless it is set, `port` is a free one.
    pub fn flag(mut self, name: &str, value: impl Display) -> Self {
        self.flags.insert(name.into(), value.to_string());
        self
    }

    pub fn without_flag(mut self, name: &str) -> Self {
        self.flags.remove(name);
        self
    }

    /// Adds an argument as it stands, such as a flag that is repeated.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    /// The host inherits no variable but `PATH`, `RUST_LOG` and `RUST_BACKTRACE`.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.environment.remove(OsStr::new(name));
        self
    }

    /// Runs this in place of `rootstock run`.
    pub fn program(self, program: impl AsRef<Path>, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(OsString::from).collect();
        Self { program: program.as_ref().into(), arguments, ..self }
    }

    /// For both the control and the target cluster.
    pub fn kubeconfig(self, path: &Path) -> Self {
        self.flag("control-kubeconfig", path.display()).flag("target-kubeconfig", path.display())
    }

    pub fn through(self, proxy: &ApiProxy) -> Self {
        let kubeconfig = self.world.kubeconfig_for(&proxy.url(), self.world.plane.admin_token());
        self.kubeconfig(&kubeconfig)
    }

    /// Starts a host and waits until `/healthz` answers.
    pub async fn start(&self) -> Host {
        let mut host = self.spawn();
        host.until_healthy().await;
        host
    }

    /// Starts a host without waiting for it.
    pub fn spawn(&self) -> Host {
        let mut flags = self.flags.clone();
        let port = flags.entry("port".into()).or_insert_with(|| free_port().unwrap().to_string());
        let port = port.parse().unwrap_or_default();
        let inherited = ["PATH", "RUST_LOG", "RUST_BACKTRACE"];
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .args(flags.iter().map(|(name, value)| format!("--{name}={value}")))
            .current_dir(self.world.folder())
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| inherited.iter().any(|own| name == own)))
            .envs(&self.environment);
        let mut logs = self.world.logs.lock();
        let log = self.world.folder().join(format!("host-{}.log", logs.len() + 1));
        logs.push(log.clone());
        Host::spawn(command, port, log)
    }
}
