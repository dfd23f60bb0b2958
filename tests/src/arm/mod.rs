//! A simulator of Azure Resource Manager and its login service, on one loopback port.

mod account;
mod call;
mod graph;
mod marketplace;
mod operations;
mod resource;
mod server;
mod tokens;
mod writes;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use account::Account;
pub use account::{
    ASSERTION, CLIENT, CLIENT_SECRET, GROUP, PLAN_PUBLISHER, SUBSCRIPTION, Settings, TENANT,
};
pub use call::{Call, Kind, Request, internal_error, no_capacity, no_quota, not_found};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
pub use resource::Resource;
use rootstock_devcluster::Kubelets;
pub use rootstock_devcluster::simulator::Refusal;
use rootstock_devcluster::simulator::{Change, Server, Simulator, Vm};
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::harness::in_background;

pub struct Arm {
    server: Server,
    simulator: Simulator,
    account: Arc<Mutex<Account>>,
}

impl Arm {
    /// Each VM has one of `kubelets` while it runs.
    pub async fn start(kubelets: Option<Kubelets>) -> Self {
        let simulator = Simulator::new(
            Refusal::new(429, "SubscriptionRequestsThrottled", "Too many requests."),
            kubelets,
        );
        let account = Arc::new(Mutex::new(Account::new(simulator.audit.clone())));
        let routes = axum::Router::new().fallback(server::answer);
        let (routes, aging) =
            (routes.with_state((simulator.clone(), account.clone())), account.clone());
        let server = Server::start(routes, move || aging.lock().settle());
        let server = in_background(server).await.expect("a port");
        account.lock().url = server.url();
        Self { server, simulator, account }
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        let mut account = self.account.lock();
        account.settle();
        account
    }

    /// The origin to grant to the driver.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The environment that points the driver here.
    pub fn env(&self) -> BTreeMap<String, String> {
        let names = ["AZURE_AUTHORITY_HOST", "AZURE_RESOURCE_MANAGER_ENDPOINT"];
        names.map(|name| (name.to_owned(), self.url())).into()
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
        change(&mut self.account().settings);
    }

    /// The `nth` such request, counted from 1, is accepted, and its long operation fails.
    pub fn fail_later(&self, call: Call, nth: usize, refusal: Refusal) {
        self.account().late_failures.push((call, nth, refusal));
    }

    pub fn revoke_tokens(&self) {
        self.account().tokens.clear();
    }

    pub fn resources(&self) -> Vec<Resource> {
        self.account().resources.values().cloned().collect()
    }

    /// The names of all that exists, in order of their IDs.
    pub fn names(&self) -> Vec<String> {
        self.resources().into_iter().map(|resource| resource.name).collect()
    }

    pub fn all(&self, kind: Kind) -> Vec<Resource> {
        self.account().resources.values().filter(|it| it.kind == kind).cloned().collect()
    }

    /// The name of every VM that was ever launched, in order.
    pub fn launches(&self) -> Vec<String> {
        let changes = self.audit.changes().into_iter();
        changes.filter(|it| it.1 == Change::Launched).map(|it| it.2.machine).collect()
    }

    /// Those that have been dealt with, though perhaps not answered.
    pub fn requests(&self, call: Call) -> Vec<Request> {
        self.account().requests.iter().filter(|it| it.call == call).cloned().collect()
    }

    /// Adds a resource behind the driver's back. A VM's NIC and attached disks must come first.
    pub fn plant(&self, kind: Kind, name: &str, body: Value) {
        let mut resource = Resource::new(kind, &Self::id(kind, name), body);
        if kind == Kind::Vm {
            resource.power = Some("running".into());
            self.account().add_vm(resource, Change::Planted);
        } else {
            self.account().insert(resource);
        }
    }

    pub fn edit(&self, kind: Kind, name: &str, change: impl FnOnce(&mut Resource)) {
        self.account().edit(&Self::id(kind, name), change).expect("the resource to edit");
    }

    /// Makes the VM's latest operation a failed one, and leaves it in this power state.
    pub fn fail_vm(&self, name: &str, refusal: Refusal, power: Option<&str>) {
        self.edit(Kind::Vm, name, |vm| {
            vm.provisioning_state = "Failed";
            vm.failure = Some((refusal, Timestamp::now()));
            vm.power = power.map(String::from);
        });
    }
}

impl Cloud for Arm {
    fn provider(&self) -> &'static str {
        "azure"
    }

    fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": self.env()})
    }

    fn credentials(&self) -> Vec<(&str, &str)> {
        Self::CREDENTIALS.into()
    }

    fn class_spec(&self, variant: usize) -> Value {
        let mut spec = Self::provider_spec("test");
        spec["properties"]["hardwareProfile"]["vmSize"] =
            json!(format!("Standard_D{}s_v5", 2 << variant));
        spec["properties"]["storageProfile"]["dataDisks"] = json!([{"name": "data", "lun": 0, "diskSizeGB": 10, "storageAccountType": "Standard_LRS"}]);
        spec
    }

    fn reclaim(&self, vm: &Vm) -> bool {
        let (mut account, id) = (self.account(), Self::id(Kind::Vm, &vm.id));
        let is_settled = account.find(&id).is_some_and(|vm| vm.provisioning_state == "Succeeded");
        is_settled.then(|| account.remove(&id, Change::Vanished)).is_some()
    }

    fn loose_parts(&self) -> Vec<String> {
        let mut parts = self.resources();
        parts.retain(|part| part.kind != Kind::Vm && part.holder.is_none());
        parts.iter().map(|part| format!("{:?} {}", part.kind, part.name)).collect()
    }
}

impl Deref for Arm {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}
