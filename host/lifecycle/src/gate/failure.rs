//! Giving a Machine up, after which its set replaces it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Machine, Phase, keys};

use crate::pairing::is_restored;
use crate::{Cause, Facts, Wait};

/// After a take-over or an outage, a Machine gets this long to show that it is well after all.
const SECOND_CHANCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Failure {
    /// Another VM's Node has the name that its Node would need.
    NameTaken,
    /// Its kubelet is silent, and the cloud says that the VM has ended.
    VmEnded,
    /// Its kubelet is silent, and the cloud has long shown no VM.
    VmAbsent,
    NeverJoined {
        deadline: Timestamp,
    },
    Unhealthy {
        deadline: Timestamp,
    },
}

pub struct FailurePermit(());

/// By Machine, the pool of each whose write of `Failed` is in flight.
#[derive(Default)]
pub struct Repairs(BTreeMap<String, String>);

impl Repairs {
    pub fn fail(
        &mut self,
        facts: Facts,
        machine: &Machine,
        why: Failure,
    ) -> Result<FailurePermit, Wait> {
        if let Failure::NeverJoined { deadline } | Failure::Unhealthy { deadline } = why {
            let resumed = facts.took_over.max(facts.thawed_at);
            let deadline = if deadline < resumed { resumed + SECOND_CHANCE } else { deadline };
            if facts.now < deadline {
                return Err(Cause::Deadline.until(deadline));
            }
        }
        if let Some(kind) = facts.cache.stale.first() {
            return Err(Cause::StaleWatch(*kind).into());
        }
        if matches!(why, Failure::VmAbsent | Failure::Unhealthy { .. }) {
            self.take_turn(facts, machine)?;
        }
        Ok(FailurePermit(()))
    }

    /// Its last plan has ended, so the cache shows whether it has failed.
    pub fn release(&mut self, machine: &str) {
        self.0.remove(machine);
    }

    /// A pool replaces one Machine at a time, in case the fault is not theirs.
    fn take_turn(&mut self, Facts { cache, .. }: Facts, machine: &Machine) -> Result<(), Wait> {
        let Some(pool) = machine.metadata.label(keys::POOL_LABEL) else { return Ok(()) };
        // A restored Machine replaces nothing, and has no timeout that would ever settle it.
        let is_exempt = |other: &Machine| {
            let is_restored = cache.node_of(other).is_some_and(|node| is_restored(other, node));
            let is_unadopted = matches!(other.phase(), Phase::Unset | Phase::CrashLoopBackOff);
            other.metadata.uid == machine.metadata.uid
                || (is_restored && is_unadopted && !other.metadata.is_deleting())
        };
        let others_are_settled = cache.unsettled_machines(pool).all(|other| is_exempt(other));
        if !others_are_settled || self.0.values().any(|claimed| claimed == pool) {
            return Err(Cause::RepairTurn.into());
        }
        self.0.insert(machine.metadata.name.clone(), pool.to_owned());
        Ok(())
    }
}
