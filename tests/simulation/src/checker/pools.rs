//! What belongs to a deployment, and what its spec allows.

use rootstock_api::{
    IntOrString, Machine, MachineDeployment, MachineSet, Meta, Orchestration, Resource, Selector,
    StrategyType, keys,
};

use super::truth::Truth;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub most: i32,
    pub least_available: i32,
}

impl Limits {
    /// As for a Deployment of pods: a percentage of surge is rounded up and one of unavailability
    /// down, and if both come to nothing, one Machine may be unavailable.
    pub(super) fn of(pool: &MachineDeployment) -> Self {
        let (replicas, strategy) = (pool.spec.replicas, &pool.spec.strategy);
        let (surge, unavailable) =
            match (&strategy.kind, &strategy.rolling_update, &strategy.in_place_update) {
                (StrategyType::Unset, None, _) => (&Some(IntOrString::Int(1)), &None),
                (StrategyType::Unset | StrategyType::RollingUpdate, Some(it), _) => {
                    (&it.max_surge, &it.max_unavailable)
                }
                (StrategyType::InPlaceUpdate, _, Some(it)) => match it.orchestration_type {
                    Orchestration::Manual => (&None, &it.max_unavailable),
                    _ => (&it.max_surge, &it.max_unavailable),
                },
                _ => return Self { most: replicas, least_available: 0 },
            };
        let surge = in_machines(surge.as_ref(), replicas).ceil() as i32;
        let unavailable = in_machines(unavailable.as_ref(), replicas).floor() as i32;
        let unavailable = if surge == 0 { unavailable.max(1) } else { unavailable };
        Self {
            most: replicas.saturating_add(surge),
            least_available: if pool.metadata.is_deleting() { 0 } else { replicas - unavailable },
        }
    }
}

fn in_machines(bound: Option<&IntOrString>, replicas: i32) -> f64 {
    match bound {
        Some(IntOrString::Int(count)) => *count as f64,
        Some(IntOrString::String(text)) => {
            let percent: f64 = text.trim_end_matches('%').parse().unwrap_or_default();
            percent * f64::from(replicas) / 100.0
        }
        None => 0.0,
    }
}

/// By its owner's name or, as after a restore, by its labels.
fn belongs(child: &Meta, parent: &Meta, selector: Option<&Selector>) -> bool {
    match child.controller() {
        Some(owner) => owner.name == parent.name,
        None => selector.is_some_and(|selector| selector.matches(&child.labels)),
    }
}

pub(super) fn is_in_set(machine: &Machine, set: &MachineSet) -> bool {
    belongs(&machine.metadata, &set.metadata, set.spec.selector.as_ref())
        && machine.metadata.annotation(keys::SET_ASIDE).is_none()
}

pub(super) fn is_in_pool(set: &MachineSet, pool: &MachineDeployment) -> bool {
    belongs(&set.metadata, &pool.metadata, pool.spec.selector.as_ref())
}

pub(super) fn sets_of<'a>(truth: Truth<'a>, pool: &MachineDeployment) -> Vec<&'a MachineSet> {
    truth.api.sets().map(AsRef::as_ref).filter(|set| is_in_pool(set, pool)).collect()
}

pub(super) fn set_named<'a>(truth: Truth<'a>, name: &str) -> Option<&'a MachineSet> {
    truth.api.sets().map(AsRef::as_ref).find(|set| set.name() == name)
}
