//! The host under test, as a real process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rootstock_devcluster::http_client;
use rootstock_devcluster::process::{Process, Signal, free_port};

use super::{ApiProxy, PATIENCE, World, built, lock, until};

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
    pub(super) fn new(world: &'a World) -> Self {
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
        let mut logs = lock(&self.world.logs);
        let log = self.world.folder().join(format!("host-{}.log", logs.len() + 1));
        logs.push(log.clone());
        let process = Process::spawn(&mut command, &log).expect("the host starts");
        Host { port, command, process, log }
    }
}

/// Killed when dropped.
#[must_use = "the host is killed when this is dropped"]
pub struct Host {
    pub port: u16,
    command: Command,
    process: Process,
    log: PathBuf,
}

impl Host {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Standard output and error, over all restarts.
    pub fn log(&self) -> String {
        self.process.log()
    }

    pub async fn until_logged(&self, text: &str) {
        until(&format!("the host logs {text:?}"), async || self.log().contains(text)).await;
    }

    pub async fn until_healthy(&mut self) {
        let port = self.port;
        let healthy = || async { matches!(http_get(port, "/healthz").await, Some((200, _))) };
        self.process.ready(PATIENCE, healthy).await.unwrap_or_else(|error| panic!("{error:#}"));
    }

    pub async fn metrics(&self) -> String {
        until("the host serves metrics", async || http_get(self.port, "/metrics").await).await.1
    }

    /// The sum of the samples called `name` that have all of `labels`; none if there is no such.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let has_labels = |line: &str| {
            labels.iter().all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")))
        };
        let metrics = self.metrics().await;
        metrics
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name) && has_labels(line))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .reduce(|sum, value| sum + value)
    }

    pub fn is_running(&mut self) -> bool {
        self.process.exit_status().is_none()
    }

    /// Waits until it ends by itself.
    pub async fn exit(&mut self) -> ExitStatus {
        self.process.wait(PATIENCE).await.expect("the host ends")
    }

    /// SIGTERM, and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exit().await
    }

    /// SIGKILL, and waits.
    pub async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.exit().await;
    }

    /// SIGSTOP.
    pub fn pause(&mut self) {
        self.signal(Signal::STOP);
    }

    /// SIGCONT.
    pub fn resume(&mut self) {
        self.signal(Signal::CONT);
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Kills it if it runs, starts it again as it was, and waits until it is healthy.
    pub async fn restart(&mut self) {
        self.kill().await;
        self.process = Process::spawn(&mut self.command, &self.log).expect("the host starts");
        self.until_healthy().await;
    }
}

/// The status and body from a loopback port; none if nothing answers.
pub async fn http_get(port: u16, path: &str) -> Option<(u16, String)> {
    let client = http_client().no_proxy().tls_certs_only([]).build().expect("a client");
    let request = client.get(format!("http://127.0.0.1:{port}{path}"));
    let response = request.timeout(Duration::from_secs(20)).send().await.ok()?;
    Some((response.status().as_u16(), response.text().await.ok()?))
}

pub(super) fn read_log(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned()
}

pub(super) fn print_log(log: &Path) {
    const SHOWN: usize = 100;
    let text = read_log(log);
    let skipped = text.lines().count().saturating_sub(SHOWN);
    let name = log.file_name().unwrap_or_default().display();
    eprintln!("---- {name}, from line {} ----", skipped + 1);
    text.lines().skip(skipped).for_each(|line| eprintln!("{line:.600}"));
}
