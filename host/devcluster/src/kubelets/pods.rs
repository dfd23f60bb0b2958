//! Starts the pods that are bound to running kubelets, and finishes their deletion.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::node::now;
use super::state::{Shared, State};
use crate::api::{Api, Method, Refusal, name};
use crate::kind::Kind;

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Start,
    Stop,
}

#[derive(Clone)]
struct Chore {
    work: Work,
    since: Instant,
    pod: Value,
}

/// By the pod's UID.
type Chores = Mutex<BTreeMap<String, Chore>>;

pub async fn tend(api: Api, state: Shared) {
    let chores = Chores::default();
    let notice = async {
        loop {
            let _ = api.watch("/api/v1/pods", |event, pod| note(&chores, event, pod)).await;
            sleep(Duration::from_millis(500)).await;
        }
    };
    let perform = async {
        loop {
            sleep(Duration::from_millis(100)).await;
            perform_due(&api, &state, &chores).await;
        }
    };
    tokio::join!(notice, perform);
}

fn note(chores: &Chores, event: &str, pod: &Value) {
    let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
    let work = match pod["metadata"]["deletionGracePeriodSeconds"].as_u64() {
        _ if event == "DELETED" => None,
        // Only a finalizer holds it now.
        Some(0) => None,
        Some(_) => Some(Work::Stop),
        None => (pod["status"]["phase"] == "Pending").then_some(Work::Start),
    };
    let mut chores = chores.lock();
    let earlier = chores.remove(uid);
    if let Some(work) = work {
        let since = earlier.filter(|chore| chore.work == work).map(|chore| chore.since);
        let since = since.unwrap_or_else(Instant::now);
        chores.insert(uid.to_owned(), Chore { work, since, pod: pod.clone() });
    }
}

fn is_due(chore: &Chore, state: &State) -> bool {
    let kubelet = chore.pod["spec"]["nodeName"].as_str().and_then(|name| state.kubelets.get(name));
    kubelet.is_some_and(|kubelet| kubelet.running && kubelet.registered)
        && (chore.work == Work::Start || chore.since.elapsed() >= state.settings.pod_stop_delay)
}

async fn perform_due(api: &Api, state: &Shared, chores: &Chores) {
    let due: Vec<_> = {
        let state = state.lock();
        chores.lock().extract_if(.., |_, chore| is_due(chore, &state)).collect()
    };
    for (uid, chore) in due {
        if let Err(error) = perform(api, &chore).await
            && !matches!(Refusal::status_of(&error), Some(404 | 409 | 422))
        {
            chores.lock().entry(uid).or_insert(chore);
        }
    }
}

async fn perform(api: &Api, Chore { work, pod, .. }: &Chore) -> Result<Value> {
    let metadata = &pod["metadata"];
    let api = api.in_namespace(metadata["namespace"].as_str().unwrap_or_default());
    match work {
        Work::Start => {
            let conditions = ["Initialized", "ContainersReady", "Ready"]
                .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now()}));
            let patch = json!({
                "metadata": {"resourceVersion": metadata["resourceVersion"]},
                "status": {"phase": "Running", "startTime": now(), "conditions": conditions},
            });
            api.patch_lists(Kind::Pod, &format!("{}/status", name(pod)), &patch).await
        }
        Work::Stop => {
            let options =
                json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
            api.send(Method::DELETE, &api.path(Kind::Pod, name(pod)), Some(&options)).await
        }
    }
}
