//! Deleting Machines and sets.

use rootstock_api::Meta;

use super::permit::Permit;
use crate::{Cause, Facts, Kind, Wait};

/// Why a Machine or a set is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    Surplus,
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
    if why == Cut::Surplus {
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
