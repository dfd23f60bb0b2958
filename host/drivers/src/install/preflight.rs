//! A check before a swap: the new driver accepts every class that the serving one accepts.

use std::time::Duration;

use anyhow::anyhow;
use rootstock_lifecycle::driver::Class;

use super::{Refusal, Stack};
use crate::interface::Invocation;

/// Validation has no network, so one that takes longer is stuck.
const VALIDATION_TIMEOUT: Duration = Duration::from_secs(10);

/// `serving` is awaited only if the candidate objects, which may spare compiling it.
pub async fn check_class(
    candidate: &Stack,
    class: &Class,
    serving: impl Future<Output = Option<Stack>>,
) -> Result<(), Refusal> {
    if let Some(why) = objection(candidate, class).await
        && let Some(serving) = serving.await
        && objection(&serving, class).await.is_none()
    {
        return Err(Refusal::passing(anyhow!(
            "it rejects MachineClass {}, which the serving driver accepts: {why}",
            class.name
        )));
    }
    Ok(())
}

async fn objection(stack: &Stack, class: &Class) -> Option<String> {
    let mut grants = stack.grants().clone();
    grants.limits.timeout = grants.limits.timeout.min(VALIDATION_TIMEOUT);
    match Invocation::new(&stack.driver, &grants, class).validate().await {
        Ok(validation) => validation.errors.into_iter().next(),
        Err(error) => Some(error.to_string()),
    }
}
