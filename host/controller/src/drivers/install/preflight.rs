//! The last check before a swap: the new driver accepts every class that the serving one accepts.

use std::borrow::Borrow;

use anyhow::anyhow;
use rootstock_sandbox::types::Class;

use super::{Loaded, Refusal};

/// `serving` is awaited only if the candidate objects to a class, which may spare compiling it.
pub async fn check_classes<S: Borrow<Loaded>>(
    candidate: &Loaded,
    classes: &[Class],
    serving: impl Future<Output = Option<S>>,
) -> Result<(), Refusal> {
    let mut objections = Vec::new();
    for class in classes {
        objections.extend(objection(candidate, class).await.map(|why| (class, why)));
    }
    if objections.is_empty() {
        return Ok(());
    }
    let Some(serving) = serving.await else { return Ok(()) };
    for (class, why) in objections {
        if objection(serving.borrow(), class).await.is_none() {
            return Err(Refusal::passing(anyhow!(
                "it rejects MachineClass {}, which the serving driver accepts: {why}",
                class.name
            )));
        }
    }
    Ok(())
}

async fn objection(loaded: &Loaded, class: &Class) -> Option<String> {
    match loaded.driver.call(&loaded.grants).validate_class(class).await {
        Ok(validation) => {
            validation.errors.first().map(|it| format!("{}: {}", it.path, it.message))
        }
        Err(error) => Some(error.to_string()),
    }
}
