//! What a creation may change beside its own state.

use crate::driver::Error;
use crate::machine::class::Capacity;
use crate::machine::entropy::Entropy;
use crate::machine::failure::Failures;
use crate::machine::stage_result::{Fault, StageResult};
use crate::machine::token::Token;
use crate::machine::view::View;
use crate::machine::vm::{Delay, KnownVm};
use crate::wait::Cause;

pub struct Means<'a> {
    pub vm: &'a mut KnownVm,
    pub token: &'a mut Token,
    pub capacity: &'a mut Capacity,
    pub failures: &'a mut Failures,
    pub entropy: &'a mut Entropy,
}

/// Why the last driver call did not end its step.
pub fn delay(view: &View, vm: &KnownVm, describe: fn(&Error) -> String) -> StageResult {
    match &vm.calls.retry.delay {
        Some(Delay::Waiting(wait)) => StageResult::Waiting(wait.clone()),
        Some(Delay::Error { error, is_blip: true, .. }) => {
            StageResult::Waiting(Cause::Retry(error.to_string()).into())
        }
        Some(Delay::Error { error, .. }) => {
            let text = describe(error);
            StageResult::Failing(Fault::new(
                error.code,
                view.class.map_or(text.clone(), |class| class.explain(&text)),
            ))
        }
        None => StageResult::Busy,
    }
}
