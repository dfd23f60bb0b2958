//! EC2 and STS on loopback, for what moto cannot show: lag, client tokens, throttling, lack of
//! capacity, termination protection and failing pages.
//!
//! ```no_run
//! use rootstock_tests::{ec2::Ec2, harness::*};
//!
//! # async fn example() {
//! let world = World::new().await;
//! let ec2 = Ec2::for_world(&world).await;
//! ec2.class(&world, "small", json!({"machineType": "t3.small"})).await;
//! ec2.inject("RunInstances", Fault::Throttle { per_second: 2.0, burst: 5.0 });
//! # }
//! ```

mod account;
mod actions;
mod describe;
mod query;
mod server;
mod upkeep;
mod xml;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use account::Account;
pub use account::{
    ACCESS_KEY_ID, Instance, Interface, Omen, REGION, ROLE_ARN, WEB_IDENTITY_TOKEN, ZONE,
};
pub use actions::no_capacity;
use parking_lot::Mutex;
pub use query::Query;
use rootstock_devcluster::simulator::{Change, Refusal, Server, Simulator, Vm};
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::harness::{Kubelets, World, in_background};

/// The credentials of a class's Secret.
pub const STATIC_KEYS: [(&str, &str); 2] =
    [("providerAccessKeyId", ACCESS_KEY_ID), ("providerSecretAccessKey", "simulated-secret")];

/// The tags that mark an instance as one of the simulated cluster's.
pub fn cluster_tags() -> BTreeMap<String, String> {
    let keys = ["kubernetes.io/cluster/test", "kubernetes.io/role/node"];
    keys.map(|key| (key.to_owned(), "1".to_owned())).into()
}

/// A `providerSpec` like Gardener's, with the fields of `changes` in place of its own.
pub fn provider_spec(changes: Value) -> Value {
    let mut spec = json!({
        "ami": "ami-00000001",
        "region": REGION,
        "machineType": "m5.large",
        "iam": {"name": "workers"},
        "blockDevices": [{"ebs": {"volumeSize": 20, "volumeType": "gp3"}}],
        "networkInterfaces": [{"subnetID": "subnet-00000001", "securityGroupIDs": ["sg-00000001"]}],
        "srcAndDstChecksEnabled": false,
        "tags": cluster_tags(),
    });
    for (name, value) in changes.as_object().into_iter().flatten() {
        spec[name] = value.clone();
    }
    spec
}

/// When dropped, it fails the test if one name ever had two instances launched for it at once.
pub struct Ec2 {
    server: Server,
    simulator: Simulator,
    account: Arc<Mutex<Account>>,
}

impl Ec2 {
    /// Each instance with user data boots one of `kubelets`.
    pub async fn start(kubelets: Option<Kubelets>) -> Self {
        let simulator = Simulator::new(
            Refusal::new(503, "RequestLimitExceeded", "too many requests"),
            kubelets,
        );
        let account = Arc::new(Mutex::new(Account::new(simulator.audit.clone())));
        let routes = axum::Router::new().route("/", axum::routing::post(server::answer));
        let routes = routes.with_state((simulator.clone(), account.clone()));
        let server = in_background(Server::start(routes, || ())).await.expect("a port");
        Self { server, simulator, account }
    }

    /// Starts one whose instances run the world's kubelets, and points the AWS driver at it.
    pub async fn for_world(world: &World) -> Self {
        let ec2 = Self::start(Some(world.kubelets.clone())).await;
        world.driver("aws", ec2.driver_settings(), None).await;
        ec2
    }

    /// Applies a class with [`provider_spec`], and its Secret.
    pub async fn class(&self, world: &World, name: &str, changes: Value) {
        world.class(name, "AWS", provider_spec(changes), &STATIC_KEYS).await;
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// At most this many instances on a page, whatever was asked for.
    pub fn set_page_size(&self, size: usize) {
        self.account.lock().page_size = size;
    }

    /// Adds an instance of the cluster, an hour old, behind the host's back.
    pub fn plant(&self, name: &str) -> Instance {
        let mut instance = Instance::new(cluster_tags());
        instance.tags.insert("Name".into(), name.into());
        instance.launch_time -= jiff::SignedDuration::from_hours(1);
        self.add(instance)
    }

    pub fn add(&self, instance: Instance) -> Instance {
        self.account.lock().launch(instance.clone(), Change::Planted);
        instance
    }

    /// Behind the host's back. `reason` is a code such as `Server.SpotInstanceTermination`.
    pub fn terminate(&self, id: &str, reason: &'static str) {
        self.account.lock().terminate(id, reason, Change::Died);
    }

    /// For anything but its name and its termination.
    pub fn change(&self, id: &str, change: impl FnOnce(&mut Instance)) {
        change(self.account.lock().instances.get_mut(id).expect("a known instance"));
    }

    pub fn revoke_sessions(&self) {
        self.account.lock().sessions.clear();
    }

    pub fn instance(&self, id: &str) -> Instance {
        self.account.lock().instances[id].clone()
    }

    /// In the order of their launch.
    pub fn live(&self) -> Vec<Instance> {
        self.account.lock().instances.values().filter(|each| each.is_live()).cloned().collect()
    }

    /// Terminated ones too.
    pub fn instance_count(&self) -> usize {
        self.account.lock().instances.len()
    }

    /// How many connections have carried a request.
    pub fn connections(&self) -> usize {
        self.account.lock().peers.len()
    }
}

impl Cloud for Ec2 {
    fn provider(&self) -> &'static str {
        "aws"
    }

    fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": {"AWS_ENDPOINT_URL": self.url()}})
    }

    fn credentials(&self) -> Vec<(&str, &str)> {
        STATIC_KEYS.into()
    }

    fn class_spec(&self, variant: usize) -> Value {
        provider_spec(json!({"ami": format!("ami-{variant:08}")}))
    }

    fn reclaim(&self, vm: &Vm) -> bool {
        self.terminate(&vm.id, "Server.SpotInstanceTermination");
        true
    }

    /// They end with their instance.
    fn loose_parts(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Deref for Ec2 {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}

impl Drop for Ec2 {
    fn drop(&mut self) {
        let doubled = self.audit.machines_with_two_vms();
        assert!(doubled.is_empty() || std::thread::panicking(), "two VMs at once: {doubled:?}");
    }
}
