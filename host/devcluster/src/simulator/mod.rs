//! What all simulated clouds share. A cloud passes each request through [`Simulator::serve`], and
//! tells the [`Audit`] of each VM's start and end.

mod audit;
mod call;
mod faults;
mod server;

use std::sync::Arc;
use std::time::Duration;

pub use audit::{Audit, Change, Vm};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
pub use call::{Call, Calls, Operation, Refusal};
pub use faults::Fault;
use faults::Rule;
use parking_lot::Mutex;
pub use server::Server;

use crate::kubelets::Kubelets;

/// A handle that any thread may use.
#[derive(Clone)]
pub struct Simulator {
    pub audit: Audit,
    throttled: Refusal,
    rules: Arc<Mutex<Vec<Rule>>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Simulator {
    /// `throttled` is how this cloud says that calls come too fast.
    pub fn new(throttled: Refusal, kubelets: Option<Kubelets>) -> Self {
        let (rules, calls) = Default::default();
        Self { audit: Audit::new(kubelets), throttled, rules, calls }
    }

    /// Until [`Self::mend`].
    pub fn inject(&self, calls: impl Calls, fault: Fault) {
        self.inject_times(usize::MAX, calls, fault);
    }

    pub fn inject_times(&self, times: usize, calls: impl Calls, fault: Fault) {
        self.rules.lock().push(Rule::new(times, calls, fault));
    }

    /// Ends every fault.
    pub fn mend(&self) {
        self.rules.lock().clear();
    }

    /// All that have arrived, whatever became of them.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    pub fn count(&self, calls: impl Calls) -> usize {
        self.calls.lock().iter().filter(|call| calls.include(call)).count()
    }

    /// `perform` is given the call's lag, or the refusal that a fault has for it.
    pub async fn serve(
        &self,
        call: Call,
        perform: impl FnOnce(Result<Duration, Refusal>) -> Result<Response, Refusal> + Send + 'static,
        refuse: impl FnOnce(Refusal) -> Response,
    ) -> Response {
        let effects = faults::apply(&mut self.rules.lock(), &call, &self.throttled);
        let (calls, index) = (self.calls.clone(), {
            let mut calls = self.calls.lock();
            calls.push(call);
            calls.len() - 1
        });
        // In a task of its own, since a request takes effect even if its sender has gone.
        let outcome = tokio::spawn(async move {
            pause(effects.request_delay).await;
            let outcome = perform(effects.refusal.map_or(Ok(effects.lag), Err));
            outcome.inspect_err(|refusal| calls.lock()[index].refusal = Some(refusal.clone()))
        });
        let outcome = outcome.await.ok().filter(|_| !effects.loses_reply);
        pause(effects.reply_delay).await;
        outcome.map_or_else(lost_reply, |outcome| outcome.unwrap_or_else(refuse))
    }
}

/// Breaks the connection.
pub fn lost_reply() -> Response {
    let broken = Err::<Vec<u8>, _>(std::io::Error::from(std::io::ErrorKind::ConnectionReset));
    Body::from_stream(futures::stream::iter([broken])).into_response()
}

/// Even a sleep of no time would last until the timer's next millisecond.
async fn pause(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}
