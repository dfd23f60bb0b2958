//! One deployment named `pool`, and what tests do with it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use rootstock_tests::harness::*;
use tokio_util::task::AbortOnDropHandle;

pub const ROLLOUT_TAINT: &str = "deployment.machine.sapcloud.io/prefer-no-schedule";

/// A pool of the class `small` that runs. There are also `large`, and `broken`, which never joins.
pub async fn start(world: &World, replicas: usize, spec: Value) -> (Host, Vec<Value>) {
    add_classes(world).await;
    world.deployment("pool", "small", replicas).await;
    edit(world, spec).await;
    let host = world.start_host().await;
    (host, converged(world, "small", replicas).await)
}

pub async fn add_classes(world: &World) {
    world.fake_class("small", json!({})).await;
    world.fake_class("large", json!({"size": "large"})).await;
    world.fake_class("broken", json!({"faults": {"neverJoins": true}})).await;
}

pub async fn edit(world: &World, spec: Value) {
    world.patch(Kind::MachineDeployment, "pool", json!({"spec": spec})).await;
}

pub async fn until_pool(world: &World, what: &str, is_so: impl Fn(&Value) -> bool) -> Value {
    world.until_object(Kind::MachineDeployment, "pool", what, is_so).await
}

/// Waits until the status says that the rollout is over, and checks that it is.
pub async fn converged(world: &World, class: &str, replicas: usize) -> Vec<Value> {
    until_pool(world, &format!("has {replicas} Machines of {class}"), |pool| {
        let counts = ["replicas", "updatedReplicas", "availableReplicas"];
        pool["spec"]["template"]["spec"]["class"]["name"] == class
            && pool["status"]["observedGeneration"] == pool["metadata"]["generation"]
            && condition(pool, "Progressing")["reason"] == "NewMachineSetAvailable"
            && counts
                .iter()
                .all(|count| pool["status"][count].as_u64().unwrap_or(0) == replicas as u64)
    })
    .await;
    let (machines, set) = (world.until_running(replicas).await, set_of(world, class).await);
    assert!(
        machines
            .iter()
            .all(|it| it["metadata"]["ownerReferences"][0]["uid"] == set["metadata"]["uid"])
    );
    machines
}

/// `Null` if there is none.
pub async fn set_of(world: &World, class: &str) -> Value {
    let mut sets = world.list(Kind::MachineSet).await.into_iter();
    sets.find(|set| set["spec"]["template"]["spec"]["class"]["name"] == class).unwrap_or_default()
}

/// `Null` if there is none.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(name).collect()
}

pub fn node_name(machine: &Value) -> &str {
    text(&machine["metadata"]["labels"]["node"])
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == key)
}

/// The extremes of a count over every state that a watch shows.
pub struct Gauge {
    extremes: Arc<Mutex<Extremes>>,
    watch: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extremes {
    pub most: usize,
    pub least_available: usize,
}

impl Gauge {
    /// Begins with the `count` objects that there are, which must all be available.
    pub async fn start(
        world: &World,
        kind: Kind,
        count: usize,
        is_available: fn(&Value) -> bool,
    ) -> Self {
        let extremes = Arc::new(Mutex::new(Extremes::default()));
        let (api, path, shared) =
            (world.api.clone(), kind.path(&world.namespace), extremes.clone());
        let mut objects = BTreeMap::new();
        let record = move |verb: &str, object: &Value| {
            let is_up = is_available(object) && object["metadata"]["deletionTimestamp"].is_null();
            match verb {
                "DELETED" => objects.remove(name(object)),
                _ => objects.insert(name(object).to_owned(), is_up),
            };
            let available = objects.values().filter(|is_up| **is_up).count();
            let mut seen = shared.lock().unwrap();
            seen.least_available =
                if seen.most < count { available } else { seen.least_available.min(available) };
            seen.most = seen.most.max(objects.len());
        };
        let watch = tokio::spawn(async move { api.watch(&path, record).await.expect("a watch") });
        let gauge = Self { extremes, watch: AbortOnDropHandle::new(watch) };
        until("the watch has begun", async || gauge.read().most == count).await;
        gauge
    }

    pub async fn of_machines(world: &World, count: usize) -> Self {
        Self::start(world, Kind::Machine, count, |machine| phase(machine) == "Running").await
    }

    pub fn read(&self) -> Extremes {
        assert!(!self.watch.is_finished(), "the watch has ended");
        *self.extremes.lock().unwrap()
    }
}
