//! Small valid objects, to be varied with [`With::with`].

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

pub trait With {
    /// Applies a JSON merge patch.
    fn with(self, patch: Value) -> Value;
}

impl With for Value {
    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

/// A patch that sets one label, or with `Value::Null` removes it.
pub fn label(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"labels": {key: value.into()}}})
}

/// A patch that sets one annotation, or with `Value::Null` removes it.
pub fn annotation(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

/// A patch that sets one key of a Secret.
pub fn data(key: &str, text: &str) -> Value {
    json!({"data": {key: STANDARD.encode(text)}})
}

/// The cloud wants `accessKey`, and a kubelet joins only if its `token` is valid.
pub fn secret(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}})
        .with(data("accessKey", "open-sesame"))
        .with(data("userData", "token=<<BOOTSTRAP_TOKEN>> name=<<MACHINE_NAME>>"))
}

/// With the Secret `cloud`. `provider` may also be `Azure`. The driver reports each entry of
/// `providerSpec.errors`, and lists the VMs of all classes with an equal `providerSpec.cluster`.
pub fn class(name: &str) -> Value {
    ours("MachineClass", name).with(json!({
        "provider": "AWS",
        "providerSpec": {"cluster": "ours"},
        "secretRef": {"name": "cloud", "namespace": "default"},
    }))
}

/// Of the class `small`, with no owner.
pub fn machine(name: &str) -> Value {
    ours("Machine", name)
        .with(json!({"spec": {"class": {"kind": "MachineClass", "name": "small"}}}))
}

/// Of the class `small`. Its Machines have the label `name`.
pub fn set(name: &str, replicas: u32) -> Value {
    ours("MachineSet", name).with(json!({"spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"name": name}},
        "template": {
            "metadata": {"labels": {"name": name}},
            "spec": {"class": {"kind": "MachineClass", "name": "small"}},
        },
    }}))
}

/// Like [`set`], and rolls with a surge of 1 and none unavailable.
pub fn deployment(name: &str, replicas: u32) -> Value {
    set(name, replicas).with(json!({
        "kind": "MachineDeployment",
        "spec": {"strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0},
        }},
    }))
}

/// A patch that gives a set or deployment another class.
pub fn template_class(name: &str) -> Value {
    json!({"spec": {"template": {"spec": {"class": {"name": name}}}}})
}

/// What a backup, or a user who copies it, keeps of an object.
pub fn as_saved(object: &Value) -> Value {
    let meta = &object["metadata"];
    json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": {"name": meta["name"], "labels": meta["labels"], "annotations": meta["annotations"]},
        "spec": object["spec"],
    })
}

/// A Ready Node.
pub fn node(name: &str, provider_id: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name},
        "spec": {"providerID": provider_id},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// Running, with no controller and with its name as the label `app`. An empty `node` leaves it to
/// the scheduler. It stops within 2 s, or within the annotation `stops-in` (seconds).
pub fn pod(name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"nodeName": node, "terminationGracePeriodSeconds": 30},
        "status": {"phase": if node.is_empty() { "Pending" } else { "Running" }},
    })
}

/// A patch that gives a pod a controller. A `ReplicaSet` or `StatefulSet` replaces it when it goes.
pub fn controlled_by(kind: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "app", "uid": "app", "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

/// A patch that gives a pod the volumes made by [`crate::World::add_volume`].
pub fn mounting(claims: &[&str]) -> Value {
    let volume = |claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    json!({"spec": {"volumes": claims.iter().map(volume).collect::<Vec<_>>()}})
}

/// Over the pods with the label `app`. The world keeps its status.
pub fn budget(name: &str, app: &str, max_unavailable: u32) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": max_unavailable},
    })
}

fn ours(kind: &str, name: &str) -> Value {
    json!({"apiVersion": rootstock_api::API_VERSION, "kind": kind, "metadata": {"name": name}})
}
