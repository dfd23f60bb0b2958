//! What episodes draw.

use fastrand::Rng;

use crate::prelude::*;

/// Every episode is over after this long.
pub(super) const LONGEST: Duration = mins(7);

pub(super) fn spell(random: &mut Rng) -> Duration {
    LONGEST.mul_f64(random.f64().powi(2))
}

pub(super) fn any(world: &World, kind: Kind, random: &mut Rng) -> Option<String> {
    random.choice(world.names(kind))
}
