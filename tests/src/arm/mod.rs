//! A simulator of Azure Resource Manager and its login service, on one loopback port.

mod call;
mod cloud;
mod faults;
mod graph;
mod kubelets;
mod marketplace;
mod operations;
mod resource;
mod server;
mod tokens;
mod writes;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::Timestamp;
use rootstock_devcluster::Kubelets;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::in_background;
pub use call::{Call, Kind, Refusal, Request};
use cloud::Cloud;
pub use cloud::Settings;
pub use faults::{Effect, Fault};
pub use resource::Resource;

pub const SUBSCRIPTION: &str = "5ab5c819-0000-4000-8000-000000000001";
pub const TENANT: &str = "7e9a9700-0000-4000-8000-000000000002";
pub const CLIENT: &str = "c11e9700-0000-4000-8000-000000000003";
pub const CLIENT_SECRET: &str = "simulated+secret&scope=none~%";
/// Every federated token that begins like this is accepted.
pub const ASSERTION: &str = "federated-token";
pub const GROUP: &str = "shoot";
/// This publisher's images have a plan, whose terms must be accepted.
pub const PLAN_PUBLISHER: &str = "sap";

/// Serves until the last clone is dropped.
#[derive(Clone)]
pub struct Arm {
    cloud: Arc<Mutex<Cloud>>,
    _server: Arc<AbortOnDropHandle<()>>,
}

impl Arm {
    pub async fn start() -> Self {
        in_background(Self::listen()).await
    }

    /// Each VM has a kubelet while it runs. A line `token=TOKEN` of its user data is the kubelet's
    /// bootstrap token.
    pub async fn with_kubelets(kubelets: Kubelets) -> Self {
        in_background(async move {
            let arm = Self::listen().await;
            tokio::spawn(kubelets::follow(Arc::downgrade(&arm.cloud), kubelets));
            arm
        })
        .await
    }

    async fn listen() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port");
        let url = format!("http://{}", listener.local_addr().expect("a bound port"));
        let cloud = Arc::new(Mutex::new(Cloud { url, ..Cloud::default() }));
        let router = axum::Router::new().fallback(server::handle).with_state(cloud.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.expect("serving") });
        Self { cloud, _server: Arc::new(AbortOnDropHandle::new(server)) }
    }

    fn cloud(&self) -> MutexGuard<'_, Cloud> {
        let mut cloud = self.cloud.lock().unwrap();
        cloud.settle();
        cloud
    }

    /// The origin to grant to the driver.
    pub fn url(&self) -> String {
        self.cloud().url.clone()
    }

    /// The environment that points the driver here.
    pub fn env(&self) -> BTreeMap<String, String> {
        let names = ["AZURE_AUTHORITY_HOST", "AZURE_RESOURCE_MANAGER_ENDPOINT"];
        names.map(|name| (name.to_owned(), self.url())).into()
    }

    /// The `driver.yaml` that leads the driver here.
    pub fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": self.env()})
    }

    /// Credentials that it accepts.
    pub const CREDENTIALS: [(&str, &str); 4] = [
        ("subscriptionID", SUBSCRIPTION),
        ("tenantID", TENANT),
        ("clientID", CLIENT),
        ("clientSecret", CLIENT_SECRET),
    ];

    /// A small `providerSpec` that launches here.
    pub fn provider_spec(cluster: &str) -> Value {
        let key = json!({"path": "/home/core/.ssh/authorized_keys", "keyData": "ssh-rsa AAAA"});
        json!({
            "location": "westeurope",
            "resourceGroup": GROUP,
            "subnetInfo": {"vnetName": "vnet", "subnetName": "nodes"},
            "tags": Self::tags(cluster),
            "properties": {
                "zone": 1,
                "hardwareProfile": {"vmSize": "Standard_DS2_v2"},
                "osProfile": {"adminUsername": "core", "linuxConfiguration": {"ssh": {"publicKeys": key}}},
                "storageProfile": {
                    "imageReference": {"communityGalleryImageID": "/CommunityGalleries/g/Images/i/Versions/1"},
                    "osDisk": {"createOption": "FromImage", "diskSizeGB": 50},
                },
            },
        })
    }

    pub fn tags(cluster: &str) -> Value {
        json!({format!("kubernetes.io-cluster-{cluster}"): "1", "kubernetes.io-role-node": "1"})
    }

    pub fn id(kind: Kind, name: &str) -> String {
        let resource_type = kind.resource_type();
        format!(
            "/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}/providers/{resource_type}/{name}"
        )
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.cloud().settings);
    }

    pub fn inject(&self, fault: Fault) {
        self.cloud().faults.push(fault);
    }

    /// Ends all faults and throttling.
    pub fn heal(&self) {
        let mut cloud = self.cloud();
        cloud.faults.clear();
        cloud.bucket = None;
    }

    pub fn throttle(&self, burst: u32, per_second: f64) {
        self.cloud().bucket = Some(faults::Bucket::new(burst, per_second));
    }

    pub fn revoke_tokens(&self) {
        self.cloud().tokens.clear();
    }

    pub fn resources(&self) -> Vec<Resource> {
        self.cloud().resources.values().cloned().collect()
    }

    /// The names of all that exists, in order of their IDs.
    pub fn names(&self) -> Vec<String> {
        self.resources().into_iter().map(|resource| resource.name).collect()
    }

    pub fn all(&self, kind: Kind) -> Vec<Resource> {
        self.cloud().resources.values().filter(|it| it.kind == kind).cloned().collect()
    }

    /// The name of every VM that was ever made, in order.
    pub fn launches(&self) -> Vec<String> {
        self.cloud().launches.clone()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.cloud().requests.clone()
    }

    /// The calls that were never answered.
    pub fn stalled(&self) -> Vec<Call> {
        self.cloud().stalled.clone()
    }

    pub fn calls(&self, call: Call) -> Vec<Request> {
        self.cloud().requests.iter().filter(|it| it.call == call).cloned().collect()
    }

    /// Adds a resource behind the driver's back. A VM's NIC and attached disks must come first.
    pub fn plant(&self, kind: Kind, name: &str, body: Value) {
        let mut resource = Resource::new(kind, &Self::id(kind, name), body);
        if kind == Kind::Vm {
            resource.power = Some("running".into());
            self.cloud().add_vm(resource);
        } else {
            self.cloud().insert(resource);
        }
    }

    pub fn edit(&self, kind: Kind, name: &str, change: impl FnOnce(&mut Resource)) {
        change(self.cloud().find_mut(&Self::id(kind, name)).expect("the resource to edit"));
    }

    /// Makes the VM's latest operation a failed one, and leaves it in this power state.
    pub fn fail_vm(&self, name: &str, refusal: Refusal, power: Option<&str>) {
        self.edit(Kind::Vm, name, |vm| {
            vm.provisioning_state = "Failed";
            vm.failure = Some((refusal, Timestamp::now()));
            vm.power = power.map(String::from);
        });
    }

    /// Deletes a resource at once, behind the driver's back.
    pub fn destroy(&self, kind: Kind, name: &str) {
        self.cloud().remove(&Self::id(kind, name));
    }
}
