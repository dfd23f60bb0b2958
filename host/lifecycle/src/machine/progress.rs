//! What a Machine waits for between two driver calls, and how that reaches status and Events.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{OperationState, OperationType};

use super::pass::Pass;
use crate::backoff::doubling;
use crate::driver::{Code, Error, StepState};

pub(super) const CREATE: &str = "create";
pub(super) const INITIALIZE: &str = "initialize";
pub(super) const DELETE: &str = "delete";

const STATE_PREFIX: &str = "rootstock/";
const SHORTEST_WAIT: Duration = Duration::from_millis(200);
/// Gardener takes one `Failed` operation as an error of the pool, so a blip is not shown as one.
const BLIPS: u32 = 2;
const SAME_ERROR_REFRESH: Duration = Duration::from_mins(30);
const WAIT_WORTH_AN_EVENT: Duration = Duration::from_mins(1);

/// Why a Machine's next driver call has not succeeded yet.
#[derive(Clone)]
pub(super) enum Hold {
    /// The step asked to be called again, or the cloud is throttling.
    Waiting(&'static str),
    Error {
        error: Box<Error>,
        is_blip: bool,
        since: Timestamp,
    },
}

#[derive(Default)]
pub(super) struct Retry {
    pub at: Timestamp,
    pub hold: Option<Hold>,
    failures: u32,
    throttles: u32,
    /// The class's epoch and the Machine's generation that the failures were met with.
    inputs: (u64, i64),
}

impl Retry {
    /// A changed class, Secret, driver or spec may have mended the cause.
    pub fn reset_if_changed(&mut self, class_epoch: u64, generation: i64) {
        let inputs = (class_epoch, generation);
        if inputs.0 != self.inputs.0 || (inputs != self.inputs && self.failures > 0) {
            *self = Self::default();
        }
        self.inputs = inputs;
    }

    pub fn succeed(&mut self) {
        *self = Self { inputs: self.inputs, ..Self::default() };
    }

    pub fn wait(&mut self, now: Timestamp, delay: Duration, cause: &'static str) {
        self.succeed();
        self.at = now + delay.max(SHORTEST_WAIT);
        self.hold = Some(Hold::Waiting(cause));
    }

    /// `chance` spreads the Machines that were throttled together.
    pub fn fail(&mut self, now: Timestamp, error: Error, chance: u64) {
        if error.throttled {
            let spread = doubling(Duration::from_secs(1), self.throttles, Duration::from_secs(20));
            let guess = spread / 2 + spread * (chance % 512) as u32 / 1024;
            self.at = now + error.retry_after.unwrap_or(guess).max(SHORTEST_WAIT);
            self.throttles += 1;
            // A fault that was seen before is still the better explanation.
            if !matches!(self.hold, Some(Hold::Error { is_blip: false, .. })) {
                self.hold = Some(Hold::Waiting("waiting for the cloud's rate limit"));
            }
            return;
        }
        let passes_soon =
            error.code.is_transient() || matches!(error.code, Code::Uninitialized | Code::NotFound);
        let longest = if passes_soon { Duration::from_secs(15) } else { Duration::from_mins(3) };
        let backoff = doubling(Duration::from_secs(1), self.failures, longest);
        self.at = now + backoff.max(error.retry_after.unwrap_or_default());
        let is_blip = error.code.is_transient() && self.failures < BLIPS;
        self.failures += 1;
        match &mut self.hold {
            Some(Hold::Error { error: shown, is_blip: was_blip, since })
                if now < *since + SAME_ERROR_REFRESH && is_same_fault(shown, &error) =>
            {
                *was_blip = is_blip;
            }
            hold => *hold = Some(Hold::Error { error: Box::new(error), is_blip, since: now }),
        }
    }

    pub fn last_error(&self) -> Option<&Error> {
        match &self.hold {
            Some(Hold::Error { error, .. }) => Some(error),
            _ => None,
        }
    }
}

/// Ignores request IDs and times, which would otherwise cost a write on every retry.
fn is_same_fault(one: &Error, other: &Error) -> bool {
    fn words(error: &Error) -> impl Iterator<Item = &str> {
        let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit());
        error.message.split_whitespace().filter(move |word| !varies(word))
    }
    one.code == other.code && words(one).eq(words(other))
}

pub(super) fn step_state(pass: &Pass) -> Option<StepState> {
    if let Some(known) = &pass.record.step_state {
        return known.clone();
    }
    let stored = pass.machine.status.last_known_state.strip_prefix(STATE_PREFIX)?;
    let (operation, data) = stored.split_once(':')?;
    Some(StepState { operation: operation.to_owned(), data: data.to_owned() })
}

pub(super) fn keep_step_state(
    pass: &mut Pass,
    operation: &str,
    data: Option<String>,
    goes_on: bool,
) {
    pass.record.step_state =
        Some(data.map(|data| StepState { operation: operation.to_owned(), data }));
    pass.record.step_state_matters = goes_on;
}

pub(super) fn store_step_state(pass: &mut Pass) {
    let stored = &mut pass.status.last_known_state;
    match &pass.record.step_state {
        Some(Some(state)) => *stored = format!("{STATE_PREFIX}{}:{}", state.operation, state.data),
        // What upstream's driver left is kept for a handover.
        Some(None) if stored.starts_with(STATE_PREFIX) => stored.clear(),
        _ => {}
    }
}

/// Emits an Event for an operation that has just failed, or has been waiting for a minute.
pub(super) fn announce(pass: &mut Pass) {
    let operation = pass.status.last_operation.clone();
    if operation.state != OperationState::Processing {
        (pass.record.waiting_since, pass.record.announced_wait) = (None, None);
    }
    match operation.state {
        OperationState::Failed if operation != pass.machine.status.last_operation => {
            let reason = match operation.kind {
                OperationType::Create => "FailedCreate",
                OperationType::Delete => "FailedDelete",
                OperationType::HealthCheck => "FailedHealthCheck",
                _ => "FailedUpdate",
            };
            pass.plan.warn(pass.target(), reason, operation.description);
        }
        OperationState::Processing => {
            let began = operation.last_update_time.unwrap_or(pass.facts.now);
            let since = *pass.record.waiting_since.get_or_insert(began);
            let is_news = pass.record.announced_wait.as_ref() != Some(&operation.description);
            if is_news && pass.reached(since + WAIT_WORTH_AN_EVENT) {
                pass.plan.note(pass.target(), "Waiting", &operation.description);
                pass.record.announced_wait = Some(operation.description);
            }
        }
        _ => {}
    }
}
