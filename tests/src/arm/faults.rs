//! Faults that a test arranges, and throttling.

use std::time::Instant;

use super::call::{Call, Refusal, Request};
use super::graph;

#[derive(Clone, Debug)]
pub enum Effect {
    /// Nothing happens, and the caller is told so.
    Refuse(Refusal),
    /// The request is accepted and its operation fails, which leaves the resource `Failed`.
    FailLater(Refusal),
    /// The same, but a resource that was being made is removed.
    FailAndVanish(Refusal),
    /// The request takes effect and is answered with a 500.
    LoseReply,
    /// The request takes effect and is never answered.
    Stall,
}

#[derive(Clone, Debug)]
pub struct Fault {
    call: Call,
    effect: Effect,
    spared: usize,
    remaining: usize,
    page: Option<usize>,
}

impl Fault {
    /// Strikes the next such call.
    pub fn on(call: Call, effect: Effect) -> Self {
        Self { call, effect, spared: 0, remaining: 1, page: None }
    }

    /// Lets this many calls pass first.
    pub fn after(self, spared: usize) -> Self {
        Self { spared, ..self }
    }

    /// Strikes only this page of a query, counted from 1.
    pub fn on_page(self, page: usize) -> Self {
        Self { page: Some(page), ..self }
    }

    pub fn times(self, remaining: usize) -> Self {
        Self { remaining, ..self }
    }

    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }
}

pub(super) fn strike(faults: &mut Vec<Fault>, request: &Request) -> Option<Effect> {
    let page = graph::page_number(request);
    let fits =
        |fault: &Fault| fault.call == request.call && fault.page.is_none_or(|it| Some(it) == page);
    let index = faults.iter().position(fits)?;
    let fault = &mut faults[index];
    if fault.spared > 0 {
        fault.spared -= 1;
        return None;
    }
    fault.remaining = fault.remaining.saturating_sub(1);
    Some(if fault.remaining == 0 { faults.remove(index).effect } else { fault.effect.clone() })
}

/// A token bucket over all ARM requests.
#[derive(Debug)]
pub(super) struct Bucket {
    size: f64,
    per_second: f64,
    level: f64,
    filled: Instant,
}

impl Bucket {
    pub fn new(size: u32, per_second: f64) -> Self {
        Self { size: size.into(), per_second, level: size.into(), filled: Instant::now() }
    }

    pub fn take(&mut self) -> Result<(), Refusal> {
        let refill = self.filled.elapsed().as_secs_f64() * self.per_second;
        self.level = self.size.min(self.level + refill);
        self.filled = Instant::now();
        if self.level >= 1.0 {
            self.level -= 1.0;
            return Ok(());
        }
        let wait = ((1.0 - self.level) / self.per_second).ceil() as u64;
        let refusal = Refusal::new(429, "SubscriptionRequestsThrottled", "Too many requests.");
        Err(Refusal { retry_after: Some(wait), ..refusal })
    }
}
