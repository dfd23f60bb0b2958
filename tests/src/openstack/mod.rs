//! A simulator of Keystone, Nova, Neutron, Glance and Cinder, on one loopback port. Its calls have
//! names such as `POST /servers` and `DELETE /ports/ID`.

mod builds;
mod cinder;
mod keystone;
mod neutron;
mod nova;
mod project;
mod request;
mod routes;

use std::ops::Deref;
use std::sync::Arc;

use keystone::Keystone;
pub use keystone::{APPLICATION_CREDENTIAL, OTHER_PROJECT, PASSWORD};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use project::Project;
pub use project::{
    IMAGE, NETWORKS, PROJECT, REGION, SERVER_GROUP, SUBNETS, Server, Settings, ZONES,
};
pub use request::Request;
use rootstock_devcluster::Kubelets;
pub use rootstock_devcluster::simulator::Refusal;
use rootstock_devcluster::simulator::{self, Change, Simulator, Vm};
use routes::Services;
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::harness::{in_background, items, text};

pub struct OpenStack {
    server: simulator::Server,
    simulator: Simulator,
    services: Arc<Mutex<Services>>,
    auth_url: String,
}

impl OpenStack {
    /// Each server has one of `kubelets` once it has booted.
    pub async fn start(kubelets: Option<Kubelets>) -> Self {
        let simulator = Simulator::new(Refusal::new(429, "", "Too Many Requests"), kubelets);
        let services = Arc::new(Mutex::new(Services {
            keystone: Keystone::default(),
            project: Project::new(simulator.audit.clone()),
            other_project: Project::new(simulator.audit.clone()),
            requests: Vec::new(),
            page: 0,
        }));
        let routes = axum::Router::new().fallback(routes::answer);
        let (routes, aging) =
            (routes.with_state((simulator.clone(), services.clone())), services.clone());
        let server = simulator::Server::start(routes, move || aging.lock().project.settle());
        let server = in_background(server).await.expect("a port");
        services.lock().keystone.url = server.url();
        Self { auth_url: format!("{}/identity/v3", server.url()), server, simulator, services }
    }

    fn project(&self) -> MappedMutexGuard<'_, Project> {
        let mut project = MutexGuard::map(self.services.lock(), |services| &mut services.project);
        project.settle();
        project
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// A `providerSpec` in the shape of Gardener's, without the optional fields.
    pub fn provider_spec(cluster: &str) -> Value {
        json!({
            "apiVersion": "openstack.machine.gardener.cloud/v1alpha1",
            "kind": "MachineProviderConfig",
            "spec": {
                "region": REGION,
                "availabilityZone": ZONES[0],
                "flavorName": "m0",
                "keyName": "key",
                "imageName": "linux",
                "networkID": NETWORKS[0],
                "subnetIDs": [SUBNETS[0]],
                "podNetworkCIDRs": ["100.96.0.0/11"],
                "securityGroups": ["nodes"],
                "tags": {format!("kubernetes.io-cluster-{cluster}"): "1", "kubernetes.io-role-node": "1"},
            },
        })
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.project().settings);
    }

    /// From the next sign-in on, which this brings about.
    pub fn remove_cinder_from_catalog(&self) {
        let keystone = &mut self.services.lock().keystone;
        keystone.lacks_cinder = true;
        keystone.tokens.clear();
    }

    pub fn revoke_tokens(&self) {
        self.services.lock().keystone.tokens.clear();
    }

    /// Those that have been dealt with, though perhaps not answered.
    pub fn requests(&self, name: &str) -> Vec<Request> {
        self.services.lock().requests.iter().filter(|it| it.name == name).cloned().collect()
    }

    pub fn servers(&self) -> Vec<Value> {
        self.project().servers.values().map(|server| server.shown.clone()).collect()
    }

    pub fn ports(&self) -> Vec<Value> {
        self.project().ports.values().cloned().collect()
    }

    pub fn volumes(&self) -> Vec<Value> {
        self.project().volumes.values().map(|volume| volume.shown.clone()).collect()
    }

    /// How many servers, ports and volumes there are.
    pub fn counts(&self) -> [usize; 3] {
        let project = self.project();
        [project.servers.len(), project.ports.len(), project.volumes.len()]
    }

    pub fn edit_server(&self, id: &str, change: impl FnOnce(&mut Server)) {
        change(self.project().servers.get_mut(id).expect("the server to edit"));
    }

    pub fn edit_port(&self, id: &str, fields: Value) {
        self.project().change_port(id, fields);
    }

    pub fn edit_volume(&self, id: &str, change: impl FnOnce(&mut Value)) {
        change(&mut self.project().volume(id).expect("the volume to edit").shown);
    }

    /// Whether or not there is such a server.
    pub fn reserve_volume(&self, id: &str, server_id: &str) {
        self.project().volume(id).expect("the volume").hold(server_id, "reserved");
    }

    /// Adds the port that Gardener's provider makes for `spec`, and gives its ID.
    pub fn plant_port(&self, name: &str, spec: &Value) -> String {
        let (spec, mut project) = (&spec["spec"], self.project());
        let group =
            |name| project.offered("security_groups", "name", name).map(|it| it["id"].clone());
        let groups = Vec::from_iter(items(&spec["securityGroups"]).iter().map(group));
        let subnets = items(&spec["subnetIDs"]).iter().map(|id| json!({"subnet_id": id}));
        let port = json!({
            "name": name, "network_id": spec["networkID"],
            "fixed_ips": Value::from_iter(subnets), "security_groups": groups,
        });
        let id = project.make_port(&port).expect("a valid spec");
        let keys = spec["tags"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        let is_tag = |key: &&str| {
            key.contains("kubernetes.io-cluster-") || key.contains("kubernetes.io-role-")
        };
        project.change_port(&id, json!({"tags": Value::from_iter(keys.filter(is_tag))}));
        id
    }

    /// Adds an available volume with the tags of `spec`, and gives its ID.
    pub fn plant_volume(&self, name: &str, spec: &Value) -> String {
        let mut project = self.project();
        let volume = json!({"name": name, "size": 20, "metadata": spec["spec"]["tags"]});
        let id = project.make_volume(&volume).expect("a valid volume");
        let volume = project.volume(&id).expect("the new volume");
        volume.release();
        volume.due = None;
        id
    }

    /// Begins a launch on the port as Gardener's provider would, and gives the server's ID.
    pub fn launch_on(&self, port_id: &str, name: &str, spec: &Value) -> String {
        let (fields, has_volume) = (&spec["spec"], spec["spec"]["rootDiskType"].is_string());
        let volume = has_volume.then(|| self.plant_volume(name, spec));
        let mapping =
            volume.map(|id| json!({"boot_index": 0, "source_type": "volume", "uuid": id}));
        let mut project = self.project();
        let flavor = project.offered("flavors", "name", &fields["flavorName"]).map(|it| &it["id"]);
        let body = json!({"server": {
            "name": name, "flavorRef": flavor, "imageRef": IMAGE, "key_name": fields["keyName"],
            "availability_zone": fields["availabilityZone"], "metadata": fields["tags"],
            "networks": [{"port": port_id}], "block_device_mapping_v2": Value::from_iter(mapping),
        }});
        project.launch(&body).expect("a valid spec")
    }

    /// Adds a running server with no kubelet, and its parts, as Gardener's provider leaves them: of
    /// several ranges for pods, its port has only the last.
    pub fn plant(&self, name: &str, spec: &Value) -> Vm {
        let port = self.plant_port(name, spec);
        let range = items(&spec["spec"]["podNetworkCIDRs"]).iter().map(text).max();
        let pair = json!({"ip_address": range, "mac_address": "fa:16:3e:00:00:01"});
        self.edit_port(&port, json!({"allowed_address_pairs": [pair]}));
        let usual = std::mem::replace(&mut self.project().settings.build_time, NEVER);
        let id = self.launch_on(&port, name, spec);
        let mut project = self.project();
        project.settings.build_time = usual;
        project.build(&id, Change::Planted);
        project.servers[&id].vm.clone()
    }

    /// Ends a build now, however long builds take.
    pub fn finish_build(&self, id: &str) {
        self.project().build(id, Change::Launched);
    }

    pub fn provider_id(server_id: &str) -> String {
        format!("openstack:///{REGION}/{server_id}")
    }
}

/// As a time for builds or work that a test ends itself.
pub const NEVER: std::time::Duration = std::time::Duration::from_hours(24);

impl Cloud for OpenStack {
    fn provider(&self) -> &'static str {
        "openstack"
    }

    /// The Secret leads here, and needs no grant.
    fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()]})
    }

    fn credentials(&self) -> Vec<(&str, &str)> {
        vec![
            ("authURL", &self.auth_url),
            ("username", "gardener"),
            ("password", PASSWORD),
            ("domainName", "garden"),
            ("tenantName", "shoots"),
        ]
    }

    fn class_spec(&self, variant: usize) -> Value {
        let mut spec = Self::provider_spec("test");
        spec["spec"]["flavorName"] = format!("m{variant}").into();
        spec["spec"]["rootDiskSize"] = 20.into();
        spec["spec"]["rootDiskType"] = "fast".into();
        spec
    }

    /// As when somebody deletes the server, which leaves its port and its volume.
    fn reclaim(&self, vm: &Vm) -> bool {
        let mut project = self.project();
        let is_live = project.servers.get(&vm.id).is_some_and(|server| server.is_live);
        is_live.then(|| project.remove(&vm.id, Change::Vanished)).is_some()
    }

    fn loose_parts(&self) -> Vec<String> {
        let project = self.project();
        let records =
            project.servers.values().filter(|it| !it.is_live).map(|it| ("server", &it.shown));
        let ports =
            project.ports.values().filter(|it| it["device_id"] == "").map(|it| ("port", it));
        let volumes = project.volumes.values().map(|it| ("volume", &it.shown));
        let parts = records.chain(ports).chain(volumes.filter(|it| it.1["status"] != "in-use"));
        parts.map(|(kind, part)| format!("{kind} {}", text(&part["name"]))).collect()
    }
}

impl Deref for OpenStack {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}
