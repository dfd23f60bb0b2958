//! One kubelet's Node and lease.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::state::{Boot, KubeletSettings, Shared};
use crate::api::{Api, Method, Refusal};
use crate::kind::Kind;

const RETRY: Duration = Duration::from_millis(250);
const LEASE_PERIOD: Duration = Duration::from_secs(10);

pub async fn run(api: Api, state: Shared, boot: Boot, settings: KubeletSettings) {
    sleep(settings.join_delay).await;
    while !state.lock().settings.joining {
        sleep(RETRY).await;
    }
    let node = loop {
        match register(&api, &boot, &settings.startup_taints).await {
            Ok(node) => break node,
            Err(error) => tracing::debug!(node = boot.node_name, "cannot register: {error:#}"),
        }
        sleep(RETRY).await;
    };
    if let Some(kubelet) = state.lock().kubelets.get_mut(&boot.node_name) {
        kubelet.registered = true;
    }
    if !settings.leases {
        return;
    }
    loop {
        let renewed = api.apply(&lease(&node)).await;
        sleep(if renewed.is_ok() { LEASE_PERIOD } else { RETRY * 4 }).await;
    }
}

pub async fn mourn(api: Api, node_name: String, delay: Duration) {
    sleep(delay).await;
    let silent = |kind| {
        let message = "The kubelet has stopped reporting.";
        json!({"type": kind, "status": "Unknown", "reason": "NodeStatusUnknown",
               "message": message, "lastTransitionTime": now()})
    };
    let patch = json!({"status": {"conditions": HEALTHY.map(|(kind, ..)| silent(kind))}});
    while let Err(error) = api.patch_lists(Kind::Node, &format!("{node_name}/status"), &patch).await
        && Refusal::status_of(&error) != Some(404)
    {
        sleep(RETRY).await;
    }
}

const HEALTHY: [(&str, &str, &str); 4] = [
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ("Ready", "True", "KubeletReady"),
];

async fn register(api: &Api, boot: &Boot, taints: &[Value]) -> Result<Value> {
    if let Some(token) = &boot.bootstrap_token {
        let who_am_i = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        api.with_token(token).send(Method::POST, who_am_i, Some(&json!({}))).await?;
    }
    let node = node(boot, taints);
    match api.create(&node).await {
        Err(error) if Refusal::status_of(&error) == Some(409) => {
            let status = json!({"status": {"conditions": node["status"]["conditions"]}});
            api.patch_lists(Kind::Node, &format!("{}/status", boot.node_name), &status).await
        }
        other => other,
    }
}

fn node(boot: &Boot, taints: &[Value]) -> Value {
    // A label's value is shorter than the longest Node name.
    let host_name = boot.node_name.split('.').next().filter(|name| name.len() < 64);
    let labels = host_name.map(|name| json!({"kubernetes.io/hostname": name}));
    let mut addresses = vec![json!({"type": "Hostname", "address": boot.node_name})];
    addresses.extend(boot.address.iter().map(|ip| json!({"type": "InternalIP", "address": ip})));
    let conditions = HEALTHY.map(|(kind, status, reason)| {
        json!({"type": kind, "status": status, "reason": reason, "message": "",
               "lastHeartbeatTime": now(), "lastTransitionTime": now()})
    });
    let size = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": boot.node_name, "labels": labels},
        "spec": {"providerID": boot.provider_id, "taints": taints},
        "status": {
            "addresses": addresses,
            "allocatable": size,
            "capacity": size,
            "conditions": conditions,
            "nodeInfo": {"kubeletVersion": "v1.34.0"},
        },
    })
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn lease(node: &Value) -> Value {
    let (name, uid) = (&node["metadata"]["name"], &node["metadata"]["uid"]);
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid});
    let renewed = format!("{:.6}", jiff::Timestamp::now());
    json!({
        "apiVersion": Kind::Lease.api_version(),
        "kind": "Lease",
        "metadata": {"name": name, "namespace": "kube-node-lease", "ownerReferences": [owner]},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renewed},
    })
}
