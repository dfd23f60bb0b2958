//! A real etcd and kube-apiserver on loopback.

mod programs;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::{Api, Method, name};
use crate::pki::{ServerIdentity, random_token};
use crate::process::{Process, Scratch, free_port};

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default)]
pub struct PlaneOptions {
    /// In place of those that `rootstock crds` prints.
    pub crds: Option<Vec<Value>>,
    /// Also run the real kube-controller-manager and kube-scheduler, so that a kubelet can join.
    pub controllers: bool,
    /// Further flags of the API server, which win over the usual ones.
    pub api_server_flags: String,
    /// Further names and addresses in the API server's certificate.
    pub server_names: Vec<&'static str>,
}

/// Authorizes by RBAC and accepts bootstrap and ServiceAccount tokens. Dropping it ends its
/// processes and removes its data. It is bound to no async runtime.
pub struct ControlPlane {
    // In the order in which they must go.
    controllers: Vec<Process>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    folder: Scratch,
    binaries: PathBuf,
    api_server_flags: String,
    url: String,
    authority: String,
    admin_token: String,
}

impl ControlPlane {
    /// `binaries` is the folder that holds the programs.
    pub async fn start(binaries: &Path, options: &PlaneOptions) -> Result<Self> {
        let folder = Scratch::new()?;
        let identity =
            ServerIdentity::new(&[&["127.0.0.1", "localhost"], &*options.server_names].concat())?;
        let admin_token = random_token()?;
        programs::write_credentials(&folder, &identity, &admin_token)?;
        let (port, etcd_port) = (free_port()?, free_port()?);
        let etcd = spawn(binaries, &folder, "etcd", &programs::etcd(etcd_port, free_port()?))?;
        let usual_flags = programs::api_server(port, etcd_port, options.controllers);
        let mut plane = Self {
            controllers: Vec::new(),
            api_server: Mutex::new(None),
            etcd: Mutex::new(etcd),
            folder,
            binaries: binaries.to_owned(),
            api_server_flags: format!("{usual_flags} {}", options.api_server_flags),
            url: format!("https://127.0.0.1:{port}"),
            authority: identity.authority,
            admin_token,
        };
        plane.start_api_server().await?;
        let definitions = options.crds.clone().unwrap_or_else(rootstock_api::crds);
        install(&plane.api()?, &definitions).await?;
        if options.controllers {
            plane.start_controllers()?;
        }
        Ok(plane)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The certificate, as PEM, that the API server's is signed with.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub fn admin_token(&self) -> &str {
        &self.admin_token
    }

    /// An administrator's client with connections of its own.
    pub fn api(&self) -> Result<Api> {
        Api::new(&self.url, &self.authority, &self.admin_token)
    }

    /// The text of a kubeconfig for `server`: this plane's URL, or that of a proxy for it.
    pub fn kubeconfig(&self, server: &str, token: &str, namespace: &str) -> String {
        const NAME: &str = "rootstock-dev";
        let authority = BASE64_STANDARD.encode(&self.authority);
        let cluster = json!({"server": server, "certificate-authority-data": authority});
        let context = json!({"cluster": NAME, "user": NAME, "namespace": namespace});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": NAME,
            "clusters": [{"name": NAME, "cluster": cluster}],
            "users": [{"name": NAME, "user": {"token": token}}],
            "contexts": [{"name": NAME, "context": context}],
        });
        format!("{config:#}\n")
    }

    /// Kills the API server. etcd keeps the objects.
    pub fn stop_api_server(&self) {
        self.api_server.lock().take();
    }

    /// Starts the API server anew, on the same port, and waits until it serves.
    pub async fn start_api_server(&self) -> Result<()> {
        self.stop_api_server();
        let mut server =
            spawn(&self.binaries, &self.folder, "kube-apiserver", &self.api_server_flags)?;
        let api = self.api()?;
        let serves = || async {
            let paths =
                ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-node-lease"];
            for path in paths {
                if api.send(Method::GET, path, None).await.is_err() {
                    return self.ensure_etcd_runs().is_err();
                }
            }
            true
        };
        let outcome = server.ready(PATIENCE, serves).await;
        // If etcd has died, that is the cause of whatever else went wrong.
        self.ensure_etcd_runs().and(outcome)?;
        *self.api_server.lock() = Some(server);
        Ok(())
    }

    /// Fails, with the end of its log, if etcd or the API server has ended.
    pub fn ensure_running(&self) -> Result<()> {
        self.ensure_etcd_runs()?;
        self.api_server.lock().as_mut().context("the API server is stopped")?.ensure_running()
    }

    fn ensure_etcd_runs(&self) -> Result<()> {
        self.etcd.lock().ensure_running()
    }

    fn start_controllers(&mut self) -> Result<()> {
        self.folder
            .write("kubeconfig", self.kubeconfig(&self.url, &self.admin_token, "default"))?;
        for (program, flags) in programs::controllers() {
            self.controllers.push(spawn(&self.binaries, &self.folder, program, &flags)?);
        }
        Ok(())
    }
}

async fn install(api: &Api, definitions: &[Value]) -> Result<()> {
    for definition in definitions {
        api.create(definition).await?;
    }
    for definition in definitions {
        tokio::time::timeout(PATIENCE, until_served(api, &definition["spec"]))
            .await
            .with_context(|| format!("{} is not being served", name(definition)))?;
    }
    Ok(())
}

async fn until_served(api: &Api, spec: &Value) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let discovery =
        format!("/apis/{}/{}", text(&spec["group"]), text(&spec["versions"][0]["name"]));
    let plural = text(&spec["names"]["plural"]);
    loop {
        let listed = api.send(Method::GET, &discovery, None).await.unwrap_or_default();
        let mut resources = listed["resources"].as_array().into_iter().flatten();
        if resources.any(|resource| resource["name"] == plural)
            && api.send(Method::GET, &format!("{discovery}/{plural}"), None).await.is_ok()
        {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn spawn(binaries: &Path, folder: &Scratch, program: &str, flags: &str) -> Result<Process> {
    let mut command = Command::new(binaries.join(program));
    // etcd would take the user's ETCD_* variables for flags, and the others their proxy.
    command.args(flags.split_whitespace()).current_dir(folder.path()).env_clear();
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    Process::spawn(&mut command, &folder.path().join(format!("{program}.log")))
}
