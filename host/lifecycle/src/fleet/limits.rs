//! A deployment's bounds, as numbers of Machines.

use rootstock_api::{IntOrString, MachineDeployment, Orchestration, Strategy, StrategyType};

#[derive(Clone, Copy)]
pub struct Limits {
    pub replicas: i64,
    pub surge: i64,
    pub unavailable: i64,
}

impl Limits {
    /// What is invalid counts as 0.
    pub fn of(deployment: &MachineDeployment) -> Self {
        let replicas = i64::from(deployment.spec.replicas.max(0));
        let strategy = &deployment.spec.strategy;
        let Some((_, [surge, unavailable])) = bounds(strategy) else {
            return Self { replicas, surge: 0, unavailable: 0 };
        };
        let resolve = |bound: Option<&IntOrString>, rounding| match bound.and_then(Bound::parse) {
            Some(Bound::Count(count)) => count,
            Some(Bound::Percent(percent)) => (percent * replicas + rounding) / 100,
            None => 0,
        };
        let surge = if is_manual(strategy) { 0 } else { resolve(surge, 99) };
        let unavailable = resolve(unavailable, 0).max(i64::from(surge == 0)).min(replicas);
        Self { replicas, surge, unavailable }
    }

    /// How many Machines there may be.
    pub fn most(self) -> i64 {
        if self.replicas == 0 { 0 } else { self.replicas + self.surge }
    }

    pub fn least_available(self) -> i64 {
        self.replicas - self.unavailable
    }
}

pub enum Bound {
    Count(i64),
    Percent(i64),
}

impl Bound {
    pub fn parse(bound: &IntOrString) -> Option<Self> {
        let in_range = |number: &i64| (0..=i64::from(i32::MAX)).contains(number);
        match bound {
            IntOrString::Int(count) => Some(*count).filter(in_range).map(Self::Count),
            IntOrString::String(text) => {
                text.strip_suffix('%')?.parse().ok().filter(in_range).map(Self::Percent)
            }
        }
    }
}

/// The name of the strategy's block, and its `maxSurge` and `maxUnavailable`.
pub fn bounds(strategy: &Strategy) -> Option<(&'static str, [Option<&IntOrString>; 2])> {
    let (name, block) = match strategy.kind {
        StrategyType::Unset if strategy.rolling_update.is_none() => {
            return Some((
                "rollingUpdate",
                [Some(&IntOrString::Int(1)), Some(&IntOrString::Int(0))],
            ));
        }
        StrategyType::Unset | StrategyType::RollingUpdate => (
            "rollingUpdate",
            strategy.rolling_update.as_ref().map(|it| [&it.max_surge, &it.max_unavailable]),
        ),
        StrategyType::InPlaceUpdate => (
            "inPlaceUpdate",
            strategy.in_place_update.as_ref().map(|it| [&it.max_surge, &it.max_unavailable]),
        ),
        _ => return None,
    };
    Some((name, block.map_or([None, None], |block| block.map(Option::as_ref))))
}

/// Whether the user, not the controller, selects Nodes for an in-place update.
pub fn is_manual(strategy: &Strategy) -> bool {
    let orchestration = strategy.in_place_update.as_ref().map(|block| &block.orchestration_type);
    strategy.kind == StrategyType::InPlaceUpdate && orchestration == Some(&Orchestration::Manual)
}
