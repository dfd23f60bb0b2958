//! The benchmark's MachineDeployment. It is judged by counts, never by reading whole lists.

use std::time::{Duration, Instant};

use rootstock_devcluster::simulator::Audit;
use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::{Api, Host, Kind, Method, Value, World, items, json, manifests};

use crate::requests::{Request, Requests};

const NAME: &str = "pool";
const POLL: Duration = Duration::from_millis(200);
/// A change that takes longer than this, and a second for each Machine, has stalled.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Pool {
    api: Api,
    namespace: String,
    replicas: usize,
    /// The most Machines that it has had.
    largest: usize,
    audit: Audit,
    /// What it has sent itself, which the host must not be charged with.
    pub sent: Requests,
}

impl Pool {
    pub const FIRST_CLASS: &str = "first";
    pub const SECOND_CLASS: &str = "second";

    pub async fn create(world: &World, ec2: &Ec2) -> Self {
        let mut deployment = manifests::deployment(NAME, Self::FIRST_CLASS, 0);
        deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] = json!("25%");
        world.apply(deployment).await;
        let (api, namespace) = (world.api.clone(), world.namespace.clone());
        Self {
            api,
            namespace,
            replicas: 0,
            largest: 0,
            audit: ec2.audit.clone(),
            sent: Requests::default(),
        }
    }

    pub async fn scale(&mut self, replicas: usize) {
        (self.replicas, self.largest) = (replicas, self.largest.max(replicas));
        self.patch(Kind::MachineDeployment, NAME, json!({"spec": {"replicas": replicas}})).await;
    }

    pub async fn roll(&mut self) {
        let template = json!({"spec": {"class": {"name": Self::SECOND_CLASS}}});
        self.patch(Kind::MachineDeployment, NAME, json!({"spec": {"template": template}})).await;
    }

    pub async fn settle(&mut self, host: &mut Host) {
        let deadline = Instant::now() + PATIENCE + Duration::from_secs(self.largest as u64);
        while !self.is_settled().await {
            assert!(host.is_running(), "the host has ended");
            if Instant::now() > deadline {
                let status = self.get(Kind::MachineDeployment, NAME).await["status"].take();
                panic!(
                    "the pool does not reach {}: {} VMs, {status}",
                    self.replicas,
                    self.audit.live_count()
                );
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// As many VMs, Nodes and available, current Machines as were asked for, and no other.
    pub async fn is_settled(&mut self) -> bool {
        let wanted = self.replicas;
        if self.audit.live_count() != wanted {
            return false;
        }
        let deployment = self.get(Kind::MachineDeployment, NAME).await;
        let status = &deployment["status"];
        status["observedGeneration"] == deployment["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "availableReplicas"]
                .iter()
                .all(|field| status[field].as_u64().unwrap_or(0) == wanted as u64)
            && self.first_and_count(Kind::Machine).await.1 == wanted
            && self.first_and_count(Kind::Node).await.1 == wanted
    }

    pub async fn first_and_count(&mut self, kind: Kind) -> (Value, usize) {
        self.note("LIST", kind, "");
        let path = format!("{}?limit=1", kind.path(&self.namespace));
        let page = self.api.send(Method::GET, &path, None).await.expect("a page of one");
        let remaining = page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0);
        (page["items"][0].clone(), items(&page["items"]).len() + remaining as usize)
    }

    pub async fn get(&mut self, kind: Kind, name: &str) -> Value {
        self.note("GET", kind, "");
        self.api.get(kind, name).await.expect("an answer").expect("the object")
    }

    pub async fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        self.note("PATCH", kind, "");
        self.api.patch(kind, name, &patch).await.expect("an accepted patch");
    }

    pub async fn set_condition(&mut self, node: &str, kind: &str, status: &str) {
        self.note("PATCH", Kind::Node, "status");
        let now = format!("{:.0}", jiff::Timestamp::now());
        let condition = json!({"type": kind, "status": status, "lastTransitionTime": now});
        let (path, patch) =
            (format!("{node}/status"), json!({"status": {"conditions": [condition]}}));
        self.api.patch_lists(Kind::Node, &path, &patch).await.expect("an accepted patch");
    }

    fn note(&mut self, verb: &str, kind: Kind, subresource: &str) {
        let path = kind.path("");
        let resource = path.rsplit('/').next().unwrap_or_default();
        self.sent.add(Request::new(verb, resource, subresource, "200"), 1);
    }
}
