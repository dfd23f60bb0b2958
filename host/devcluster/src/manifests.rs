//! Ordinary objects for a fleet, without a namespace. They are JSON, to be changed at will.

use base64::prelude::{BASE64_STANDARD, Engine};
use rootstock_api::API_VERSION;
use serde_json::{Value, json};

/// Gives a kubelet of the fake cloud its bootstrap token.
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

/// The ConfigMap `driver-PROVIDER`, with `settings` as its `driver.yaml`. Without a component it
/// configures the built-in driver.
pub fn driver_config_map(provider: &str, settings: &Value, component: Option<&[u8]>) -> Value {
    let labels = json!({"rootstock.dev/driver": provider});
    let mut config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": format!("driver-{provider}"), "labels": labels},
        "data": {"driver.yaml": settings.to_string()},
    });
    if let Some(component) = component {
        config_map["binaryData"] = json!({"driver.wasm": BASE64_STANDARD.encode(component)});
    }
    config_map
}

/// The same component with another digest: it gains a custom section that holds `edition`.
pub fn new_edition(component: &[u8], edition: u32) -> Vec<u8> {
    const NAME: &[u8] = b"edition";
    const HEADER: [u8; 3] = [0, NAME.len() as u8 + 5, NAME.len() as u8];
    [component, &HEADER, NAME, &edition.to_le_bytes()].concat()
}
