//! Long operations: how they are announced, polled and ended.

use std::time::Instant;

use jiff::Timestamp;
use rootstock_devcluster::simulator::{Change, Refusal};
use serde_json::{Value, json};

use super::account::{Account, Operation, SUBSCRIPTION};
use super::call::{Call, Kind, Outcome, Reply, Request, details};

impl Account {
    /// Starts the request's operation, which cancels one that is under way on the same resource.
    pub(super) fn begin(&mut self, request: &Request, reply: Reply) -> Reply {
        let target = request.path().to_lowercase();
        for earlier in self.operations.iter_mut().filter(|earlier| earlier.target == target) {
            if earlier.status == "InProgress" {
                earlier.status = "Canceled";
                earlier.failure = Some(Refusal::new(409, "OperationPreempted", "Preempted."));
            }
        }
        let nth = self.requests.iter().filter(|it| it.call == request.call).count() + 1;
        let failure = self.late_failures.iter().find(|it| (it.0, it.1) == (request.call, nth));
        let number = self.operations.len();
        self.operations.push(Operation {
            target,
            deletes: matches!(request.call, Call::Delete(_)),
            due: Instant::now() + self.settings.operation_time,
            failure: failure.map(|it| it.2.clone()),
            status: "InProgress",
        });
        self.announce(number, reply)
    }

    fn announce(&self, number: usize, mut reply: Reply) -> Reply {
        let by_location = reply.status == 202;
        if by_location {
            reply = reply.with("location", self.poll_url("operationResults", number));
        }
        if !(by_location && self.settings.location_polling) {
            reply = reply.with("azure-asyncoperation", self.poll_url("operations", number));
        }
        reply.with("retry-after", self.settings.poll_interval)
    }

    fn poll_url(&self, collection: &str, number: usize) -> String {
        // Azure signs these URLs, which makes them about this long.
        let signature = "s".repeat(4000);
        let path = format!("subscriptions/{SUBSCRIPTION}/{collection}/{number}");
        format!("{}/{path}?api-version=2023-09-01&s={signature}", self.url)
    }

    pub(super) fn poll(&self, request: &Request) -> Outcome {
        let found = request.name().parse().ok().and_then(|at: usize| self.operations.get(at));
        let operation = found.ok_or(Refusal::new(404, "NotFound", "No such operation."))?;
        let pending = operation.status == "InProgress";
        let failure = operation.failure.as_ref().filter(|_| !pending);
        let reply = match failure {
            _ if request.segments[2] == "operations" => {
                let mut body = json!({"name": request.name(), "status": operation.status});
                if let Some(refusal) = failure {
                    body["error"] = details(refusal);
                }
                Reply::new(200, body)
            }
            Some(refusal) => return Err(refusal.clone()),
            None if pending => Reply::new(202, Value::Null),
            None => {
                let result = self.find(&operation.target).map(|resource| resource.show(false));
                Reply::new(200, result.unwrap_or_default())
            }
        };
        Ok(if pending { reply.with("retry-after", self.settings.poll_interval) } else { reply })
    }

    /// Ends the operations whose time has come.
    pub(super) fn settle(&mut self) {
        let now = Instant::now();
        for index in 0..self.operations.len() {
            let operation = &mut self.operations[index];
            if operation.status != "InProgress" || operation.due > now {
                continue;
            }
            operation.status = if operation.failure.is_some() { "Failed" } else { "Succeeded" };
            let (target, failure) = (operation.target.clone(), operation.failure.clone());
            if operation.deletes && failure.is_none() {
                self.remove(&target, Change::Terminated);
            } else if !operation.deletes && failure.is_some() && self.settings.failures_vanish {
                self.remove(&target, Change::Vanished);
            } else {
                self.conclude(&target, failure);
            }
        }
    }

    fn conclude(&mut self, target: &str, failure: Option<Refusal>) {
        self.edit(target, |resource| {
            if resource.kind == Kind::Vm && resource.provisioning_state == "Creating" {
                resource.power = failure.is_none().then(|| "running".into());
            }
            resource.provisioning_state = if failure.is_some() { "Failed" } else { "Succeeded" };
            resource.failure = failure.map(|refusal| (refusal, Timestamp::now()));
        });
    }
}
