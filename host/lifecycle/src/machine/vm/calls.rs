//! What lasts between two driver calls for one VM: the step's state, and when to try again.

use std::time::Duration;

use jiff::Timestamp;

use crate::driver::{self, Code, Error, StepState};
use crate::machine::{Draft, StageResult, View};
use crate::{Cause, Facts, Wait, doubling};

pub const CREATE: &str = "create";
pub const INITIALIZE: &str = "initialize";
pub const DELETE: &str = "delete";

const STATE_PREFIX: &str = "rootstock/";
const SHORTEST_WAIT: Duration = Duration::from_millis(200);
/// Gardener takes one `Failed` operation as an error of the pool, so a blip is not shown as one.
const BLIPS: u32 = 2;
const SAME_ERROR_REFRESH: Duration = Duration::from_mins(30);

/// Why the next call has not succeeded yet.
enum Delay {
    /// The step asked to be called again, or the cloud is throttling.
    Waiting(Wait),
    Error {
        error: Box<Error>,
        is_blip: bool,
        since: Timestamp,
    },
}

#[derive(Default)]
pub struct Retry {
    pub at: Timestamp,
    delay: Option<Delay>,
    failures: u32,
    throttles: u32,
}

#[derive(Default)]
pub struct Calls {
    pub retry: Retry,
    /// Where the creation timeout starts, once the cloud or the host has held the Machine back.
    pub throttled_at: Option<Timestamp>,
    /// The state of the class, and the Machine's generation, that the failures were met with.
    inputs: ((u64, u64), i64),
    /// Set once a step has answered; until then the status holds the state.
    step_state: Option<Option<StepState>>,
    /// The step is not over, so its state is worth a write of its own.
    step_goes_on: bool,
}

impl Calls {
    /// A changed class, Secret, driver or spec may have mended the cause, as may returned capacity.
    pub fn retry_if_changed(&mut self, class: (u64, u64), generation: i64) {
        if class != self.inputs.0 || (generation != self.inputs.1 && self.retry.failures > 0) {
            self.succeed();
        }
        self.inputs = (class, generation);
    }

    pub fn succeed(&mut self) {
        self.retry = Retry::default();
    }

    pub fn wait(&mut self, now: Timestamp, delay: Duration, wait: impl Into<Wait>) {
        let (at, delay) = (now + delay.max(SHORTEST_WAIT), Some(Delay::Waiting(wait.into())));
        self.retry = Retry { at, delay, ..Retry::default() };
    }

    pub fn fail(&mut self, facts: Facts, operation: &str, error: Error) {
        if error.state.is_some() {
            self.keep_step_state(operation, error.state.clone(), true);
        }
        // Spreads the Machines that were throttled together.
        let (now, chance, retry) = (facts.now, facts.entropy.number(), &mut self.retry);
        if error.throttled {
            self.throttled_at = Some(now);
            let spread = doubling(Duration::from_secs(1), retry.throttles, Duration::from_secs(20));
            let guess = spread / 2 + spread * (chance % 512) as u32 / 1024;
            retry.at = now + error.retry_after.unwrap_or(guess).max(SHORTEST_WAIT);
            retry.throttles += 1;
            // A fault that was seen before is still the better explanation.
            if !matches!(retry.delay, Some(Delay::Error { is_blip: false, .. })) {
                retry.delay = Some(Delay::Waiting(Cause::RateLimit.into()));
            }
            return;
        }
        let passes_soon =
            error.code.is_transient() || matches!(error.code, Code::Uninitialized | Code::NotFound);
        let longest = if passes_soon { Duration::from_secs(15) } else { Duration::from_mins(3) };
        let backoff = doubling(Duration::from_secs(1), retry.failures, longest);
        retry.at = now + backoff.max(error.retry_after.unwrap_or_default());
        let is_blip = error.code.is_transient() && retry.failures < BLIPS;
        retry.failures += 1;
        match &mut retry.delay {
            Some(Delay::Error { error: shown, is_blip: was_blip, since })
                if now < *since + SAME_ERROR_REFRESH && is_same_fault(shown, &error) =>
            {
                *was_blip = is_blip;
            }
            delay => *delay = Some(Delay::Error { error: Box::new(error), is_blip, since: now }),
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match &self.retry.delay {
            Some(Delay::Error { error, .. }) => Some(error),
            _ => None,
        }
    }

    /// Why the last call did not end its step, or the next cannot be made.
    pub fn result(&self, view: &View, describe: fn(&str) -> String) -> StageResult {
        match &self.retry.delay {
            _ if view.class.is_none() => {
                StageResult::failing(Code::InvalidArgument, view.class_not_found())
            }
            None => StageResult::Busy,
            Some(Delay::Waiting(wait)) => StageResult::Waiting(wait.clone()),
            Some(Delay::Error { error, is_blip: true, .. }) => {
                StageResult::Waiting(Cause::Retry(error.to_string()).into())
            }
            Some(Delay::Error { error, .. }) => {
                let text = describe(&error.to_string());
                StageResult::failing(
                    error.code,
                    view.class.map_or(text.clone(), |class| class.explain(&text)),
                )
            }
        }
    }

    /// The Machine as a driver sees it, with the step state of one of `operations`.
    pub fn machine(&self, view: &View, operations: &[&str]) -> driver::Machine {
        let state = self.step_state(view).filter(|state| operations.contains(&&*state.operation));
        driver::Machine { state, ..driver::Machine::of(view.machine) }
    }

    pub fn is_amid(&self, view: &View, operation: &str) -> bool {
        self.step_state(view).is_some_and(|state| state.operation == operation)
    }

    fn step_state(&self, view: &View) -> Option<StepState> {
        if let Some(known) = &self.step_state {
            return known.clone();
        }
        let stored = view.machine.status.last_known_state.strip_prefix(STATE_PREFIX)?;
        let (operation, data) = stored.split_once(':')?;
        Some(StepState { operation: operation.to_owned(), data: data.to_owned() })
    }

    pub fn keep_step_state(&mut self, operation: &str, data: Option<String>, goes_on: bool) {
        self.step_state =
            Some(data.map(|data| StepState { operation: operation.to_owned(), data }));
        self.step_goes_on = goes_on;
    }

    pub fn store_step_state(&self, view: &View, draft: &mut Draft) {
        // What upstream's driver left is kept for a handover.
        let is_ours = view.machine.status.last_known_state.starts_with(STATE_PREFIX);
        match self.step_state.as_ref().filter(|_| self.step_goes_on || draft.differs()) {
            Some(Some(StepState { operation, data })) => {
                draft.set_last_known_state(format!("{STATE_PREFIX}{operation}:{data}"));
            }
            Some(None) if is_ours => draft.set_last_known_state(String::new()),
            _ => {}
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
