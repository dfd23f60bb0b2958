//! The local cluster with the controller running in it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rootstock_devcluster::assets::Sources;
use rootstock_devcluster::process::{Process, Scratch, free_port};
use rootstock_devcluster::{
    Api, ControlPlane, FakeCloud, Kubelets, PlaneOptions, http_client, manifests,
};

use crate::console::say;

// Files in the cluster's folder.
pub const KUBECONFIG: &str = "kubeconfig";
pub const LOG: &str = "controller.log";

const CHECK_PERIOD: &str = "--cloud-check-period";

/// Dropping it ends every process and removes every file.
pub struct Cluster {
    // In the order in which they must go.
    controller: Process,
    pub cloud: FakeCloud,
    pub kubelets: Kubelets,
    plane: ControlPlane,
    pub folder: Scratch,
    pub api: Api,
    /// Holds the control plane's programs, and often kubectl.
    pub binaries: PathBuf,
    /// Where the controller serves `/healthz` and `/metrics`.
    pub controller_url: String,
}

impl Cluster {
    pub async fn start(run_flags: &[String]) -> Result<Self> {
        refuse_own_flags(run_flags)?;
        let binaries = Sources::from_environment()?.locate(say).await?;
        say("Starting etcd and kube-apiserver");
        let plane = ControlPlane::start(&binaries, &PlaneOptions::default()).await?;
        let api = plane.api()?;
        let kubelets = Kubelets::start(api.clone());
        kubelets.configure(|settings| {
            settings.join_delay = Duration::from_secs(2);
            settings.unknown_delay = Duration::from_secs(1);
        });
        let cloud = FakeCloud::start(Some(kubelets.clone())).await?;
        api.apply(&manifests::driver_config_map("fake", &cloud.driver_settings(), None)).await?;

        say("Starting the controller");
        let folder = Scratch::new()?;
        let kubeconfig = plane.kubeconfig(plane.url(), plane.admin_token(), "default");
        let kubeconfig = folder.write(KUBECONFIG, kubeconfig)?;
        let port = free_port()?;
        let mut command = Command::new(std::env::current_exe().context("cannot find rootstock")?);
        command.arg("run");
        let is_given = |name| run_flags.iter().any(|flag| flag.replace('_', "-").starts_with(name));
        if is_given("--driver-public-key") {
            command.arg(format!("--driver-permit-host={}", cloud.url()));
            command.arg(format!("--driver-permit-env=FAKE_CLOUD_URL={}", cloud.url()));
        }
        if !is_given(CHECK_PERIOD) {
            // So that what is done to the fake cloud shows within seconds.
            command.arg(format!("{CHECK_PERIOD}=4s"));
        }
        command.args(run_flags).arg("--target-kubeconfig").arg(&kubeconfig);
        command.args(["--address=127.0.0.1", &format!("--port={port}")]);
        command.env("NO_PROXY", without_proxy_for_loopback());
        let mut controller = Process::spawn(&mut command, &folder.path().join(LOG))?;
        let controller_url = format!("http://127.0.0.1:{port}");
        let health = format!("{controller_url}/healthz");
        controller.ready(Duration::from_secs(120), || async { get(&health).await.is_ok() }).await?;
        Ok(Self { controller, cloud, kubelets, plane, folder, api, binaries, controller_url })
    }

    /// Fails, with the end of its log, if a process has ended.
    pub fn ensure_running(&mut self) -> Result<()> {
        self.plane.ensure_running()?;
        self.controller.ensure_running()
    }

    pub async fn metrics(&self) -> Result<String> {
        get(&format!("{}/metrics", self.controller_url)).await
    }
}

/// A real cluster in place of one of the two would see all its Nodes or all its Machines missing.
fn refuse_own_flags(run_flags: &[String]) -> Result<()> {
    const OWN: [&str; 5] =
        ["--control-kubeconfig", "--target-kubeconfig", "--namespace", "--address", "--port"];
    for flag in run_flags {
        let name = flag.split('=').next().unwrap_or_default().replace('_', "-");
        ensure!(!OWN.contains(&name.as_str()), "rootstock dev sets {name} itself");
    }
    Ok(())
}

fn without_proxy_for_loopback() -> String {
    let users = ["NO_PROXY", "no_proxy"].into_iter().flat_map(std::env::var);
    let entries = users.filter(|list| !list.is_empty()).take(1).chain(["127.0.0.1".into()]);
    entries.collect::<Vec<_>>().join(",")
}

async fn get(url: &str) -> Result<String> {
    let client = http_client().no_proxy().tls_certs_only([]).build()?;
    let response = client.get(url).timeout(Duration::from_secs(20)).send().await?;
    Ok(response.error_for_status()?.text().await?)
}
