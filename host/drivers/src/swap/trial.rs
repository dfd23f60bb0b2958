//! Asks a candidate about the live fleet, and the serving driver about whatever it finds alarming.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::anyhow;
use rootstock_api::{NodeCondition, keys};
use rootstock_lifecycle::driver::{Answer, Class, Code, Error, Machine, Request, Vm, VmState};
use rootstock_lifecycle::vm_key;

use crate::choice::Choice;
use crate::context::DriverContext;
use crate::install::{Refusal, Stack};
use crate::interface::{Invocation, largest_batch};

/// For each class. A driver without batches is tried on a sample.
const MAX_STATUS_CALLS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(20);
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);
const WAY_OUT: &str =
    "To override that, install it with --skip-trial, or set skipTrial in driver.yaml to its digest";

#[derive(Default)]
pub struct Fleet {
    /// By class, the Machines whose Nodes are Ready.
    ready: BTreeMap<String, Vec<Machine>>,
    /// The VMs that Machines have, and the names of those that have none yet.
    claimed: BTreeSet<String>,
}

impl Fleet {
    pub fn of(machines: Vec<rootstock_api::Machine>) -> Self {
        let is_ready = |it: &NodeCondition| it.kind == "Ready" && it.status == keys::TRUE;
        let mut fleet = Self::default();
        for machine in machines {
            let id = machine.provider_id();
            fleet.claimed.insert(id.map_or((&machine.metadata.name).into(), vm_key).into());
            if id.is_some()
                && !machine.metadata.is_deleting()
                && machine.status.conditions.iter().any(is_ready)
            {
                fleet
                    .ready
                    .entry(machine.spec.class.name.clone())
                    .or_default()
                    .push(Machine::of(&machine));
            }
        }
        fleet
    }
}

pub struct Trial<'a> {
    pub context: &'a DriverContext,
    pub class: &'a Class,
    pub candidate: Stack,
    pub serving: &'a Choice,
}

impl Trial<'_> {
    /// `listed` has the scopes whose listings have been tried.
    pub async fn run(&self, fleet: &Fleet, listed: &mut Vec<String>) -> Result<(), Refusal> {
        let ready = fleet.ready.get(&self.class.name).map_or(&[][..], Vec::as_slice);
        for batch in ready.chunks(largest_batch(&self.candidate.driver)).take(MAX_STATUS_CALLS) {
            if !self.try_status(batch).await? {
                break;
            }
        }
        let Ok(Answer::Validated(found)) = self.ask(&self.candidate, Request::Validate).await
        else {
            return Ok(());
        };
        if found.list_scope.is_empty() || !listed.contains(&found.list_scope) {
            listed.push(found.list_scope);
            self.try_listing(fleet).await?;
        }
        Ok(())
    }

    /// False if the candidate gave no answer, which is no evidence against it.
    async fn try_status(&self, batch: &[Machine]) -> Result<bool, Refusal> {
        let is_live = |vm: &Option<Vm>| vm.as_ref().is_some_and(|vm| vm.state != VmState::Terminal);
        let those = |answers: Vec<(Machine, Option<Vm>)>, live: bool| {
            Vec::from_iter(
                answers.into_iter().filter(|(_, vm)| is_live(vm) == live).map(|(it, _)| it),
            )
        };
        let answers = self.statuses(&self.candidate, batch).await;
        let doubtful =
            answers.clone().map_or_else(|_| batch[..1].to_vec(), |answers| those(answers, false));
        let serving = if doubtful.is_empty() { None } else { self.serving.stack().await.ok() };
        let Some(serving) = serving else { return Ok(answers.is_ok()) };
        let seen = match (self.statuses(&serving, &doubtful).await, answers) {
            (_, Err(error)) if error.throttled => return Err(self.delay(&error)),
            (Err(error), Err(own)) if may_pass(&error) && may_pass(&own) => {
                return Err(self.delay(&error));
            }
            (Err(error), Ok(_)) if may_pass(&error) => return Err(self.delay(&error)),
            (Ok(seen), Ok(_)) => those(seen, true),
            _ => return Ok(false),
        };
        // Asked again, as a VM may have come into view between the two.
        let again =
            self.statuses(&self.candidate, &seen).await.map_err(|error| self.delay(&error))?;
        let Some((machine, vm)) = again.into_iter().find(|(_, vm)| !is_live(vm)) else {
            return Ok(true);
        };
        Err(self.refusal(format!(
            "it calls the VM of Machine {} {}, which the serving driver sees and whose Node is Ready",
            machine.name,
            if vm.is_some() { "terminal" } else { "absent" }
        )))
    }

    async fn try_listing(&self, fleet: &Fleet) -> Result<(), Refusal> {
        let mut extra = match self.unclaimed(&self.candidate, fleet).await {
            Ok(unclaimed) if !unclaimed.is_empty() => unclaimed,
            Err(error) if error.throttled => return Err(self.delay(&error)),
            _ => return Ok(()),
        };
        let Ok(serving) = self.serving.stack().await else { return Ok(()) };
        match self.unclaimed(&serving, fleet).await {
            Ok(known) => extra.retain(|key, _| !known.contains_key(key)),
            Err(error) if may_pass(&error) => return Err(self.delay(&error)),
            Err(_) => return Ok(()),
        }
        if !extra.is_empty() {
            // Asked again, as a VM may have ended between the two.
            let again =
                self.unclaimed(&self.candidate, fleet).await.map_err(|error| self.delay(&error))?;
            extra.retain(|key, _| again.contains_key(key));
        }
        extra.values().next().map_or(Ok(()), |id| {
            let count = extra.len();
            Err(self.refusal(format!(
                "it lists VMs that the serving driver does not, and that the sweep might end ({count}, such as {id})"
            )))
        })
    }

    /// The provider IDs of the listed VMs that no Machine has, by their keys.
    async fn unclaimed(
        &self,
        stack: &Stack,
        fleet: &Fleet,
    ) -> Result<BTreeMap<String, String>, Error> {
        let Answer::Listed(mut vms) = self.ask(stack, Request::List).await? else {
            return Ok(BTreeMap::new());
        };
        vms.retain(|vm| vm.state != VmState::Terminal && !fleet.claimed.contains(&vm.machine_name));
        let entries =
            vms.into_iter().map(|vm| (vm_key(&vm.provider_id).into_owned(), vm.provider_id));
        Ok(entries.filter(|(key, _)| !fleet.claimed.contains(key)).collect())
    }

    /// Those that were answered for.
    async fn statuses(
        &self,
        stack: &Stack,
        machines: &[Machine],
    ) -> Result<Vec<(Machine, Option<Vm>)>, Error> {
        let mut answered = Vec::new();
        for batch in machines.chunks(largest_batch(&stack.driver)).take(MAX_STATUS_CALLS) {
            if let Answer::Surveyed(answers) =
                self.ask(stack, Request::Survey(batch.to_vec())).await?
            {
                answered.extend(
                    batch.iter().zip(answers).filter_map(|(it, vm)| Some((it.clone(), vm.ok()?))),
                );
            }
        }
        Ok(answered)
    }

    async fn ask(&self, stack: &Stack, request: Request) -> Result<Answer, Error> {
        let mut grants = stack.grants().clone();
        grants.limits.timeout = grants.limits.timeout.min(PATIENCE);
        let mut attempts = 0;
        loop {
            let mut call = Invocation::new(&stack.driver, &grants, self.class)
                .for_cluster(&self.context.cluster_mark);
            call.call =
                self.context.fence.iter().cloned().fold(call.call, |call, fence| call.fence(fence));
            let error = match call.ask(request.clone()).await {
                Ok(Answer::Surveyed(all)) if all.iter().all(Result::is_err) => {
                    all.into_iter().find_map(Result::err)
                }
                Ok(answer) => return Ok(answer),
                Err(failure) => Some(failure.into()),
            };
            let error = error.unwrap_or_else(|| Error::new(Code::Internal, "nothing was asked"));
            attempts += 1;
            if error.code != Code::Unavailable || attempts == ATTEMPTS {
                return Err(error);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn refusal(&self, why: String) -> Refusal {
        Refusal::lasting(anyhow!(
            "it fails its trial on MachineClass {}: {why}. {WAY_OUT}",
            self.class.name
        ))
    }

    fn delay(&self, error: &Error) -> Refusal {
        let class = &self.class.name;
        Refusal::passing(anyhow!(
            "its trial on MachineClass {class} waits for the cloud ({}). {WAY_OUT}",
            error.code
        ))
    }
}

/// A lost lease shows as `Aborted`.
fn may_pass(error: &Error) -> bool {
    error.throttled
        || matches!(error.code, Code::Unavailable | Code::DeadlineExceeded | Code::Aborted)
}
