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
//! ec2.faults(|faults| faults.throttle("RunInstances", 2.0, 5.0));
//! # }
//! ```

mod account;
mod actions;
mod describe;
mod faults;
mod query;
mod server;
mod xml;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Boot, Kubelets, World, in_background};
use account::Account;
pub use account::{Call, Instance, Interface};
pub use faults::Faults;
pub use query::Query;

pub const REGION: &str = "eu-west-1";
pub const ZONE: &str = "eu-west-1a";
pub const ACCESS_KEY_ID: &str = "simulated-key-id";
/// What STS wants.
pub const ROLE_ARN: &str = "arn:aws:iam::000000000000:role/simulated";
pub const WEB_IDENTITY_TOKEN: &str = "simulated-web-identity-token";
/// The credentials of a class's Secret.
pub const STATIC_KEYS: [(&str, &str); 2] =
    [("providerAccessKeyId", ACCESS_KEY_ID), ("providerSecretAccessKey", "simulated-secret")];

type Shared = Arc<Mutex<Account>>;

fn lock(account: &Shared) -> MutexGuard<'_, Account> {
    account.lock().unwrap_or_else(PoisonError::into_inner)
}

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
    address: SocketAddr,
    account: Shared,
    _server: AbortOnDropHandle<()>,
}

impl Ec2 {
    pub async fn start() -> Self {
        in_background(async {
            let account = Shared::default();
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a port");
            let address = listener.local_addr().expect("an address");
            let routes = axum::Router::new().route("/", axum::routing::post(server::answer));
            let service = routes
                .with_state(account.clone())
                .into_make_service_with_connect_info::<SocketAddr>();
            let server =
                tokio::spawn(async { axum::serve(listener, service).await.expect("it serves") });
            Self { address, account, _server: AbortOnDropHandle::new(server) }
        })
        .await
    }

    /// Starts one whose instances run the world's kubelets, and points the AWS driver at it.
    pub async fn for_world(world: &World) -> Self {
        let ec2 = Self::start().await;
        ec2.run_kubelets(world.kubelets.clone());
        world.driver("aws", ec2.driver_settings(), None).await;
        ec2
    }

    /// Applies a class with [`provider_spec`], and its Secret.
    pub async fn class(&self, world: &World, name: &str, changes: Value) {
        world.class(name, "AWS", provider_spec(changes), &STATIC_KEYS).await;
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The `driver.yaml` that points the AWS driver here.
    pub fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": {"AWS_ENDPOINT_URL": self.url()}})
    }

    /// `hook` sees each instance when it is launched and when it is terminated. It must not call
    /// back into the simulator.
    pub fn on_change(&self, hook: impl Fn(&Instance) + Send + 'static) {
        lock(&self.account).hooks.push(Box::new(hook));
    }

    /// An instance with user data boots a kubelet, with the token of its `token=` line if any.
    pub fn run_kubelets(&self, kubelets: Kubelets) {
        self.on_change(move |instance| {
            if !instance.is_live() {
                return kubelets.stop(&instance.node_name());
            }
            let user_data = String::from_utf8_lossy(&instance.user_data);
            let token = user_data.lines().find_map(|line| line.strip_prefix("token="));
            if !user_data.is_empty() {
                kubelets.boot(Boot {
                    address: Some(instance.address.clone()),
                    bootstrap_token: token
                        .filter(|token| !token.starts_with("<<"))
                        .map(String::from),
                    ..Boot::new(instance.node_name(), instance.node_provider_id())
                });
            }
        });
    }

    pub fn faults(&self, change: impl FnOnce(&mut Faults)) {
        change(&mut lock(&self.account).faults);
    }

    /// Adds an instance of the cluster, an hour old, behind the host's back.
    pub fn plant(&self, name: &str) -> Instance {
        let mut instance = Instance::new(cluster_tags());
        instance.tags.insert("Name".into(), name.into());
        instance.launch_time -= jiff::SignedDuration::from_hours(1);
        self.add(instance)
    }

    pub fn add(&self, instance: Instance) -> Instance {
        lock(&self.account).launch(instance.clone());
        instance
    }

    /// Behind the host's back. `reason` is a code such as `Server.SpotInstanceTermination`.
    pub fn terminate(&self, id: &str, reason: &'static str) {
        lock(&self.account).terminate(id, reason);
    }

    /// For anything but its name and its termination.
    pub fn change(&self, id: &str, change: impl FnOnce(&mut Instance)) {
        change(lock(&self.account).instances.get_mut(id).expect("a known instance"));
    }

    pub fn revoke_sessions(&self) {
        lock(&self.account).sessions.clear();
    }

    pub fn instance(&self, id: &str) -> Instance {
        lock(&self.account).instances[id].clone()
    }

    /// In the order of their launch.
    pub fn live(&self) -> Vec<Instance> {
        lock(&self.account).instances.values().filter(|each| each.is_live()).cloned().collect()
    }

    pub fn live_count(&self) -> usize {
        lock(&self.account).instances.values().filter(|each| each.is_live()).count()
    }

    /// Terminated ones too.
    pub fn instance_count(&self) -> usize {
        lock(&self.account).instances.len()
    }

    /// Every request so far, refused ones too.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.account).calls.clone()
    }

    pub fn count(&self, action: &str) -> usize {
        lock(&self.account).calls.iter().filter(|call| call.action == action).count()
    }

    /// How many connections have carried a request.
    pub fn connections(&self) -> usize {
        lock(&self.account).peers.len()
    }
}

impl Drop for Ec2 {
    fn drop(&mut self) {
        let doubled = &lock(&self.account).doubled;
        assert!(doubled.is_empty() || std::thread::panicking(), "two VMs at once: {doubled:?}");
    }
}
