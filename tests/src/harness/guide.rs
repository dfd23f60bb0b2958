//! `docs/getting-started.md`, followed command by command.

use std::os::unix::fs::symlink;
use std::{env, fs};

use rootstock_devcluster::{Kind, PlaneOptions};
use serde_json::json;

use super::cli::run;
use super::files::{binary, repository, tool};
use super::world::World;

impl World {
    /// With controllers and without CRDs, in the guide's namespace, which does not exist yet.
    pub async fn for_guide(options: PlaneOptions) -> Self {
        let options = PlaneOptions { controllers: true, crds: Some(Vec::new()), ..options };
        let mut world = Self::private_with(options).await;
        world.namespace = "rootstock".into();
        world.api = world.api.in_namespace(&world.namespace);
        for folder in ["deploy", "examples"] {
            symlink(repository(folder), world.folder().join(folder)).expect("a link");
        }
        world
    }

    /// Runs the commands under a heading of the guide, and gives their output.
    pub async fn follow_guide(&self, heading: &str, variables: &[(&str, &str)]) -> String {
        let page = fs::read_to_string(repository("docs/getting-started.md")).expect("the guide");
        let (_, rest) = page.split_once(&format!("# {heading}\n")).expect("that heading");
        let section = rest.split("\n##").next().unwrap_or(rest);
        let (_, rest) = section.split_once("```sh\n").expect("commands under it");
        let (script, _) = rest.split_once("```").expect("their end");
        let own = [binary(), tool("kubectl")].map(|program| program.with_file_name(""));
        let system = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(own.into_iter().chain(env::split_paths(&system)));
        let mut shell = self.command("bash", &["-euo", "pipefail", "-c", script]);
        shell.env("PATH", path.expect("plain folders")).envs(variables.iter().copied());
        run(shell).await.success()
    }

    /// Has the real kubeadm add what `kubeadm join` reads, for VMs that reach `endpoint`.
    pub async fn init_kubeadm(&self, endpoint: &str) {
        let version = self.tool("kubeadm", &["version", "--output=short"]).await.success();
        let api_version = "kubeadm.k8s.io/v1beta4";
        let init = json!({
            "apiVersion": api_version,
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
            "nodeRegistration": {"name": "control-plane", "criSocket": "unix:///none"},
        });
        let cluster = json!({
            "apiVersion": api_version,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": version.trim(),
            "controlPlaneEndpoint": endpoint,
        });
        self.write("kubeadm.yaml", format!("{init}\n---\n{cluster}\n"));
        let kubeconfig = format!("--kubeconfig={}", self.kubeconfig().display());
        for phase in [&["bootstrap-token"][..], &["upload-config", "all"]] {
            let arguments = [&["init", "phase"], phase, &["--config=kubeadm.yaml", &kubeconfig]];
            self.tool("kubeadm", &arguments.concat()).await.success();
        }

        let public = self.api.in_namespace("kube-public");
        let info = public.get(Kind::ConfigMap, "cluster-info").await.expect("an answer");
        let info = info.expect("cluster-info");
        let text = info["data"]["kubeconfig"].as_str().expect("a kubeconfig");
        let text = text.replace(self.plane.url(), &format!("https://{endpoint}"));
        let patch = json!({"data": {"kubeconfig": text}});
        public.patch(Kind::ConfigMap, "cluster-info", &patch).await.expect("a change");
    }
}
