//! The host under test, as a real process.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rootstock_devcluster::http_client;
use rootstock_devcluster::process::{Process, Signal};

use super::wait::{PATIENCE, until};

/// Killed when dropped.
#[must_use = "the host is killed when this is dropped"]
pub struct Host {
    pub port: u16,
    command: Command,
    process: Process,
    log: PathBuf,
}

impl Host {
    pub(super) fn spawn(mut command: Command, port: u16, log: PathBuf) -> Self {
        let process = Process::spawn(&mut command, &log).expect("the host starts");
        Self { port, command, process, log }
    }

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
