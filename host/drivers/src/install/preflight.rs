//! The last check before a swap: the new driver accepts every class that the serving one accepts.

use std::borrow::Borrow;
use std::pin::pin;
use std::time::Duration;

use anyhow::anyhow;
use rootstock_lifecycle::driver::Class;

use super::{Loaded, Refusal};
use crate::interface::Invocation;

/// Validation has no network, so one that takes longer is stuck.
const VALIDATION_TIMEOUT: Duration = Duration::from_secs(10);

/// `serving` is awaited only if the candidate objects to a class, which may spare compiling it.
pub async fn check_classes<S: Borrow<Loaded>>(
    candidate: &Loaded,
    classes: &[Class],
    serving: impl Future<Output = Option<S>>,
) -> Result<(), Refusal> {
    let mut serving = pin!(futures::future::maybe_done(serving));
    for class in classes {
        let Some(why) = objection(candidate, class).await else { continue };
        serving.as_mut().await;
        let Some(Some(serving)) = serving.as_mut().output_mut() else { return Ok(()) };
        if objection((*serving).borrow(), class).await.is_none() {
            return Err(Refusal::passing(anyhow!(
                "it rejects MachineClass {}, which the serving driver accepts: {why}",
                class.name
            )));
        }
    }
    Ok(())
}

async fn objection(loaded: &Loaded, class: &Class) -> Option<String> {
    let mut grants = loaded.grants.clone();
    grants.limits.timeout = grants.limits.timeout.min(VALIDATION_TIMEOUT);
    match Invocation::new(&loaded.driver, &grants, class).validate().await {
        Ok(validation) => validation.errors.into_iter().next(),
        Err(error) => Some(error.to_string()),
    }
}
