//! Objects of the size and shape that busy clusters have.

use std::iter::repeat_with;

use rootstock_tests::harness::{Value, json};

const BLOB_BYTES: usize = 512 << 10;
const PODS_PER_WORKLOAD: usize = 20;
const CONTAINERS: [&str; 2] = ["main", "proxy"];
const SINCE: &str = "2025-01-01T00:00:00Z";

fn digest(seed: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    repeat_with(|| random.digit(16)).take(64).collect()
}

fn image(number: usize) -> String {
    format!("registry.invalid/platform/team-{}/service-{number}", number % 40)
}

/// A ReplicaSet's pod with a sidecar. With its status and field managers it is about 10 kB.
pub fn pod(number: usize, node: &str) -> Value {
    let workload = number / PODS_PER_WORKLOAD;
    let (app, hash) = (format!("service-{workload}"), digest(workload));
    let owner = format!("{app}-{}", &hash[..10]);
    let labels = json!({
        "app.kubernetes.io/name": app,
        "app.kubernetes.io/instance": format!("{app}-production"),
        "app.kubernetes.io/version": "1.24.3",
        "app.kubernetes.io/managed-by": "Helm",
        "networking.example.com/to-dns": "allowed",
        "pod-template-hash": hash[..10],
    });
    let annotations = json!({
        "checksum/config": hash,
        "network.example.com/container-id": digest(number),
        "prometheus.io/port": "9090",
        "prometheus.io/scrape": "true",
    });
    let uid = format!("00000000-0000-4000-8000-{workload:012}");
    let owners = json!([
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": uid, "controller": true},
    ]);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("{owner}-{number:05}"),
            "labels": labels,
            "annotations": annotations,
            "ownerReferences": owners,
        },
        "spec": {
            "nodeName": node,
            "containers": CONTAINERS.map(|name| container(name, workload)),
            "volumes": [
                {"name": "config", "configMap": {"name": app}},
                {"name": "tls", "secret": {"secretName": app}},
                {"name": "scratch", "emptyDir": {}},
            ],
        },
    })
}

fn container(name: &str, workload: usize) -> Value {
    let variable = |n| json!({"name": format!("SERVICE_SETTING_{n}"), "value": digest(n)[..32]});
    let mount = |name| json!({"name": name, "mountPath": format!("/var/run/service/{name}")});
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    json!({
        "name": name,
        "image": format!("{}:1.24.3", image(workload)),
        "args": ["--config=/var/run/service/config/settings.yaml", "--log-format=json"],
        "env": (0..10).map(variable).collect::<Value>(),
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "securityContext": {"allowPrivilegeEscalation": false, "runAsNonRoot": true},
        "volumeMounts": (["config", "tls", "scratch"].map(mount)),
    })
}

pub fn pod_status(number: usize) -> Value {
    let workload = number / PODS_PER_WORKLOAD;
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": SINCE}));
    let containers = CONTAINERS.map(|name| {
        json!({
            "name": name,
            "ready": true,
            "started": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": SINCE}},
            "containerID": format!("containerd://{}", digest(number)),
            "image": format!("{}:1.24.3", image(workload)),
            "imageID": format!("{}@sha256:{}", image(workload), digest(workload)),
        })
    });
    json!({
        "phase": "Running",
        "startTime": SINCE,
        "podIP": std::net::Ipv4Addr::from_bits(100 << 24 | number as u32),
        "conditions": conditions,
        "containerStatuses": containers,
    })
}

/// As in a Node's status.
pub fn images(count: usize) -> Value {
    let entry = |n| {
        let names = [format!("{}@sha256:{}", image(n), digest(n)), format!("{}:1.24.3", image(n))];
        json!({"names": names, "sizeBytes": 100_000_000 + n})
    };
    (0..count).map(entry).collect()
}

/// A large `Secret` or `ConfigMap` that nothing refers to.
pub fn blob(kind: &str, number: usize) -> Value {
    let field = if kind == "Secret" { "stringData" } else { "data" };
    json!({
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": format!("unrelated-{number}")},
        field: {"release": digest(number).repeat(BLOB_BYTES / 64)},
    })
}
