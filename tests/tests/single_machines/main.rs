//! Single Machines, end to end: the real binary, a real API server and the fake driver.

mod bad_input;
mod creation;
mod deletion;
mod drain;
mod health;
mod node_upkeep;
mod preservation;
mod published_driver;
mod sweep;

use rootstock_tests::harness::*;

const STARTUP_TAINT: &str = "node.machine.sapcloud.io/instance-not-ready";

/// A Machine of the class `small`, and the name of its Node.
async fn running_machine(world: &World) -> (String, String) {
    world.fake_class("small", json!({})).await;
    let machine = world.machine("m", "small").await;
    let node = node_of(&world.until_phase(&machine, "Running").await);
    (machine, node)
}

fn node_of(machine: &Value) -> String {
    text(&machine["metadata"]["labels"]["node"]).to_owned()
}

fn description(machine: &Value) -> &str {
    text(&machine["status"]["lastOperation"]["description"])
}

fn has_taint(node: &Value, key: &str) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == key)
}

fn condition<'a>(node: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = items(&node["status"]["conditions"]).iter();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

async fn until_described(world: &World, machine: &str, words: &str) -> Value {
    let what = format!("its status says {words:?}");
    world.until_object(Kind::Machine, machine, &what, |now| description(now).contains(words)).await
}

async fn until_warned(world: &World, about: &str, words: &str) {
    until(&format!("a Warning about {about} says {words:?}"), async || {
        let says =
            |event: &Value| event["type"] == "Warning" && text(&event["message"]).contains(words);
        world.events(about).await.iter().any(says)
    })
    .await;
}

/// A budget over the pod `app`, with the status that the disruption controller would give it.
async fn budget(world: &World, budget: &str, app: &str, healthy: u32, allowed: u32) {
    let applied = world
        .apply(json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": budget},
            "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}},
        }))
        .await;
    let status = json!({
        "observedGeneration": applied["metadata"]["generation"],
        "expectedPods": 2,
        "desiredHealthy": 1,
        "currentHealthy": healthy,
        "disruptionsAllowed": allowed,
    });
    world
        .patch(Kind::PodDisruptionBudget, &format!("{budget}/status"), json!({"status": status}))
        .await;
}

async fn is_undisturbed(world: &World, pod: &str) -> bool {
    let pod = world.get(Kind::Pod, pod).await;
    !pod.is_null() && pod["metadata"]["deletionTimestamp"].is_null()
}

async fn tokens_of(world: &World, machine: &str) -> Vec<Value> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let mut secrets = world.api.in_namespace("kube-system").list(Kind::Secret).await.unwrap();
    secrets.retain(|secret| {
        let description = BASE64_STANDARD.decode(text(&secret["data"]["description"])).unwrap();
        String::from_utf8_lossy(&description).contains(&format!("\"{machine}\""))
    });
    secrets
}
