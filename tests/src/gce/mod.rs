//! A simulator of Google Compute Engine and its token services, on one loopback port. It holds each
//! request and reply against Google's discovery documents, and fails its test if one departs.

mod discovery;
mod instances;
mod listing;
mod project;
mod request;
mod selection;
mod server;
mod tokens;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use project::Project;
pub use project::{PROJECT, REGION, Settings, ZONE, stamp};
pub use request::{
    EXCHANGE, IMPERSONATION, KEY_GRANT, METADATA_GRANT, Request, backend_error, forbidden,
    no_capacity, not_found, rate_limited,
};
use rootstock_devcluster::Kubelets;
pub use rootstock_devcluster::simulator::Refusal;
use rootstock_devcluster::simulator::{Change, Server, Simulator, Vm};
use serde_json::{Value, json};
pub use tokens::{ACCOUNT, AUDIENCE, SUBJECT_TOKEN};

use crate::cloud::Cloud;
use crate::harness::{in_background, items, secs, text};

const IMAGE: &str = "projects/images/global/images/linux-1";

/// What its methods take as `path` is below [`ZONE`], as `instances/NAME` or `disks/NAME`.
pub struct Gce {
    server: Server,
    simulator: Simulator,
    project: Arc<Mutex<Project>>,
    credentials_file: String,
}

fn in_zone(path: &str) -> String {
    format!("projects/{PROJECT}/zones/{ZONE}/{path}")
}

impl Gce {
    /// Each VM has one of `kubelets` while it runs.
    pub async fn start(kubelets: Option<Kubelets>) -> Self {
        // Loading the documents takes a while, which would hold up the servers of other tests.
        discovery::Method::named(EXCHANGE);
        let simulator = Simulator::new(rate_limited(), kubelets);
        let project = Arc::new(Mutex::new(Project::new(simulator.audit.clone())));
        let routes = axum::Router::new().fallback(server::answer);
        let (routes, aging) =
            (routes.with_state((simulator.clone(), project.clone())), project.clone());
        let server = Server::start(routes, move || aging.lock().settle(Instant::now()));
        let server = in_background(server).await.expect("a port");
        let url = server.url();
        let credentials_file = json!({
            "type": "external_account",
            "audience": AUDIENCE,
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{url}/v1/token"),
            "service_account_impersonation_url":
                format!("{url}/v1/projects/-/serviceAccounts/{ACCOUNT}:generateAccessToken"),
            "credential_source": {"file": "/var/run/secrets/gardener.cloud/workload-identity/token"},
        });
        Self { server, simulator, project, credentials_file: credentials_file.to_string() }
    }

    fn project(&self) -> MutexGuard<'_, Project> {
        let mut project = self.project.lock();
        project.settle(Instant::now());
        project
    }

    /// The origin to grant to the driver.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The environment that points the driver here.
    pub fn env(&self) -> BTreeMap<String, String> {
        [("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE".into(), format!("{}/compute/v1/", self.url()))]
            .into()
    }

    /// A `providerSpec` in the shape that Gardener's extension writes, with one data volume.
    pub fn provider_spec(cluster: &str) -> Value {
        let labels = json!({"name": cluster, "k8s-cluster-name": cluster, "worker_gardener_cloud_pool": "a"});
        json!({
            "region": REGION,
            "zone": ZONE,
            "canIpForward": true,
            "deletionProtection": false,
            "description": format!("Machine of Shoot {cluster} created by machine-controller-manager."),
            "machineType": "n2-standard-2",
            "labels": labels,
            "tags": Self::tags(cluster),
            "metadata": [{"key": "block-project-ssh-keys", "value": "TRUE"}],
            "disks": [
                {"boot": true, "autoDelete": true, "sizeGb": 50, "type": "pd-balanced", "image": IMAGE, "labels": labels},
                {"boot": false, "autoDelete": true, "sizeGb": 20, "type": "pd-ssd", "labels": labels},
            ],
            "networkInterfaces": [{"subnetwork": "nodes", "disableExternalIP": true}],
            "scheduling": {"automaticRestart": true, "onHostMaintenance": "MIGRATE", "preemptible": false},
            "serviceAccounts": [{"email": ACCOUNT, "scopes": ["https://www.googleapis.com/auth/compute"]}],
        })
    }

    pub fn tags(cluster: &str) -> Value {
        json!([cluster, format!("kubernetes-io-cluster-{cluster}"), "kubernetes-io-role-node"])
    }

    /// The request with which upstream's provider launches from [`Self::provider_spec`].
    pub fn upstream_request(cluster: &str, name: &str) -> Value {
        let spec = Self::provider_spec(cluster);
        let params = |size: &str, kind: &str| json!({"diskSizeGb": size, "diskType": format!("zones/{ZONE}/diskTypes/{kind}"), "labels": spec["labels"]});
        let mut boot = params("50", "pd-balanced");
        boot["sourceImage"] = json!(IMAGE);
        json!({
            "name": name,
            "canIpForward": true,
            "description": spec["description"],
            "machineType": format!("zones/{ZONE}/machineTypes/n2-standard-2"),
            "labels": spec["labels"],
            "tags": {"items": spec["tags"]},
            "metadata": {"items": [{"key": "startup-script", "value": "boot"}, spec["metadata"][0]]},
            "disks": [
                {"type": "PERSISTENT", "boot": true, "autoDelete": true, "initializeParams": boot},
                {"type": "PERSISTENT", "autoDelete": true, "initializeParams": params("20", "pd-ssd")},
            ],
            "networkInterfaces": [{"subnetwork": format!("regions/{REGION}/subnetworks/nodes")}],
            "scheduling": {"automaticRestart": true, "onHostMaintenance": "MIGRATE"},
            "serviceAccounts": spec["serviceAccounts"],
        })
    }

    /// Adds an hour-old VM behind the driver's back, as [upstream](Self::upstream_request) leaves it,
    /// and gives its provider ID. It has no kubelet until its status is [set](Self::set_status).
    pub fn plant(&self, cluster: &str, name: &str) -> String {
        let (mut project, path) = (self.project(), in_zone(&format!("instances/{name}")));
        project.make(&path, Self::upstream_request(cluster, name));
        let vm = project.resources.get_mut(&path).expect("it was just made");
        vm["status"] = json!("RUNNING");
        vm["creationTimestamp"] = json!(stamp(jiff::Timestamp::now() - secs(3600)));
        self.audit.record(Change::Planted, instances::audited(vm));
        format!("gce:///{PROJECT}/{ZONE}/{name}")
    }

    pub fn plant_disk(&self, name: &str, disk: Value) {
        self.project().add(&in_zone(&format!("disks/{name}")), "disk", disk);
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.project().settings);
    }

    /// The next request of this method is accepted, and its operation fails.
    pub fn fail_later(&self, method: &'static str, refusal: Refusal) {
        self.project().late_failures.push((method, refusal));
    }

    /// Ends every operation that runs.
    pub fn finish_operations(&self) {
        self.project().settle(Instant::now() + secs(86_400));
    }

    /// As happens an hour or more after their end.
    pub fn forget_operations(&self) {
        self.project().resources.retain(|path, _| !path.contains("/operations/"));
    }

    pub fn revoke_tokens(&self) {
        self.project().tokens = Default::default();
    }

    /// `Null` if there is none.
    pub fn get(&self, path: &str) -> Value {
        self.project().resources.get(&in_zone(path)).cloned().unwrap_or_default()
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        change(self.project().resources.get_mut(&in_zone(path)).expect("the resource to edit"));
    }

    pub fn set_status(&self, vm: &str, status: &str) {
        self.project().set_status(&in_zone(&format!("instances/{vm}")), status);
    }

    pub fn preempt(&self, vm: &str) {
        self.project().preempt(&in_zone(&format!("instances/{vm}")));
    }

    /// Deletes a VM behind the driver's back, and keeps its disks.
    pub fn delete_but_for_disks(&self, vm: &str) {
        self.project().remove(&in_zone(&format!("instances/{vm}")), Some(Change::Vanished), true);
    }

    /// The VMs and disks of all zones, as `instances/NAME` and `disks/NAME`.
    pub fn paths(&self) -> Vec<String> {
        let project = self.project();
        let paths = project.resources.keys().filter_map(|path| path.splitn(5, '/').nth(4));
        paths.filter(|path| !path.starts_with("operations/")).map(String::from).collect()
    }

    /// The name of every VM that was ever launched, in order.
    pub fn launches(&self) -> Vec<String> {
        let changes = self.audit.changes().into_iter();
        changes.filter(|it| it.1 == Change::Launched).map(|it| it.2.machine).collect()
    }

    /// Those that have been dealt with, though perhaps refused or not answered.
    pub fn requests(&self, method: &str) -> Vec<Request> {
        self.project().requests.iter().filter(|it| it.method == method).cloned().collect()
    }

    /// Where requests or replies have departed from the discovery documents. They then fail no test.
    pub fn take_faults(&self) -> Vec<String> {
        std::mem::take(&mut self.project().faults)
    }
}

impl Cloud for Gce {
    fn provider(&self) -> &'static str {
        "gcp"
    }

    fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": self.env()})
    }

    /// Gardener's workload identity.
    fn credentials(&self) -> Vec<(&str, &str)> {
        vec![
            ("credentialsConfig", &self.credentials_file),
            ("projectID", PROJECT),
            ("token", SUBJECT_TOKEN),
        ]
    }

    fn class_spec(&self, variant: usize) -> Value {
        let mut spec = Self::provider_spec("test");
        spec["machineType"] = json!(format!("n2-standard-{}", 2 << variant));
        spec["scheduling"] = json!({"onHostMaintenance": "TERMINATE", "preemptible": true});
        spec
    }

    fn reclaim(&self, vm: &Vm) -> bool {
        let (mut project, path) = (self.project(), in_zone(&format!("instances/{}", vm.id)));
        let can_be = project.status(&path) == "RUNNING"
            && project.resources[&path]["scheduling"]["preemptible"] == true;
        can_be.then(|| project.preempt(&path)).is_some()
    }

    fn loose_parts(&self) -> Vec<String> {
        let project = self.project();
        let disks = project.resources.values().filter(|it| it["kind"] == "compute#disk");
        let loose = disks.filter(|disk| items(&disk["users"]).is_empty());
        loose.map(|disk| format!("disk {}", text(&disk["name"]))).collect()
    }
}

impl Deref for Gce {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}

impl Drop for Gce {
    fn drop(&mut self) {
        let faults = self.take_faults();
        assert!(
            faults.is_empty() || std::thread::panicking(),
            "Google's documents object: {faults:#?}"
        );
    }
}
