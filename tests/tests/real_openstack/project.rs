//! The project that `services/run.py` has furnished, as an administrator sees it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rootstock_devcluster::simulator::{self, Audit, Change, Simulator, Vm};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::harness::*;
use tokio_util::task::AbortOnDropHandle;

pub static FACTS: LazyLock<Value> = LazyLock::new(|| {
    let file = std::env::var_os("REAL_OPENSTACK").expect("run this by `make test-openstack`");
    serde_json::from_slice(&std::fs::read(file).expect("a readable file")).expect("JSON")
});

/// The kinds of resource that a Machine may leave, and where each is listed.
const LISTINGS: [(&str, &str, &str); 3] = [
    ("servers", "nova", "/v2.1/servers/detail?all_tenants=1"),
    ("ports", "neutron", "/v2.0/ports"),
    ("volumes", "cinder", "/v3/volumes/detail?all_tenants=1"),
];

/// `user` is `admin` or `member`.
pub fn request(user: &str, method: Method, service: &str, path: &str) -> reqwest::RequestBuilder {
    let client = http_client().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
    let url = format!("{}{path}", text(&FACTS["urls"]["plain"][service]));
    client.request(method, url).header("x-auth-token", text(&FACTS["tokens"][user]))
}

/// The reply to a request that must succeed; null if it has none.
pub async fn reply(request: reqwest::RequestBuilder) -> Value {
    let response = request.send().await.expect("an answer");
    let (status, url) = (response.status(), response.url().clone());
    let body = response.text().await.expect("a body");
    assert!(status.is_success(), "{url}: {status} {body}");
    serde_json::from_str(&body).unwrap_or_default()
}

/// Makes something as the member, and gives it.
pub async fn make(service: &str, path: &str, kind: &str, fields: Value) -> Value {
    let request = request("member", Method::POST, service, path).json(&json!({kind: fields}));
    reply(request.header("openstack-api-version", "volume 3.27")).await[kind].take()
}

/// All `servers`, `ports` or `volumes`.
pub async fn all(kind: &str) -> Vec<Value> {
    let (_, service, path) = LISTINGS.iter().find(|it| it.0 == kind).expect("a kind");
    items(&reply(request("admin", Method::GET, service, path)).await[kind]).into()
}

/// One test's view. What earlier tests have left does not count.
pub struct Project {
    /// Takes no calls. Its audit follows Nova's records, and runs the kubelets.
    simulator: Simulator,
    region: &'static str,
    credentials: Vec<(&'static str, String)>,
    earlier: Arc<BTreeSet<String>>,
    loose_parts: Arc<Mutex<Vec<String>>>,
    follower: AbortOnDropHandle<()>,
}

impl Project {
    /// Over HTTP, with a password.
    pub async fn plain(kubelets: Option<Kubelets>) -> Self {
        Self::new("plain", "password", kubelets).await
    }

    /// Over TLS with a private CA, with an application credential.
    pub async fn tls(kubelets: Option<Kubelets>) -> Self {
        let mut project = Self::new("tls", "applicationCredential", kubelets).await;
        project.credentials.push(("caCert", text(&FACTS["caCert"]).into()));
        project
    }

    async fn new(region: &'static str, credential: &str, kubelets: Option<Kubelets>) -> Self {
        let keys = FACTS[credential].as_object().expect("a Secret's data").iter();
        let mut credentials: Vec<_> = keys.map(|(key, it)| (&**key, text(it).into())).collect();
        credentials.push(("authURL", format!("{}/v3", text(&FACTS["urls"][region]["keystone"]))));
        let mut earlier = BTreeSet::new();
        for resources in [servers_ever().await, all("ports").await, all("volumes").await] {
            earlier.extend(resources.iter().map(|it| text(&it["id"]).to_owned()));
        }
        let (earlier, loose_parts) = (Arc::new(earlier), Arc::<Mutex<_>>::default());
        let simulator = Simulator::new(simulator::Refusal::new(429, "", ""), kubelets);
        let follow = follow(simulator.audit.clone(), earlier.clone(), loose_parts.clone());
        let follower = AbortOnDropHandle::new(tokio::spawn(follow));
        Self { simulator, region, credentials, earlier, loose_parts, follower }
    }

    /// A `providerSpec` as Gardener writes it, with the fields of `changes` in its `spec`.
    pub fn spec(&self, changes: Value) -> Value {
        let mut spec = FACTS["spec"].clone();
        spec["region"] = self.region.into();
        spec.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap());
        let version = "openstack.machine.gardener.cloud/v1alpha1";
        json!({"apiVersion": version, "kind": "MachineProviderConfig", "spec": spec})
    }

    /// The `servers`, `ports` or `volumes` that have been made since this test began.
    pub async fn new_ones(&self, kind: &str) -> Vec<Value> {
        let mut resources = all(kind).await;
        resources.retain(|it| !self.earlier.contains(text(&it["id"])));
        resources
    }

    pub async fn assert_nothing_is_left(&self) {
        for (kind, ..) in LISTINGS {
            assert_eq!(self.new_ones(kind).await, [Value::Null; 0], "{kind} are left");
        }
    }

    /// The names of the servers that have ever booted since this test began.
    pub async fn booted(&self) -> Vec<String> {
        let mut servers = servers_ever().await;
        servers.retain(|it| has_booted(it) && !self.earlier.contains(text(&it["id"])));
        servers.iter().map(|it| text(&it["name"]).to_owned()).collect()
    }
}

/// Deleted ones too, and each with its user data.
async fn servers_ever() -> Vec<Value> {
    let path = "/v2.1/servers/detail?all_tenants=1&changes-since=2000-01-01T00:00:00Z";
    let request = request("admin", Method::GET, "nova", path);
    items(&reply(request.header("x-openstack-nova-api-version", "2.3")).await["servers"]).into()
}

pub fn has_booted(server: &Value) -> bool {
    !server["OS-SRV-USG:launched_at"].is_null()
}

async fn follow(audit: Audit, earlier: Arc<BTreeSet<String>>, loose: Arc<Mutex<Vec<String>>>) {
    let is_new = |it: &&Value| !earlier.contains(text(&it["id"]));
    loop {
        let (ports, volumes) = (all("ports").await, all("volumes").await);
        let servers = servers_ever().await;
        let servers: Vec<_> = servers.iter().filter(is_new).collect();
        let is_live = |id: &Value| {
            servers.iter().any(|it| it["id"] == *id && has_booted(it) && it["status"] != "DELETED")
        };
        let loose_servers = servers.iter().copied().filter(|it| it["status"] != "DELETED");
        let loose_parts = (loose_servers.filter(|it| !is_live(&it["id"])))
            .chain(ports.iter().filter(is_new).filter(|it| !is_live(&it["device_id"])))
            .chain(
                (volumes.iter().filter(is_new))
                    .filter(|it| !is_live(&it["attachments"][0]["server_id"])),
            );
        // Before the audit, so that whoever sees a VM's end there also sees what it has left.
        *loose.lock() = loose_parts.map(|it| format!("{} {}", it["name"], it["id"])).collect();
        for server in servers.iter().filter(|it| has_booted(it)) {
            let vm = vm_of(server);
            if !audit.changes().iter().any(|it| it.2.id == vm.id) {
                audit.record(Change::Launched, vm.clone());
                audit.set_running(&vm, true);
            }
            if server["status"] == "DELETED" && audit.live().iter().any(|it| it.id == vm.id) {
                audit.record(Change::Terminated, vm);
            }
        }
        tokio::time::sleep(secs(2)).await;
    }
}

fn vm_of(server: &Value) -> Vm {
    let [id, machine] = ["id", "name"].map(|field| text(&server[field]).to_owned());
    let user_data = BASE64_STANDARD.decode(text(&server["OS-EXT-SRV-ATTR:user_data"])).unwrap();
    let kubelet =
        Boot::new(text(&server["OS-EXT-SRV-ATTR:hostname"]), format!("openstack:///{id}"))
            .with_user_data(&String::from_utf8_lossy(&user_data));
    Vm { id, machine, kubelet }
}

impl Cloud for Project {
    fn provider(&self) -> &'static str {
        "openstack"
    }

    /// The Secret and the catalog lead here.
    fn driver_settings(&self) -> Value {
        json!({"allowHosts": []})
    }

    fn credentials(&self) -> Vec<(&str, &str)> {
        self.credentials.iter().map(|(key, value)| (*key, &**value)).collect()
    }

    /// The first boots from a volume that the driver makes, and the others from one of Nova's.
    fn class_spec(&self, variant: usize) -> Value {
        self.spec(match variant {
            0 => json!({"rootDiskSize": 1, "rootDiskType": "fast"}),
            _ => json!({"rootDiskSize": variant, "flavorName": "large", "useConfigDrive": true}),
        })
    }

    fn reclaim(&self, vm: &Vm) -> bool {
        let path = format!("/v2.1/servers/{}", vm.id);
        tokio::spawn(reply(request("member", Method::DELETE, "nova", &path)));
        true
    }

    fn loose_parts(&self) -> Vec<String> {
        assert!(!self.follower.is_finished(), "the services can no longer be followed");
        self.loose_parts.lock().clone()
    }
}

impl Deref for Project {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}
