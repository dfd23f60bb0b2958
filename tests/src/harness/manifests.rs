//! Ordinary objects for a fleet, without a namespace. They are JSON, to be changed at will.

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_api::API_VERSION;
pub use rootstock_devcluster::manifests::{driver_config_map, new_edition};
use serde_json::{Value, json};

/// Gives a simulated kubelet its bootstrap token.
pub const USER_DATA: &str = "machine=<<MACHINE_NAME>>\ntoken=<<BOOTSTRAP_TOKEN>>\n";

/// It has [`USER_DATA`] unless `entries` has other `userData`.
pub fn secret(name: &str, entries: &[(&str, &str)]) -> Value {
    let mut data = json!({});
    for (key, value) in [("userData", USER_DATA)].iter().chain(entries) {
        data[key] = BASE64_STANDARD.encode(value).into();
    }
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

/// Its `secretRef` names the Secret `secret` in `namespace`.
pub fn class(name: &str, provider: &str, spec: Value, namespace: &str, secret: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "MachineClass",
        "metadata": {"name": name},
        "provider": provider,
        "providerSpec": spec,
        "secretRef": {"name": secret, "namespace": namespace},
    })
}

pub fn machine(name: &str, class: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "Machine",
        "metadata": {"name": name},
        "spec": {"class": {"kind": "MachineClass", "name": class}},
    })
}

/// It rolls with a surge of one and none unavailable. Its Machines have the label `name`.
pub fn deployment(name: &str, class: &str, replicas: usize) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "MachineDeployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"name": name}},
            "strategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0},
            },
            "template": {
                "metadata": {"labels": {"name": name}},
                "spec": {"class": {"kind": "MachineClass", "name": class}},
            },
        },
    })
}
