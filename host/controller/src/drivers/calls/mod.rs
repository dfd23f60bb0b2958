//! The path of one call: batching, pacing, the sandbox, and a check of the answer.

mod admission;
mod answer;
#[cfg(test)]
mod answer_tests;
mod batch;
mod pace;
mod pacer;
mod question;

use std::sync::Arc;

use jiff::Timestamp;
use rootstock_lifecycle::driver::{Call, Class, Code, Error, Request};
use rootstock_sandbox::{CallError, Fence, types};
use tokio_util::sync::CancellationToken;

use self::admission::Admitted;
pub use self::admission::no_driver;
use self::answer::Outcome;
use self::pacer::Lane;
use super::metrics::{Metrics, Operation};
use super::serving::Providers;

pub struct Caller {
    providers: Arc<Providers>,
    metrics: Arc<Metrics>,
    /// None in a dry run, which holds no lease and only reads.
    fence: Option<Fence>,
    stop: CancellationToken,
    pacer: pacer::Pacer,
    batches: batch::Batches,
}

impl Caller {
    pub fn new(
        providers: Arc<Providers>,
        metrics: Metrics,
        fence: Option<Fence>,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let (pacer, batches) = Default::default();
        Arc::new(Self { providers, metrics: Arc::new(metrics), fence, stop, pacer, batches })
    }

    pub async fn call(self: &Arc<Self>, call: Call) -> Outcome {
        if self.fence.is_none() && !call.request.only_reads() {
            let refusal = Error::new(Code::FailedPrecondition, "a dry run changes nothing");
            return Err(Error { nothing_done: true, ..refusal });
        }
        let lane = Lane {
            provider: call.class.provider.to_lowercase(),
            scope: call.throttle_scope,
            operation: operation(&call.request),
        };
        if let Request::Status(machine) = call.request {
            return batch::ask(self, lane, call.class, question::machine(machine)).await;
        }
        let admitted = self.admit(&lane).await?;
        // Boxed, so that the many calls which only wait stay small.
        let answer = Box::pin(self.run(&lane, &admitted, &call.class, call.request)).await;
        let mut outcome = answer.unwrap_or_else(|error| Err(self.failure(&lane, error)));
        self.count(&lane, &admitted, outcome.as_ref().err());
        self.pace(&lane, &admitted, std::slice::from_mut(&mut outcome));
        outcome
    }

    async fn run(
        &self,
        lane: &Lane,
        admitted: &Admitted,
        class: &Class,
        request: Request,
    ) -> Result<Outcome, CallError> {
        let (call, class) = (self.prepare(lane, admitted), &question::class(class));
        Ok(match request {
            Request::Validate => {
                let description = admitted.loaded.driver.description();
                Ok(answer::validated(description, call.validate_class(class).await?))
            }
            Request::Create { machine, user_data, known_absent, bootstrap_secret } => {
                let machine = &question::machine(machine);
                let launch =
                    &types::Launch { user_data: user_data.0, known_absent, ..<_>::default() };
                let call = call.hide(&bootstrap_secret.0);
                answer::created(machine, call.create_machine(class, machine, launch).await?)
            }
            Request::Initialize(machine) => {
                let machine = &question::machine(machine);
                answer::initialized(call.initialize_machine(class, machine).await?)
            }
            Request::Delete(machine) => {
                let machine = &question::machine(machine);
                answer::deleted(machine, call.delete_machine(class, machine).await?)
            }
            Request::List => answer::listed(call.list_machines(class).await?, Timestamp::now()),
            Request::VolumeIds(volumes) => {
                answer::volume_ids(volumes.len(), call.get_volume_ids(class, &volumes).await?)
            }
            Request::Status(_) => Err(Error::new(Code::Internal, "status is asked in batches")),
        })
    }

    /// One outcome for each Machine. Takes several calls if a swap has made batches smaller.
    async fn statuses(&self, lane: &Lane, class: &Class, asked: &[types::Machine]) -> Vec<Outcome> {
        let mut outcomes = Vec::with_capacity(asked.len());
        while outcomes.len() < asked.len() {
            let rest = &asked[outcomes.len()..];
            match self.admit(lane).await {
                Ok(admitted) => {
                    let largest = batch::largest_batch(admitted.loaded.driver.description());
                    let batch = &rest[..rest.len().min(largest)];
                    outcomes.extend(Box::pin(self.run_batch(lane, &admitted, class, batch)).await);
                }
                Err(error) => outcomes.resize(asked.len(), Err(error)),
            }
        }
        outcomes
    }

    async fn run_batch(
        &self,
        lane: &Lane,
        admitted: &Admitted,
        class: &Class,
        batch: &[types::Machine],
    ) -> Vec<Outcome> {
        let (call, class) = (self.prepare(lane, admitted), &question::class(class));
        let outcomes = match call.get_machine_status(class, batch).await {
            Ok(answers) => answer::statuses(batch, answers),
            Err(error) => Err(self.failure(lane, error)),
        };
        self.count(lane, admitted, outcomes.as_ref().err());
        let mut outcomes = outcomes.unwrap_or_else(|error| vec![Err(error); batch.len()]);
        self.pace(lane, admitted, &mut outcomes);
        outcomes
    }

    fn prepare<'a>(&self, lane: &Lane, admitted: &'a Admitted) -> rootstock_sandbox::Call<'a> {
        let (metrics, provider) = (self.metrics.clone(), lane.provider.clone());
        let call = admitted.loaded.driver.call(&admitted.loaded.grants);
        let call = call.observe(Arc::new(move |exchange| metrics.request(&provider, &exchange)));
        match &self.fence {
            Some(fence) => call.fence(fence.clone()),
            None => call,
        }
    }

    fn failure(&self, lane: &Lane, error: CallError) -> Error {
        if let CallError::Fault(fault) = &error {
            tracing::warn!(provider = lane.provider, operation = lane.operation.name(), "{fault}");
            self.metrics.fault(&lane.provider, fault.kind);
        }
        answer::error(error)
    }

    fn count(&self, lane: &Lane, admitted: &Admitted, error: Option<&Error>) {
        let code = error.map(|error| error.code);
        self.metrics.call(&lane.provider, lane.operation, admitted.begun.elapsed(), code);
    }

    /// Tells the pacer how one call went, and its throttled askers when to come back.
    fn pace(&self, lane: &Lane, admitted: &Admitted, outcomes: &mut [Outcome]) {
        let errors = outcomes.iter_mut().filter_map(|outcome| outcome.as_mut().err());
        let throttled: Vec<&mut Error> = errors.filter(|error| error.throttled).collect();
        let Some(asked) = throttled.iter().map(|error| error.retry_after).max() else {
            return self.pacer.accepted(lane, admitted.begun);
        };
        self.metrics.throttled(&lane.provider, lane.operation, "cloud");
        let after = self.pacer.throttled(lane, admitted.begun, asked);
        for error in throttled {
            error.retry_after = Some(after);
        }
    }
}

fn operation(request: &Request) -> Operation {
    match request {
        Request::Validate => Operation::Validate,
        Request::Create { .. } => Operation::Create,
        Request::Initialize(_) => Operation::Initialize,
        Request::Status(_) => Operation::Status,
        Request::Delete(_) => Operation::Delete,
        Request::List => Operation::List,
        Request::VolumeIds(_) => Operation::VolumeIds,
    }
}
