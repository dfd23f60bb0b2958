//! Serves the host's requests.

use rootstock_lifecycle::{Action, ApiError, Kind, Outcome, Part, Target};
use serde_json::json;

use super::{Api, Reach, Stored, key, refusal};

impl Api {
    pub(crate) fn serve(&mut self, action: &Action) -> Outcome {
        self.serving_host = true;
        let outcome = self.outcome(action).unwrap_or_else(Outcome::Failed);
        self.serving_host = false;
        outcome
    }

    fn outcome(&mut self, action: &Action) -> Result<Outcome, ApiError> {
        let whole = |stored: &Stored| Outcome::Object(stored.object.clone());
        Ok(match action {
            Action::Create { target, body } => {
                whole(&*self.create(target.kind, body.0.clone(), Reach::Main)?)
            }
            Action::Patch { target, part, patch } => {
                let reach = if *part == Part::Main { Reach::Main } else { Reach::Status };
                whole(&*self.patch(target.kind, &key_of(target), patch, reach)?)
            }
            Action::Delete { target, version, grace_seconds } => {
                let found = self.find(target.kind, &key_of(target))?;
                if version.as_ref().is_some_and(|version| *version != found.meta().resource_version)
                {
                    return Err(refusal(409, "Precondition failed: the object has been modified"));
                }
                let left =
                    self.delete(target.kind, &key_of(target), &target.uid, *grace_seconds)?;
                let held = left.filter(|stored| !stored.meta().finalizers.is_empty());
                held.map_or(Outcome::Done, |stored| whole(&stored))
            }
            Action::Evict(target) => self.evict(target).map(|()| Outcome::Done)?,
            Action::Read(target) => whole(&*self.find(target.kind, &key_of(target))?),
            Action::ListPods { node } => {
                let is_there =
                    |stored: &Stored| stored.pod().is_some_and(|pod| pod.spec.node_name == *node);
                let pods = self.all(Kind::Pod).filter(|stored| is_there(stored));
                Outcome::Objects(pods.map(|stored| stored.object.clone()).collect())
            }
            Action::ListMachines => Outcome::Objects(
                self.all(Kind::Machine).map(|stored| stored.object.clone()).collect(),
            ),
            Action::ListSigningRequests => Outcome::SigningRequests(self.signing_requests.clone()),
            Action::Probe(_) => Outcome::Done,
            Action::Driver(_) => unreachable!("the cloud answers driver calls"),
        })
    }

    fn evict(&mut self, target: &Target) -> Result<(), ApiError> {
        let pod = self.find_by_uid(Kind::Pod, &key_of(target), &target.uid)?;
        if pod.json["status"]["phase"] == "Running" && !pod.meta().is_deleting() {
            self.spend_budget(&pod)?;
        }
        self.delete(Kind::Pod, &pod.key, "", None).map(drop)
    }

    fn spend_budget(&mut self, pod: &Stored) -> Result<(), ApiError> {
        let budgets: Vec<_> =
            self.budgets().filter(|budget| covers(budget, pod.meta())).cloned().collect();
        match budgets.as_slice() {
            [] => Ok(()),
            [budget] if budget.status.disruptions_allowed > 0 => {
                let key = key(Kind::Budget, &budget.metadata.namespace, &budget.metadata.name);
                let spent = json!({"status": {"disruptionsAllowed": budget.status.disruptions_allowed - 1}});
                self.patch(Kind::Budget, &key, &spent, Reach::Status).map(drop)
            }
            [_] => Err(refusal(
                429,
                "Cannot evict pod as it would violate the pod's disruption budget.",
            )),
            _ => Err(refusal(
                500,
                "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
            )),
        }
    }
}

pub(crate) fn covers(budget: &rootstock_api::Budget, pod: &rootstock_api::Meta) -> bool {
    budget.metadata.namespace == pod.namespace
        && budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}

fn key_of(target: &Target) -> String {
    key(target.kind, &target.namespace, &target.name)
}
