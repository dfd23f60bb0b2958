//! One test's share of a control plane, with a cloud and kubelets of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, thread};

use parking_lot::Mutex;
use rootstock_devcluster::api::Method;
use rootstock_devcluster::process::Scratch;
use rootstock_devcluster::{Api, ControlPlane, Kind, Kubelets, PlaneOptions};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::background::in_background;
use super::fake_cloud::FakeCloud;
use super::files::{tool, upstream};
use super::gateway::Gateway;
use super::host;
use super::proxy::ApiProxy;

/// When dropped, it fails the test if a Machine ever had two VMs in the fake cloud or a host
/// panicked, and it prints the hosts' logs if the test has failed.
pub struct World {
    pub namespace: String,
    /// An administrator's client in [`Self::namespace`], for when an error is expected.
    pub api: Api,
    pub cloud: FakeCloud,
    pub kubelets: Kubelets,
    pub plane: Arc<ControlPlane>,
    /// Where the hosts' HTTPS requests end, unless they are for loopback.
    pub gateway: Gateway,
    pub(super) logs: Mutex<Vec<PathBuf>>,
    folder: Scratch,
}

impl World {
    /// On the control plane that this binary's tests share. Nodes, volumes and `kube-system` are
    /// common to all of them, so give such objects and single Machines a [`Self::unique`] name.
    pub async fn new() -> Self {
        static SHARED: OnceCell<Arc<ControlPlane>> = OnceCell::const_new();
        Self::on(SHARED.get_or_init(|| start_plane(PlaneOptions::default())).await.clone()).await
    }

    /// On a control plane of its own, which it may stop. Starting one takes seconds of CPU time.
    pub async fn private() -> Self {
        Self::private_with(PlaneOptions::default()).await
    }

    pub async fn private_with(options: PlaneOptions) -> Self {
        Self::on(start_plane(options).await).await
    }

    /// On its own control plane, with the real controller manager and scheduler.
    pub async fn with_controllers() -> Self {
        Self::private_with(PlaneOptions { controllers: true, ..PlaneOptions::default() }).await
    }

    /// On its own control plane with upstream's CRDs.
    pub async fn with_upstream_crds() -> Self {
        let crds = read_crds(&upstream().join("crds"));
        Self::private_with(PlaneOptions { crds: Some(crds), ..PlaneOptions::default() }).await
    }

    /// Another namespace, cloud and kubelets on a control plane that exists.
    pub async fn on(plane: Arc<ControlPlane>) -> Self {
        let namespace = format!("w{:06x}", fastrand::u32(..1 << 24));
        let folder = Scratch::new().expect("a folder");
        let kubelets_api = plane.api().expect("a client");
        let (kubelets, cloud, gateway) = in_background(async move {
            let kubelets = Kubelets::start(kubelets_api);
            let cloud = FakeCloud::start(Some(kubelets.clone())).await.expect("a fake cloud");
            (kubelets, cloud.clone(), Gateway::start(cloud.server.address).await)
        })
        .await;
        let api = plane.api().expect("a client").in_namespace(&namespace);
        let logs = Mutex::default();
        let world = Self { namespace, api, cloud, kubelets, plane, gateway, logs, folder };
        world.make_namespace(&world.namespace).await;
        world
    }

    /// `name` with a suffix that no other world uses.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.namespace)
    }

    /// A temporary folder that goes with the world.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in [`Self::folder`].
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        self.folder.write(name, contents).expect("a writable folder")
    }

    /// An administrator's kubeconfig, whose context has this world's namespace.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_for(self.plane.url(), self.plane.admin_token())
    }

    /// `server` is the control plane's URL or a proxy's.
    pub fn kubeconfig_for(&self, server: &str, token: &str) -> PathBuf {
        let text = self.plane.kubeconfig(server, token, &self.namespace);
        self.write(&format!("{:x}.kubeconfig", fastrand::u64(..)), text)
    }

    /// A token of the ServiceAccount `user` in this namespace, which is made if need be.
    pub async fn token(&self, user: &str) -> String {
        let metadata = json!({"name": user});
        self.api
            .apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))
            .await
            .expect("a user");
        let path = self.api.path(Kind::ServiceAccount, &format!("{user}/token"));
        let answer = self.api.send(Method::POST, &path, Some(&json!({"spec": {}}))).await;
        answer.expect("a token")["status"]["token"].as_str().expect("a token").into()
    }

    pub async fn user_kubeconfig(&self, user: &str) -> PathBuf {
        self.kubeconfig_for(self.plane.url(), &self.token(user).await)
    }

    /// Gives the ServiceAccount `user` RBAC `rules` in one namespace or, with none, everywhere.
    pub async fn grant(&self, user: &str, namespace: Option<&str>, rules: Value) {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let name = self.unique(&format!("{user}-{:x}", fastrand::u32(..)));
        let metadata = json!({"name": name, "namespace": namespace});
        let version = Kind::Role.api_version();
        self.apply(
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        )
        .await;
        self.apply(json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": user, "namespace": self.namespace}],
        }))
        .await;
    }

    pub async fn make_namespace(&self, name: &str) {
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .await;
    }

    /// Give it to a host with [`HostBuilder::through`](super::HostBuilder::through).
    pub async fn proxy(&self) -> ApiProxy {
        in_background(ApiProxy::start(self.plane.api().expect("a client"))).await
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let logs = self.logs.lock();
        let doubled = self.cloud.audit.machines_with_two_vms();
        let panicked = logs.iter().any(|log| host::read_log(log).contains(" panicked at "));
        if thread::panicking() || panicked || !doubled.is_empty() {
            logs.iter().for_each(|log| host::print_log(log));
            eprintln!("---- fake cloud ----");
            for (at, change, vm) in self.cloud.audit.changes() {
                eprintln!("{:.1?} ago: {change:?} {} of {}", at.elapsed(), vm.id, vm.machine);
            }
        }
        if !thread::panicking() {
            assert!(doubled.is_empty(), "these Machines had two VMs at once: {doubled:?}");
            assert!(!panicked, "a host panicked");
        }
    }
}

fn read_crds(folder: &Path) -> Vec<Value> {
    let files = fs::read_dir(folder).expect("a folder").map(|entry| entry.expect("a file").path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    let read =
        |file| serde_saphyr::from_str(&fs::read_to_string(file).expect("text")).expect("YAML");
    files.map(read).collect()
}

async fn start_plane(options: PlaneOptions) -> Arc<ControlPlane> {
    let has_all = |folder: &Path| !options.controllers || folder.join("kube-scheduler").is_file();
    let binaries = match env::var_os("KUBEBUILDER_ASSETS") {
        Some(given) if has_all(Path::new(&given)) => PathBuf::from(given),
        _ => tool("kube-apiserver").with_file_name(""),
    };
    Arc::new(ControlPlane::start(&binaries, &options).await.expect("a control plane"))
}
