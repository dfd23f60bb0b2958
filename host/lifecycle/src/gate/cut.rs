//! Deleting Machines and sets.

use rootstock_api::{Machine, MachineDeployment, Meta, keys};

use super::permit::Permit;
use crate::policy::hold::Hold;
use crate::policy::window::{State, Window};
use crate::{Cause, Facts, Kind, Wait};

/// Why a Machine or a set is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    Surplus,
    Rollout,
    Named,
    IllHealth,
    OtherFailure,
    NodeDeleted,
    OwnerDeleted,
    BeyondHistory,
}

impl Cut {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Surplus => "the set has too many Machines",
            Self::Rollout => "a rollout replaces it",
            Self::Named => "the autoscaler named it",
            Self::IllHealth => "it has failed its health check",
            Self::OtherFailure => "it has failed",
            Self::NodeDeleted => "its Node was deleted",
            Self::OwnerDeleted => "its owner is being deleted",
            Self::BeyondHistory => "it is beyond the revision history limit",
        }
    }
}

pub fn cut(facts: Facts, kind: Kind, meta: &Meta, why: Cut) -> Result<Permit, Wait> {
    let cache = facts.cache;
    let hold = match kind {
        Kind::Set => cache.sets.get(&meta.name).and_then(|set| cache.hold_over_set(set)),
        _ => cache.machines.get(&meta.name).and_then(|machine| cache.hold_over(machine)),
    };
    obey(hold)?;
    if matches!(why, Cut::Surplus | Cut::Rollout) {
        shrink(facts)?;
    }
    Ok(Permit::delete(kind, meta))
}

/// Giving up Machines that may serve. While their watch is broken, those that are counted on to stay
/// may have gone.
pub fn shrink(facts: Facts) -> Result<(), Wait> {
    if facts.cache.stale.contains(&Kind::Machine) {
        return Err(Cause::StaleWatch(Kind::Machine).into());
    }
    Ok(())
}

/// Draining, failing or ending a Machine, whatever the reason.
pub fn disturb(facts: Facts, machine: &Machine) -> Result<(), Wait> {
    obey(facts.cache.hold_over(machine))
}

/// Taking Machines out of service for a rollout, their age or drift.
pub fn renew(facts: Facts, deployment: &MachineDeployment) -> Result<(), Wait> {
    obey(Hold::on(Kind::Deployment, &deployment.metadata))?;
    let Some(window) = deployment.metadata.annotation(keys::WINDOW) else { return Ok(()) };
    match window.parse::<Window>().map(|window| window.state(facts.now)) {
        Ok(State::Open { .. }) => Ok(()),
        Ok(State::Closed { until }) => Err(Cause::WindowClosed.until(until)),
        Err(_) => Err(Cause::WindowUnreadable.into()),
    }
}

fn obey(hold: Option<Hold>) -> Result<(), Wait> {
    hold.map_or(Ok(()), |hold| Err(hold.into()))
}
