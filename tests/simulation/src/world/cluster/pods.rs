//! Pods are scheduled, start, stop, are replaced, and count towards their budgets.

use std::rc::Rc;

use rootstock_api::Node;
use rootstock_lifecycle::Kind;
use serde_json::json;

use crate::api::{Change, Reach, Stored, covers};
use crate::objects::With;
use crate::{World, mins, secs};

pub(super) fn takes_pods(node: &Node) -> bool {
    node.is_ready()
        && !node.spec.unschedulable
        && node.spec.taints.iter().all(|taint| taint.effect == "PreferNoSchedule")
}

fn node_name(pod: &Stored) -> &str {
    pod.pod().map_or("", |pod| &pod.spec.node_name)
}

impl World {
    pub(super) fn pod_changed(&mut self, change: &Change) {
        let was_deleting = change.before.as_ref().is_some_and(|pod| pod.meta().is_deleting());
        if change.removed {
            self.replace(&change.after);
        } else if change.after.meta().is_deleting() && !was_deleting {
            self.stop(change.after.clone());
        }
    }

    /// A kubelet that comes back ends the pods that were deleted while it was away.
    pub(super) fn finish_stopped_pods(&mut self, node: &str) {
        for pod in self.pods_on(node).into_iter().filter(|pod| pod.meta().is_deleting()) {
            self.stop(pod);
        }
    }

    pub(super) fn forget_pods_of(&mut self, node: String) {
        if self.api.pods().next().is_none() {
            return;
        }
        self.after(mins(1), move |world| {
            if world.api.node(&node).is_none() {
                for pod in world.pods_on(&node) {
                    world.api.delete(Kind::Pod, &pod.key, "", Some(0)).ok();
                }
            }
        });
    }

    pub(super) fn schedule_pods(&mut self) {
        for pod in self.pods_on("") {
            let load = |node: &Node| {
                self.api.pods().filter(|pod| pod.spec.node_name == node.metadata.name).count()
            };
            let best = self
                .api
                .nodes()
                .filter(|node| takes_pods(node))
                .min_by_key(|node| (node.spec.taints.len(), load(node)));
            let Some(node) = best.map(|node| node.metadata.name.clone()) else { return };
            self.update(Kind::Pod, &pod.key, &json!({"spec": {"nodeName": node}}));
            self.after(self.cluster.pod_start_time, move |world| {
                if world.api.still_has(&pod) {
                    world.update(Kind::Pod, &pod.key, &json!({"status": {"phase": "Running"}}));
                }
            });
        }
    }

    pub(super) fn count_budgets(&mut self) {
        for stored in self.api.all(Kind::Budget).cloned().collect::<Vec<_>>() {
            let Some(budget) = stored.budget() else { continue };
            let pods = || self.api.all(Kind::Pod).filter(|pod| covers(budget, pod.meta()));
            let expected = pods().count() as i64;
            let healthy = pods().filter(|pod| self.is_healthy(pod)).count() as i64;
            let spec = &stored.json["spec"];
            let by_maximum = || expected - spec["maxUnavailable"].as_i64().unwrap_or(0);
            let allowed =
                (healthy - spec["minAvailable"].as_i64().unwrap_or_else(by_maximum).max(0)).max(0);
            let old = &budget.status;
            let known =
                [old.expected_pods, old.current_healthy, old.disruptions_allowed].map(i64::from);
            if known != [expected, healthy, allowed]
                || old.observed_generation != budget.metadata.generation
            {
                let status = json!({"status": {
                    "observedGeneration": budget.metadata.generation,
                    "expectedPods": expected,
                    "currentHealthy": healthy,
                    "disruptionsAllowed": allowed,
                }});
                self.update(Kind::Budget, &stored.key, &status);
            }
        }
    }

    fn is_healthy(&self, pod: &Stored) -> bool {
        pod.json["status"]["phase"] == "Running"
            && !pod.meta().is_deleting()
            && self.api.node(node_name(pod)).is_some_and(|node| node.is_ready())
    }

    fn pods_on(&self, node: &str) -> Vec<Rc<Stored>> {
        self.api.all(Kind::Pod).filter(|pod| node_name(pod) == node).cloned().collect()
    }

    fn stop(&mut self, pod: Rc<Stored>) {
        let meta = &pod.json["metadata"];
        let grace = meta["deletionGracePeriodSeconds"].as_u64().unwrap_or(0);
        let own = meta["annotations"]["stops-in"].as_str().and_then(|seconds| seconds.parse().ok());
        self.after(secs(own.unwrap_or(grace.min(2))), move |world| {
            if world.kubelet_works(node_name(&pod)) {
                world.api.delete(Kind::Pod, &pod.key, &pod.meta().uid, Some(0)).ok();
            }
        });
    }

    fn replace(&mut self, gone: &Stored) {
        let name = match gone.meta().controller().map(|owner| owner.kind.as_str()) {
            Some("StatefulSet") => gone.meta().name.clone(),
            Some("ReplicaSet") => {
                format!("{}-{}", gone.meta().label("app").unwrap_or("pod"), self.api.version)
            }
            _ => return,
        };
        let successor = gone.json.clone().with(json!({
            "metadata": {
                "name": name,
                "creationTimestamp": null,
                "deletionTimestamp": null,
                "deletionGracePeriodSeconds": null,
            },
            "spec": {"nodeName": ""},
            "status": {"phase": "Pending"},
        }));
        self.api.create(Kind::Pod, successor, Reach::Whole).ok();
    }
}
