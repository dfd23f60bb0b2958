//! What makes a set or a deployment invalid. An error names the field and the cause.

use rootstock_api::{
    MachineDeployment, MachineSet, MachineTemplate, Meta, Orchestration, Selector, Strategy,
    StrategyType, keys,
};

use super::limits::{Bound, bounds};
use crate::Settings;

/// Says why the controller leaves a set alone, if it does.
pub fn check_set(set: &MachineSet) -> Result<(), String> {
    let spec = &set.spec;
    check_common(&set.metadata, spec.replicas, spec.selector.as_ref(), &spec.template)
}

/// Says why the controller leaves a deployment alone, if it does.
pub fn check_deployment(deployment: &MachineDeployment, settings: &Settings) -> Result<(), String> {
    let spec = &deployment.spec;
    check_common(&deployment.metadata, spec.replicas, spec.selector.as_ref(), &spec.template)?;
    // Each new set would fail to match, be released, and be followed by another.
    require(
        !spec.selector.as_ref().is_some_and(|selector| names(selector, keys::TEMPLATE_HASH)),
        "spec.selector: must not name machine-template-hash, which differs from set to set",
    )?;
    check_strategy(&spec.strategy, settings)
}

/// What keeps a valid set or deployment from making any Machine.
pub fn check_template(template: &MachineTemplate) -> Result<(), String> {
    require(
        !template.metadata.labels.is_empty(),
        "spec.template.metadata.labels: a Machine needs at least one",
    )
}

pub fn check_selects_some(deployment: &MachineDeployment) -> Result<(), String> {
    require(
        deployment.spec.selector != Some(Selector::default()),
        "spec.selector: is empty, and would select every MachineSet",
    )
}

fn check_common(
    meta: &Meta,
    replicas: i32,
    selector: Option<&Selector>,
    template: &MachineTemplate,
) -> Result<(), String> {
    meta.defect.clone().map_or(Ok(()), Err)?;
    require(replicas >= 0, "spec.replicas: must not be negative")?;
    let selector = selector.ok_or("spec.selector: is required")?;
    require(
        selector.matches(&template.metadata.labels),
        "spec.selector: does not match spec.template.metadata.labels",
    )?;
    // Each Machine would stop matching, be released with its VM, and be followed by another.
    if let Some(label) =
        [keys::NODE_LABEL, keys::UPDATE_RESULT].iter().find(|label| names(selector, label))
    {
        return Err(format!(
            "spec.selector: must not name the label {label}, which the controller sets on Machines"
        ));
    }
    let fault = "spec.template.spec.providerID: must not be set, as each Machine needs its own VM";
    require(template.spec.provider_id.is_empty(), fault)?;
    require(!template.spec.class.kind.is_empty(), "spec.template.spec.class.kind: is required")?;
    require(!template.spec.class.name.is_empty(), "spec.template.spec.class.name: is required")
}

fn names(selector: &Selector, label: &str) -> bool {
    let in_expressions = selector.match_expressions.iter().map(|requirement| &requirement.key);
    selector.match_labels.keys().chain(in_expressions).any(|key| key == label)
}

fn check_strategy(strategy: &Strategy, settings: &Settings) -> Result<(), String> {
    let Some((block, values)) = bounds(strategy) else {
        let fault = "spec.strategy.type: must be Recreate, RollingUpdate or InPlaceUpdate";
        return require(strategy.kind == StrategyType::Recreate, fault);
    };
    for (field, value) in ["maxSurge", "maxUnavailable"].into_iter().zip(values) {
        if value.and_then(Bound::parse).is_none() {
            return Err(format!(
                "spec.strategy.{block}.{field}: must be a count or a percentage, such as 1 or 25%"
            ));
        }
    }
    match (&strategy.kind, &strategy.in_place_update) {
        (StrategyType::InPlaceUpdate, Some(block)) => {
            require(
                matches!(block.orchestration_type, Orchestration::Auto | Orchestration::Manual),
                "spec.strategy.inPlaceUpdate.orchestrationType: must be Auto or Manual",
            )?;
            let fault = "spec.strategy.type: InPlaceUpdate needs a target cluster";
            require(settings.has_target_cluster, fault)
        }
        _ => Ok(()),
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}
