//! Runs a call once it is admitted, and tells the pacer and the metrics how it went.

use std::sync::Arc;

use parking_lot::Mutex;
use rootstock_lifecycle::driver::{Answer, Class, Code, Error, Machine, Request, Vm};
use rootstock_sandbox::{FaultKind, FenceCheck};

use super::admission::{Admission, Admitted};
use super::pacer::Lane;
use crate::context::DriverContext;
use crate::interface::{Failure, Invocation, largest_batch};
use crate::metrics::Metrics;
use crate::serving::Routes;

/// Isolates three bad members of the largest batch, and bounds the cost when all are bad.
const MAX_SPLITS: usize = 32;

pub type Reply = Result<Option<Vm>, Error>;

/// What a call has reported as left of a budget that is running low.
type Scarcity = Arc<Mutex<Option<u32>>>;

pub struct Caller {
    pub admission: Admission,
    metrics: Arc<Metrics>,
    /// None in a dry run, which holds no lease and only reads.
    fence: Option<FenceCheck>,
    cluster_mark: String,
}

impl Caller {
    pub fn new(routes: Arc<Routes>, metrics: Metrics, context: &DriverContext) -> Self {
        let (metrics, (pacer, closed)) = (Arc::new(metrics), Default::default());
        let (fence, cluster_mark) = (context.fence.clone(), context.cluster_mark.clone());
        Self {
            admission: Admission { routes, metrics: metrics.clone(), pacer, closed },
            metrics,
            fence,
            cluster_mark,
        }
    }

    pub async fn call(
        &self,
        lane: &Lane,
        class: &Class,
        request: Request,
    ) -> Result<Answer, Error> {
        if self.fence.is_none() && !request.only_reads() {
            let refusal = Error::new(Code::FailedPrecondition, "a dry run changes nothing");
            return Err(Error { nothing_done: true, ..refusal });
        }
        let admitted = self.admission.admit(lane, &class.name).await?;
        // Boxed, so that the many calls which only wait stay small.
        let scarcity = Scarcity::default();
        let call = Box::pin(self.prepare(&admitted, class, &scarcity).ask(request));
        let mut reply = self.count(&admitted, call.await);
        self.conclude(&admitted, &scarcity, std::slice::from_mut(&mut reply));
        if let Ok(Answer::Validated(found)) = &mut reply {
            // A canary's answers must not stand for other classes, nor theirs for its own.
            let scopes = [&mut found.list_scope].into_iter().chain(&mut found.notice_scope);
            scopes.filter(|it| !it.is_empty()).for_each(|it| *it += &admitted.choice.canaries());
        }
        reply
    }

    /// One reply for each Machine. A batch that one of its members may have spoilt is halved.
    pub async fn statuses(&self, lane: &Lane, class: &Class, asked: &[Machine]) -> Vec<Reply> {
        let (mut replies, mut splits) = (Vec::with_capacity(asked.len()), 0);
        let mut batches = vec![asked];
        while let Some(batch) = batches.pop() {
            let admitted = match self.admission.admit(lane, &class.name).await {
                Ok(admitted) => admitted,
                Err(error) => {
                    replies.resize(asked.len(), Err(error));
                    break;
                }
            };
            // A swap may have made batches smaller.
            let (batch, rest) =
                batch.split_at(batch.len().min(largest_batch(&admitted.stack.driver)));
            batches.extend(Some(rest).filter(|rest| !rest.is_empty()));
            let scarcity = Scarcity::default();
            let result = Box::pin(self.prepare(&admitted, class, &scarcity).statuses(batch)).await;
            let is_spoilt = batch.len() > 1 && result.as_ref().is_err_and(may_be_one_members);
            let done = replies.len();
            match self.count(&admitted, result) {
                Ok(all) => replies.extend(all.into_iter().map(|vm| Ok(vm?))),
                Err(_) if is_spoilt && splits < MAX_SPLITS => {
                    let (first, second) = batch.split_at(batch.len() / 2);
                    batches.extend([second, first]);
                    splits += 1;
                }
                Err(error) => replies.resize(done + batch.len(), Err(error)),
            }
            self.conclude(&admitted, &scarcity, &mut replies[done..]);
        }
        replies
    }

    fn prepare<'a>(
        &'a self,
        admitted: &'a Admitted,
        class: &Class,
        scarcity: &Scarcity,
    ) -> Invocation<'a> {
        let (metrics, provider) = (self.metrics.clone(), admitted.lane.provider.clone());
        let mut new = Invocation::new(&admitted.stack.driver, admitted.stack.grants(), class)
            .for_cluster(&self.cluster_mark);
        new.call = new.call.observe(Arc::new(move |request| metrics.request(&provider, &request)));
        let scarcity = scarcity.clone();
        new.call = new.call.observe_rate_limits(Arc::new(move |remaining, limit| {
            *scarcity.lock() = Some(remaining).filter(|_| remaining < limit / 4);
        }));
        if let Some(fence) = &self.fence {
            new.call = new.call.fence(fence.clone());
        }
        new
    }

    fn count<T>(&self, admitted: &Admitted, result: Result<T, Failure>) -> Result<T, Error> {
        let Admitted { lane, begun, .. } = admitted;
        let provider = &lane.provider;
        if let Err(Failure::Fault(fault)) = &result {
            tracing::warn!(provider, operation = lane.operation, "{fault}");
            self.metrics.fault(provider, fault.kind);
        }
        let result = result.map_err(Error::from);
        let code = result.as_ref().err().map(|error| error.code);
        self.metrics.call(provider, lane.operation, begun.elapsed(), code);
        result
    }

    /// Tells the pacer and the routes how one call went, and its throttled askers when to come back.
    fn conclude<T>(
        &self,
        admitted: &Admitted,
        scarcity: &Scarcity,
        replies: &mut [Result<T, Error>],
    ) {
        let (lane, begun) = (admitted.lane, admitted.begun);
        let is_failure = |error: &Error| !error.throttled && error.code != Code::Unimplemented;
        let has_failed = replies.iter().any(|reply| reply.as_ref().is_err_and(is_failure));
        admitted.choice.servings().for_each(|serving| serving.count(has_failed));
        let errors = replies.iter_mut().filter_map(|reply| reply.as_mut().err());
        let throttled: Vec<&mut Error> = errors.filter(|error| error.throttled).collect();
        let Some(asked) = throttled.iter().map(|error| error.retry_after).max() else {
            return match *scarcity.lock() {
                Some(remaining) => self.admission.pacer.scarce(lane, begun, remaining),
                None => self.admission.pacer.accepted(lane, begun),
            };
        };
        self.metrics.throttled(&lane.provider, lane.operation, "cloud");
        let after = self.admission.pacer.throttled(lane, begun, asked);
        for error in throttled {
            error.retry_after = Some(after);
        }
    }
}

fn may_be_one_members(failure: &Failure) -> bool {
    match failure {
        Failure::Driver(error) => {
            let codes = [Code::InvalidArgument, Code::NotFound, Code::OutOfRange, Code::Internal];
            !error.throttled && codes.contains(&error.code)
        }
        Failure::Fault(fault) => !matches!(fault.kind, FaultKind::Timeout | FaultKind::Fenced),
        Failure::Invalid(_) | Failure::OtherVm(_) => true,
    }
}
