//! Deleting a Machine that has not failed, to have a new one: **successor-first**.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, whole_seconds};

use super::cut::{disturb, shrink};
use super::permit::Permit;
use crate::policy::replacement::{Ground, cut_off_since, deadline};
use crate::{Cause, Facts, Kind, Wait};

/// This long before its VM ends, a Machine is drained whether it has a successor or not.
const LAST_CALL: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub machine: &'a Machine,
    pub ground: Ground,
    pub is_available: bool,
    /// It is still being made, so nothing runs on it.
    pub is_unused: bool,
    /// Its successor has been ordered.
    pub is_outgoing: bool,
}

/// A pool, without the Machines that are about to go anyway.
#[derive(Clone, Copy)]
pub struct Strength {
    pub wanted: i64,
    pub surge: i64,
    pub least_available: i64,
    /// Those that have had a Node, well or not.
    pub joined: i64,
    /// With the preserved failures, which fill their places for days.
    pub available: i64,
    /// The places that await a Node.
    pub open: i64,
    /// In a wide outage: how many places may be open at once.
    pub width: i64,
    /// And how many silent Machines may go ahead of their successors.
    pub lead: i64,
}

pub fn last_call(machine: &Machine) -> Option<Timestamp> {
    Some(deadline(&machine.metadata)?.checked_sub(LAST_CALL).unwrap_or_default())
}

pub fn replace(facts: Facts, candidate: Candidate, pool: Strength) -> Result<Permit, Wait> {
    let Candidate { machine, ground, .. } = candidate;
    disturb(facts, machine)?;
    let is_pressed =
        ground <= Ground::Request && last_call(machine).is_some_and(|at| at <= facts.now);
    if !is_pressed && !candidate.is_unused {
        shrink(facts)?;
        if ground == Ground::Outage {
            give_up_silent(facts, candidate, pool)?;
        } else {
            give_up(candidate, pool)?;
        }
    }
    Ok(Permit::delete(Kind::Machine, &machine.metadata))
}

/// Only a pool that allows no surge goes below its size.
fn give_up(candidate: Candidate, pool: Strength) -> Result<(), Wait> {
    let least_joined = if pool.surge > 0 { pool.wanted } else { pool.least_available };
    if pool.joined <= least_joined {
        return Err(Cause::Successor.into());
    }
    if candidate.is_available && pool.available <= pool.least_available {
        return Err(Cause::Availability.into());
    }
    Ok(())
}

fn give_up_silent(facts: Facts, candidate: Candidate, pool: Strength) -> Result<(), Wait> {
    let Facts { cache, thawed_at, .. } = facts;
    if let Some(kind) = cache.stale.first() {
        return Err(Cause::StaleWatch(*kind).into());
    }
    // Its status follows its Node with a delay.
    if cache.node_of(candidate.machine).is_some_and(|node| !node.is_silent())
        || cut_off_since(candidate.machine) < Some(whole_seconds(thawed_at))
    {
        return Err(Cause::Recovery.into());
    }
    let has_room = candidate.is_outgoing || pool.open < pool.width;
    if !has_room || pool.joined <= pool.wanted - pool.lead {
        return Err(Cause::Successor.into());
    }
    Ok(())
}
