//! Reading and writing a world's objects as JSON. Any failure fails the test.

use rootstock_devcluster::Kind;
use rootstock_devcluster::api::name;
use serde_json::{Value, json};

use super::manifests;
use super::wait::until;
use super::world::World;

/// A Machine's phase, or "".
pub fn phase(machine: &Value) -> &str {
    text(&machine["status"]["currentStatus"]["phase"])
}

/// A string's text; "" for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array's items; none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn done<T>(result: anyhow::Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("{error:#}"))
}

fn summary(machines: &[Value]) -> String {
    let line = |machine: &Value| {
        let operation = &machine["status"]["lastOperation"];
        format!("\n  {} {} {operation}", name(machine), phase(machine))
    };
    format!("{} Machines{}", machines.len(), machines.iter().map(line).collect::<String>())
}

impl World {
    /// Server-side apply, in this world's namespace unless the object names another.
    pub async fn apply(&self, object: Value) -> Value {
        done(self.api.apply(&object).await)
    }

    /// A JSON merge patch. `name` may end in a subresource, as in `NAME/status`.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        done(self.api.patch(kind, name, &patch).await)
    }

    /// `Null` if there is none, so that indexing into the answer always works.
    pub async fn get(&self, kind: Kind, name: &str) -> Value {
        done(self.api.get(kind, name).await).unwrap_or_default()
    }

    pub async fn exists(&self, kind: Kind, name: &str) -> bool {
        !self.get(kind, name).await.is_null()
    }

    /// For Nodes, only those of this world's kubelets.
    pub async fn list(&self, kind: Kind) -> Vec<Value> {
        let mut objects = done(self.api.list(kind).await);
        if kind == Kind::Node {
            let own = self.kubelets.node_names();
            objects.retain(|node| own.iter().any(|own| own == name(node)));
        }
        objects
    }

    /// Does not wait for finalizers.
    pub async fn delete(&self, kind: Kind, name: &str) {
        done(self.api.delete(kind, name).await);
    }

    /// The Events about objects of that name.
    pub async fn events(&self, about: &str) -> Vec<Value> {
        let mut events = self.list(Kind::Event).await;
        events.retain(|event| event["involvedObject"]["name"] == about);
        events
    }

    /// Sets one of a Node's conditions, as a problem detector would.
    pub async fn set_node_condition(&self, node: &str, kind: &str, status: &str) {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let condition = json!({"type": kind, "status": status, "lastTransitionTime": now});
        let patch = json!({"status": {"conditions": [condition]}});
        done(self.api.patch_lists(Kind::Node, &format!("{node}/status"), &patch).await);
    }

    /// Applies a class and a Secret of the same name, which also has user data.
    pub async fn class(&self, name: &str, provider: &str, spec: Value, secret: &[(&str, &str)]) {
        self.apply(manifests::secret(name, secret)).await;
        self.apply(manifests::class(name, provider, spec, &self.namespace, name)).await;
    }

    /// Applies a class of the fake provider, and `driver-fake` unless that ConfigMap exists.
    /// `drivers/fake/src/spec.rs` says what `spec` may hold.
    pub async fn fake_class(&self, name: &str, spec: Value) {
        if !self.exists(Kind::ConfigMap, "driver-fake").await {
            self.driver("fake", self.cloud.driver_settings(), None).await;
        }
        self.class(name, "fake", spec, &[]).await;
    }

    /// As if a Machine had once used it, so that the sweep lists its VMs.
    pub async fn mark_used(&self, class: &str) {
        let uid = self.get(Kind::MachineClass, class).await["metadata"]["uid"].take();
        let mark = json!({"metadata": {"annotations": {"rootstock.dev/used": uid}}});
        self.patch(Kind::MachineClass, class, mark).await;
    }

    /// Applies the ConfigMap `driver-PROVIDER`, with `settings` as its `driver.yaml`.
    pub async fn driver(&self, provider: &str, settings: Value, component: Option<&[u8]>) -> Value {
        self.apply(manifests::driver_config_map(provider, &settings, component)).await
    }

    /// Applies a single Machine, and gives its name: `name` made [unique](Self::unique).
    pub async fn machine(&self, name: &str, class: &str) -> String {
        let name = self.unique(name);
        self.apply(manifests::machine(&name, class)).await;
        name
    }

    pub async fn deployment(&self, name: &str, class: &str, replicas: usize) -> Value {
        self.apply(manifests::deployment(name, class, replicas)).await
    }

    pub async fn scale(&self, deployment: &str, replicas: usize) {
        self.patch(Kind::MachineDeployment, deployment, json!({"spec": {"replicas": replicas}}))
            .await;
    }

    /// Starts a rollout to another class.
    pub async fn roll(&self, deployment: &str, class: &str) {
        let patch = json!({"spec": {"template": {"spec": {"class": {"name": class}}}}});
        self.patch(Kind::MachineDeployment, deployment, patch).await;
    }

    /// Applies a pod that is bound to `node` and has the label `app: NAME`, and waits until it runs.
    pub async fn pod(&self, name: &str, node: &str) -> Value {
        self.pod_that_tolerates(name, node, &[]).await
    }

    pub async fn pod_that_tolerates(&self, name: &str, node: &str, taints: &[&str]) -> Value {
        let tolerations: Value =
            taints.iter().map(|key| json!({"key": key, "operator": "Exists"})).collect();
        self.apply(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": name}},
            "spec": {
                "nodeName": node,
                "tolerations": tolerations,
                "containers": [{"name": "main", "image": "none.invalid/app"}],
            },
        }))
        .await;
        self.until_object(Kind::Pod, name, "runs", |pod| pod["status"]["phase"] == "Running").await
    }

    /// Waits until the object (`Null` while there is none) is as `what` says, and gives it.
    pub async fn until_object(
        &self,
        kind: Kind,
        name: &str,
        what: &str,
        is_so: impl Fn(&Value) -> bool,
    ) -> Value {
        until(&format!("{kind:?} {name} {what}"), async || {
            let mut object = self.get(kind, name).await;
            if is_so(&object) {
                return Ok(object);
            }
            object.pointer_mut("/metadata/managedFields").map(Value::take);
            object.get_mut("binaryData").map(Value::take);
            Err(object)
        })
        .await
    }

    pub async fn until_gone(&self, kind: Kind, name: &str) {
        self.until_object(kind, name, "is gone", Value::is_null).await;
    }

    pub async fn until_phase(&self, machine: &str, wanted: &str) -> Value {
        let what = format!("is {wanted}");
        self.until_object(Kind::Machine, machine, &what, |machine| phase(machine) == wanted).await
    }

    /// Waits until the list of all Machines is as `what` says, and gives it.
    pub async fn until_machines(&self, what: &str, is_so: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        until(what, async || {
            let machines = self.list(Kind::Machine).await;
            if is_so(&machines) { Ok(machines) } else { Err(summary(&machines)) }
        })
        .await
    }

    /// Waits until there are exactly `count` Machines, all Running and none being deleted.
    pub async fn until_running(&self, count: usize) -> Vec<Value> {
        let runs = |machine: &Value| {
            phase(machine) == "Running" && machine["metadata"]["deletionTimestamp"].is_null()
        };
        let what = format!("exactly {count} Machines run");
        self.until_machines(&what, |all| all.len() == count && all.iter().all(runs)).await
    }
}
